package hashring

import (
	"iter"
	"slices"
)

// A Snapshot is an immutable state of a ring, so several queries on it have
// consistent results.
type Snapshot struct {
	layout       layout
	table        table
	directIndex  directIndex
	servers      []Server // sorted by name; zero weights replaced by 1
	ranks        []int    // each server's order of addition; only in the libmemcached dialect
	totalWeight  totalWeight
	placedWeight float64 // of the servers that have points, which in ketama may not be all
}

// Servers returns the servers, sorted by name.
func (s *Snapshot) Servers() []Server { return slices.Clone(s.servers) }

// PointOf returns the point of a key.
func (s *Snapshot) PointOf(key string) Point { return s.layout.pointOf(key) }

// Points yields every point that a server has, in ascending order.
func (s *Snapshot) Points() iter.Seq2[Point, string] {
	return func(yield func(Point, string) bool) {
		for v := range s.table.all() {
			if !yield(v.point(), s.servers[v.server()].Name) {
				return
			}
		}
	}
}

// Lookup returns the server that owns a key, or false if there are no servers.
func (s *Snapshot) Lookup(key string) (server string, ok bool) {
	if len(s.servers) == 0 {
		return "", false
	}
	if s.layout.hash == XXHash {
		return s.owner(xxhashPoint(key)), true // fast path for the default hash: saves two calls
	}
	return s.owner(s.PointOf(key)), true
}

func (s *Snapshot) owner(p Point) string {
	if cellIndex, target := splitPoint(p, s.directIndex.cellBits); cellIndex < len(s.directIndex.cells) {
		if entry := s.directIndex.cells[cellIndex].first(target); entry >= target {
			return s.servers[serverOf(entry, s.directIndex.cellBits)].Name
		}
	}
	return s.servers[s.table.server(s.table.search(p))].Name
}

// AppendN appends the first n distinct servers clockwise from a key, or all if
// there are fewer, and returns the extended slice. The owner comes first. It
// allocates nothing if dst has capacity. It takes O(n²) time, so n should be small.
func (s *Snapshot) AppendN(dst []string, key string, n int) []string {
	start := len(dst)
	for server := range s.clockwise(key) {
		if len(dst)-start >= min(n, len(s.servers)) {
			break
		}
		if !slices.Contains(dst[start:], server.Name) {
			dst = append(dst, server.Name)
		}
	}
	return dst
}

// clockwise yields the server of each point, once around the ring from key.
func (s *Snapshot) clockwise(key string) iter.Seq[Server] {
	return func(yield func(Server) bool) {
		n := s.table.len()
		if n == 0 {
			return
		}
		first := s.table.search(s.PointOf(key))
		for i := range n {
			if !yield(s.servers[s.table.server((first+i)%n)]) {
				return
			}
		}
	}
}
