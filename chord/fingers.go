package chord

import "github.com/rondo/rondo/keyspace"

// fingerRepair is the cursor of fixFingers. It iterates over the fingers of every
// local position, from the farthest to the nearest.
type fingerRepair struct {
	node    int
	done    int // number of that node's fingers already refreshed, counted from the farthest
	budget  int // lookups left before the iteration pauses
	running bool
}

// fixFingers refreshes up to count fingers, one lookup at a time, each at most once.
func (r *Ring) fixFingers(count int) {
	r.repair.budget = max(r.repair.budget, count)
	if !r.repair.running {
		r.fixNextFinger(len(r.nodes) + 1)
	}
}

func (r *Ring) fixNextFinger(nodesLeft int) {
	cursor := &r.repair
	for ; nodesLeft > 0 && cursor.budget > 0; nodesLeft-- {
		n := r.nodes[cursor.node%len(r.nodes)]
		// Points beyond the next local position are routed by that position's fingers.
		next := r.after(n.point.Next()).point
		i := n.fingers.Index(next.Previous()) - cursor.done
		listEnd := r.successorListEnd(n)
		if i < 0 || !listEnd.Between(n.point, next) || !listEnd.Between(n.point, n.fingers.Start(i)) {
			// The successor list covers the rest.
			n.removeFingers(func(f keyspace.Position) bool { return n.fingers.Index(f.Point) <= i })
			cursor.node, cursor.done = cursor.node+1, 0
			continue
		}
		cursor.done, cursor.budget, cursor.running = cursor.done+1, cursor.budget-1, true
		r.Lookup(n.fingers.Start(i), func(result Result) {
			if len(result.Successors) > 0 {
				n.fingers.Set(i, result.Successors[0])
				n.backupFingers.Set(i, result.Successors[min(1, len(result.Successors)-1)])
				n.removeFingers(func(f keyspace.Position) bool { return !f.Point.Between(n.point, next) })
			}
			r.fixNextFinger(nodesLeft)
		})
		return
	}
	cursor.budget, cursor.running = 0, false
}
