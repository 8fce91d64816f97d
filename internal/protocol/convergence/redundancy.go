package convergence

import (
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/missing"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// A Redundancy summarizes the live holders of some arcs.
type Redundancy struct {
	// FewestCopies is the lowest number of live holders of any arc, and at most the ring's copies.
	FewestCopies int
	// UnderReplicated and Unavailable are fractions of the ring. The first includes the second.
	UnderReplicated, Unavailable float64
	// Awaited lists, sorted, the peers that the unavailable arcs wait for.
	Awaited []keyspace.PeerID
}

// MeasureRedundancy summarizes arcViews. An arc whose view is nil is unavailable.
func MeasureRedundancy(arcViews []view.ArcView, copies int, state func(view.ReplicaID) health.State) Redundancy {
	r := Redundancy{FewestCopies: copies}
	for _, arcView := range arcViews {
		liveCount, unavailable := 0, true
		if arcView.View != nil {
			input := view.PlanInput{View: arcView.View, State: state}
			awaited := view.PeerIDs(input.MissingForService())
			liveCount, unavailable = len(input.LiveHolders()), len(awaited) > 0
			r.Awaited = append(r.Awaited, awaited...)
		}
		r.FewestCopies = min(r.FewestCopies, liveCount)
		if unavailable {
			r.Unavailable += arcView.Arc.Share()
		}
		if unavailable || liveCount < copies {
			r.UnderReplicated += arcView.Arc.Share()
		}
	}
	slices.Sort(r.Awaited)
	r.Awaited = slices.Compact(r.Awaited)
	return r
}

// IsDegraded reports whether a fault has cost some arc a copy. hasFaultyMember says that a ring member
// is missing, full or slow. Without one, a ring may just have fewer members than copies.
func (r Redundancy) IsDegraded(hasFaultyMember bool) bool {
	return r.Unavailable > 0 || r.UnderReplicated > 0 && hasFaultyMember
}

// A Health describes the faults of a whole ring.
type Health struct {
	Redundancy
	Degraded bool
	// Missing is sorted by ID. Since is zero for a peer that sent no report, but that no peer suspects yet.
	Missing []missing.Peer
}

// CheckHealth finds the faults of the ring whose running peers sent reports.
func CheckHealth(reports []*Report, copies int) Health {
	var arcViews []view.ArcView
	members := map[keyspace.PeerID]missing.Peer{}
	for arc, v := range LatestViews(reports).All() {
		arcViews = append(arcViews, view.ArcView{Arc: arc, View: v})
		if v != nil {
			for _, m := range v.Roster() {
				members[m.Peer] = missing.Peer{ID: m.Peer}
			}
		}
	}
	for _, r := range reports {
		for _, observed := range r.Missing {
			if known := members[observed.ID]; known.Since != 0 {
				observed = known.Merge(observed)
			}
			members[observed.ID] = observed
		}
	}
	hasDiskFault := false
	for _, r := range reports {
		delete(members, r.Replica.Peer)
		hasDiskFault = hasDiskFault || r.State.IsDiskFault()
	}
	h := Health{Redundancy: MeasureRedundancy(arcViews, copies, States(reports))}
	for _, id := range slices.Sorted(maps.Keys(members)) {
		h.Missing = append(h.Missing, members[id])
	}
	h.Degraded = h.IsDegraded(hasDiskFault || len(h.Missing) > 0)
	return h
}
