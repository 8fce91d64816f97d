package reconciler

import (
	"slices"
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// A lookup result is cached for this long, unless the peer's own ring pointers change.
const lookupCacheTTL = 500 * time.Millisecond

// A placementResolver finds the peers that follow a point on the ring. In a converged ring a peer
// leads only the arcs that it owns, so its own successor lists are enough.
type placementResolver struct {
	*Reconciler
	cache          keyspace.Map[*cachedLookup]
	pendingLookups map[keyspace.Point]bool
}

type cachedLookup struct {
	positions []keyspace.Position
	at        time.Duration
}

type desiredReplicas struct {
	ring, ineligible []view.ReplicaID // see view.PlanInput
	through          keyspace.Point   // the placement is valid from the queried point up to here
	confirmed        bool             // otherwise it is an estimate, and a lookup or probe is pending
}

func (r *placementResolver) clearCache() { r.cache = keyspace.Map[*cachedLookup]{} }

func (r *placementResolver) resolve(p keyspace.Point, current *view.View) desiredReplicas {
	positions, confirmed := r.Ring.Local(p)
	if r.Ring.IsAlone() {
		// Unless all others are suspected, this peer has just started and is about to join.
		others := func(m view.ReplicaID) bool { return m != r.Table.Self && r.state(m) != health.StateSuspected }
		return desiredReplicas{through: p.Previous(), confirmed: !slices.ContainsFunc(current.Participants(), others)}
	}
	if !confirmed {
		if f := r.cache.At(p); f != nil && r.Loop.Since(f.at) < lookupCacheTTL {
			positions, confirmed = f.positions, true
		} else {
			r.startLookup(p)
		}
	}
	r.probeUnknown(positions)
	members, ineligible, complete := r.replicasAt(positions)
	return desiredReplicas{members, ineligible, positions[0].Point, confirmed && complete}
}

func (r *placementResolver) startLookup(p keyspace.Point) {
	if r.pendingLookups[p] {
		return
	}
	r.pendingLookups[p] = true
	r.Ring.Lookup(p, func(result chord.Result) {
		delete(r.pendingLookups, p)
		if len(result.Successors) > 0 {
			arc := keyspace.Arc{From: p.Previous(), To: result.Successors[0].Point}
			r.cache.Set(arc, &cachedLookup{result.Successors, r.Loop.Now().Mono})
			r.ScheduleReconcile()
		}
	})
}

// selectVoters applies the placement rule to positions. A peer that has not answered yet counts as eligible.
func (r *placementResolver) selectVoters(positions []keyspace.Position) []keyspace.Position {
	return placement.Select(slices.Values(positions), placement.VoterCount(r.Copies), func(peer keyspace.PeerID) bool {
		state := r.Health.State(peer)
		return state == health.StateUnknown || state == health.StateUp && r.Health.StoreID(peer) != 0 // a client has no store
	})
}

func (r *placementResolver) probeUnknown(positions []keyspace.Position) {
	for _, position := range r.selectVoters(positions) {
		if r.Health.State(position.Peer) == health.StateUnknown {
			r.Health.Probe(position.Peer)
		}
	}
}

// replicasAt returns the replicas that selectVoters chooses, and the full and slow ones that it skips. It
// omits peers whose store ID is unknown; complete is then false.
func (r *placementResolver) replicasAt(positions []keyspace.Position) (selected, ineligible []view.ReplicaID, complete bool) {
	voters := r.selectVoters(positions)
	if len(voters) == placement.VoterCount(r.Copies) {
		positions = positions[:slices.Index(positions, voters[len(voters)-1])+1]
	}
	complete = true
	for _, peer := range keyspace.DistinctPeers(positions) {
		m := view.ReplicaID{Peer: peer, Store: r.Health.StoreID(peer)}
		switch state := r.Health.State(peer); {
		case state == health.StateUnknown:
			complete = false
		case state == health.StateUp && m.Store != 0:
			selected = append(selected, m)
		case state == health.StateFull || state == health.StateSlow:
			ineligible = append(ineligible, m)
		}
	}
	return selected, ineligible, complete
}
