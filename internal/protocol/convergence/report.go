// Package convergence checks from its peers' reports whether a ring has converged.
package convergence

import (
	"cmp"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/missing"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// A Report is one peer's input to the convergence check.
type Report struct {
	Replica        view.ReplicaID
	State          health.State
	Pointers       []chord.Pointers
	ArcViews       []view.ArcView // its local views
	Serving        bool           // it accepts writes for every arc that it owns
	NoOrphanedData bool           // it stores no keys outside its arcs
	Copied         float64        // the share of the ring that it has sent to present learners
	Balancing      bool           // it may be about to add or drop a position
	MinCopies      int            // see view.PlanInput
	Missing        []missing.Peer
	Links          []Link
	ReadOnly       bool // an arc that it owns rejects writes, which would reach fewer than MinCopies disks
	// BalancingDeferred says that a grace period delays its next step, and GraceEnding that its own ends within seconds.
	BalancingDeferred, GraceEnding bool
}

// Fields lists the fields for the codec.
func (r *Report) Fields(c *codec.Coder) {
	c.Nested(1, &r.Replica)
	health.ReportedState(c, 2, &r.State)
	c.List(3, &r.Pointers, pointersFields)
	c.List(4, &r.ArcViews, (*view.ArcView).Fields)
	c.Bool(5, &r.Serving)
	c.Bool(6, &r.NoOrphanedData)
	c.Float(7, &r.Copied)
	c.Bool(8, &r.Balancing)
	c.Uint(9, &r.MinCopies)
	c.List(10, &r.Missing, (*missing.Peer).Fields)
	c.List(11, &r.Links, (*Link).Fields)
	c.Bool(12, &r.ReadOnly)
	c.Bool(13, &r.BalancingDeferred)
	c.Bool(14, &r.GraceEnding)
}

func pointersFields(p *chord.Pointers, c *codec.Coder) {
	c.Point(1, &p.Point)
	c.Group(2, func() { codec.Position(&p.Predecessor, c) })
	c.List(3, &p.Successors, codec.Position)
	c.Require(len(p.Successors) > 0, "Pointers.Successors is empty")
}

// ReferencedPeers returns the peers that the report points to or shares views with. It may repeat them.
func (r *Report) ReferencedPeers() (peers []keyspace.PeerID) {
	for _, p := range r.Pointers {
		peers = append(peers, keyspace.DistinctPeers(p.Successors)...)
		if p.Predecessor.Peer != "" {
			peers = append(peers, p.Predecessor.Peer)
		}
	}
	for _, arcView := range r.ArcViews {
		if arcView.View.Includes(r.Replica) {
			peers = append(peers, view.PeerIDs(arcView.View.DataReplicas())...)
		}
	}
	return peers
}

// LatestViews returns the latest view that any report has for each point.
func LatestViews(reports []*Report) *view.Map {
	latest := new(view.Map)
	for _, r := range reports {
		for _, arcView := range r.ArcViews {
			latest.Merge(arcView, nil)
		}
	}
	return latest
}

// States returns a function that gives each replica's reported state, or StateSuspected if it sent no report.
func States(reports []*Report) func(view.ReplicaID) health.State {
	states := map[view.ReplicaID]health.State{}
	for _, r := range reports {
		states[r.Replica] = r.State
	}
	return func(m view.ReplicaID) health.State { return cmp.Or(states[m], health.StateSuspected) }
}
