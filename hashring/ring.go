package hashring

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// DefaultVNodes is the number of points per unit of weight that ketama made usual.
// A server's load then has a standard deviation of about 8%.
const DefaultVNodes = 160

const (
	// maxPoints limits the table to 1 GiB. More most likely indicates a wrong weight.
	maxPoints = 1 << 28
	// maxWeight keeps the sum of any number of weights finite.
	maxWeight = 1e18
)

// A Server is a member of a ring.
type Server struct {
	// Name is not empty. It decides where the server's points lie.
	Name string `json:"name"`
	// Weight is the server's share of the keys relative to others; zero means 1.
	Weight float64 `json:"weight"`
}

// A Config describes a ring. The zero Config uses the defaults.
type Config struct {
	Hash Hash
	// VNodes is the number of points per unit of weight; zero means DefaultVNodes.
	VNodes int
}

// A Ring is a changing set of servers, made by [New], [NewKetama] or
// [NewLibmemcached]. It is safe for concurrent use. Each change copies the ring, so
// batch changes into one call.
type Ring struct {
	writeMu sync.Mutex
	current atomic.Pointer[Snapshot]
}

// New returns a ring of these servers.
func New(config Config, servers ...Server) (*Ring, error) {
	if _, err := ParseHash(config.Hash.String()); err != nil {
		return nil, err
	}
	if config.VNodes < 0 {
		return nil, fmt.Errorf("Config.VNodes must not be negative, got %d", config.VNodes)
	}
	return newRing(layout{hash: config.Hash, vnodes: cmp.Or(config.VNodes, DefaultVNodes)}, servers)
}

// NewKetama returns a ring that places keys by the Ketama algorithm, with each name
// hashed as given, usually "host:port". For clients that are built on libmemcached,
// use [NewLibmemcached].
//
// Ketama divides a fixed number of points by weight. So if weights differ, a
// change also moves some keys between servers that stay, and a server with less
// than 1/40 of the mean weight gets no keys.
func NewKetama(servers ...Server) (*Ring, error) {
	return newRing(layout{hash: MD5, dialect: dialectKetama}, servers)
}

func newRing(layout layout, servers []Server) (*Ring, error) {
	r := new(Ring)
	r.current.Store(&Snapshot{layout: layout})
	if err := r.Add(servers...); err != nil {
		return nil, err
	}
	return r, nil
}

// Snapshot returns the ring as it is now, without copying it.
func (r *Ring) Snapshot() *Snapshot { return r.current.Load() }

// Lookup returns the server that owns a key, or false if there are no servers.
func (r *Ring) Lookup(key string) (server string, ok bool) { return r.Snapshot().Lookup(key) }

// AppendN is [Snapshot.AppendN] on the ring as it is now.
func (r *Ring) AppendN(dst []string, key string, n int) []string {
	return r.Snapshot().AppendN(dst, key, n)
}

// Add adds servers, or sets the weight of those already there. Lookups see all of
// the change at once, or none of it if Add fails.
func (r *Ring) Add(servers ...Server) error {
	added := slices.SortedFunc(slices.Values(servers), compareNames)
	for i, server := range added {
		switch {
		case server.Name == "":
			return errors.New("a server has no name")
		case i > 0 && server.Name == added[i-1].Name:
			return fmt.Errorf("server %q is named twice", server.Name)
		case !(server.Weight >= 0 && server.Weight <= maxWeight):
			return fmt.Errorf("server %q has weight %v; use a positive number up to %v", server.Name, server.Weight, maxWeight)
		}
		if r.Snapshot().layout.dialect == dialectLibmemcached {
			if err := checkLibmemcachedServer(server); err != nil {
				return err
			}
		}
		added[i].Weight = cmp.Or(server.Weight, 1)
	}

	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	snapshot := r.Snapshot()
	// The sort is stable, so a new entry precedes the old one and CompactFunc keeps it.
	all := slices.Concat(added, snapshot.servers)
	slices.SortStableFunc(all, compareNames)
	all = slices.CompactFunc(all, func(a, b Server) bool { return a.Name == b.Name })
	if snapshot.layout.dialect == dialectLibmemcached {
		if err := checkLibmemcachedDuplicates(all); err != nil {
			return err
		}
	}
	if points := snapshot.layout.totalPoints(all); points > maxPoints {
		return fmt.Errorf("the ring would have %.0f points, over the limit of %d; lower the weights or virtual nodes", points, maxPoints)
	}
	r.current.Store(snapshot.rebuild(all, servers))
	return nil
}

// Remove removes servers, and ignores names that are not there.
func (r *Ring) Remove(names ...string) {
	names = slices.Sorted(slices.Values(names))

	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	snapshot := r.Snapshot()
	r.current.Store(snapshot.rebuild(slices.DeleteFunc(snapshot.Servers(), func(server Server) bool {
		_, found := slices.BinarySearch(names, server.Name)
		return found
	}), nil))
}
