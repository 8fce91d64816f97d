package peer

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
)

// assignmentTimeout is how long readiness waits for a view to make the peer a learner. That takes
// about a second, unless the arc is unavailable, which a peer outside its view cannot see.
const assignmentTimeout = 20 * time.Second

// A readinessState is the progress of a peer from its start until it has its copies.
type readinessState struct {
	assignmentDeadline time.Duration // zero while the peer cannot serve
	caughtUp           bool
}

// CheckReadiness answers a readiness probe: the peer can serve, and has received its copies since it
// started. The first success latches the second condition, so later rebalancing fails no probe.
//
// It does not wait for copies that the peer cannot receive, as that would keep every peer of a full
// or partly unavailable ring out of service.
func (p *Peer) CheckReadiness() bool {
	state, now := &p.readiness, p.Loop.Now().Mono
	switch {
	case !p.CanServe():
		state.assignmentDeadline = 0
		return false
	case state.caughtUp, p.Health.State(p.Loop.Self) == health.StateFull:
		return true
	case state.assignmentDeadline == 0:
		state.assignmentDeadline = now + assignmentTimeout
	}
	state.caughtUp = !p.isReceivingCopies() && (now >= state.assignmentDeadline || p.holdsAssignedArcs())
	return state.caughtUp
}

// isReceivingCopies reports whether the peer is a learner in a view that can promote it.
func (p *Peer) isReceivingCopies() bool {
	for _, arcView := range p.Table.LocalArcs() {
		v := arcView.View
		if v.IsDataReplica(p.Table.Self) && !v.IsHolder(p.Table.Self) && len(p.Reconciler.PlanInput(v).MissingForChange()) == 0 {
			return true
		}
	}
	return false
}

// holdsAssignedArcs reports whether the peer is a holder of every arc that the ring assigns to it.
func (p *Peer) holdsAssignedArcs() bool {
	arcs, known := p.Balancer.AssignedArcs()
	for _, arc := range arcs {
		for part, v := range p.Table.Local().In(arc) {
			// A view from before the start may have been replaced while the peer was down.
			if !v.IsHolder(p.Table.Self) || p.Table.PredatesBoot(view.ArcView{Arc: part, View: v}) {
				return false
			}
		}
	}
	return known
}
