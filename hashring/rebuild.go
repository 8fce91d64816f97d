package hashring

import (
	"slices"
	"strings"
)

// rebuild returns a snapshot of these servers, which are sorted by name. It hashes
// and sorts only the points of servers that are new or have a new number of points.
// addOrder lists the new servers in the caller's order.
func (s *Snapshot) rebuild(servers, addOrder []Server) *Snapshot {
	next := &Snapshot{layout: s.layout, servers: servers, totalWeight: sumWeights(servers)}
	if len(servers) == 0 {
		return next
	}
	var added []vnode
	newIndexes := slices.Repeat([]int{-1}, len(s.servers)) // from old index to new
	for i, server := range servers {
		if next.pointCount(server) > 0 {
			next.placedWeight += server.Weight
		}
		if old, found := slices.BinarySearchFunc(s.servers, server, compareNames); found && s.pointCount(s.servers[old]) == next.pointCount(server) {
			newIndexes[old] = i
			continue
		}
		for point := range s.layout.points(server.Name, int(next.pointCount(server))) {
			added = append(added, newVNode(point, i))
		}
	}
	slices.Sort(added)

	merged := make([]vnode, 0, int(s.layout.totalPoints(servers)))
	for old := range s.table.all() {
		if newIndexes[old.server()] < 0 {
			continue
		}
		v := newVNode(old.point(), newIndexes[old.server()])
		for len(added) > 0 && added[0] < v {
			merged, added = append(merged, added[0]), added[1:]
		}
		merged = append(merged, v)
	}
	merged = append(merged, added...)
	if s.layout.dialect == dialectLibmemcached {
		next.ranks = s.computeRanks(servers, addOrder)
		sortCollisions(merged, next.ranks)
	}
	next.table, next.directIndex = newTable(merged, len(servers)), newDirectIndex(merged, len(servers))
	return next
}

func (s *Snapshot) pointCount(server Server) float64 {
	return s.layout.pointCount(server.Weight, s.totalWeight)
}

func compareNames(a, b Server) int { return strings.Compare(a.Name, b.Name) }
