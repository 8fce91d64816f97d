package chord

import (
	"slices"

	"github.com/rondo/rondo/keyspace"
)

// Insert adds a local position at p without notifying other peers. Call Join next.
func (r *Ring) Insert(p keyspace.Point) { r.insert(p) }

func (r *Ring) insert(p keyspace.Point) *node {
	i, found := r.search(p)
	if found {
		return r.nodes[i]
	}
	before, after := r.before(p), r.after(p)
	n := newNode(p)
	n.predecessor = r.position(before)
	if after.owns(p) {
		n.predecessor, after.predecessor = after.predecessor, r.position(n)
	}
	r.nodes = slices.Insert(r.nodes, i, n)
	n.successors = before.successors
	r.rebuildSuccessorLists(nil)
	return n
}

// Add adds a position at p and announces it. done gets false if the lookup of p fails.
func (r *Ring) Add(p keyspace.Point, done func(ok bool)) {
	r.Lookup(p, func(result Result) {
		if len(result.Successors) == 0 {
			done(false)
			return
		}
		n := r.insert(p)
		r.adoptAll([]*node{n}, []Result{result})
		// The successor notifies the predecessor, so do that here in case it is local.
		var out outbox
		out.addReport(r.after(p.Next()), n.predecessor)
		out.send(r.env)
		r.fixFingers(r.config.Fingers)
		done(true)
	})
}

// Drop removes the local position at p, unless it is the only one.
func (r *Ring) Drop(p keyspace.Point) {
	i, found := r.search(p)
	if !found || len(r.nodes) == 1 {
		return
	}
	n := r.nodes[i]
	r.nodes = slices.Delete(r.nodes, i, i+1)
	var out outbox
	for _, neighbor := range []keyspace.Position{n.successors[0], n.predecessor} {
		out.addGone(neighbor.Peer, Link{From: neighbor.Point, To: p})
	}
	r.rebuildSuccessorLists(&out)
	r.markChanged()
	out.send(r.env)
}

// rebuildSuccessorLists updates every successor list after r.nodes has changed.
func (r *Ring) rebuildSuccessorLists(out *outbox) {
	for _, n := range r.nodes {
		r.setSuccessors(n, n.successors, out)
	}
}
