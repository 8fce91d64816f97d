package reconciler

import (
	"errors"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const (
	// Peers that start to drain within this time of each other are all draining before any announces it.
	// Then none takes over from another, and no data moves.
	announceDelay = 50 * time.Millisecond
	checkInterval = 10 * time.Millisecond
	// A drain fails once no view change has been possible for this long. The delay lets health updates arrive.
	noProgressTimeout = 100 * time.Millisecond
	// A stopping peer keeps its remaining roles once no view has changed for this long.
	stopTimeout     = 5 * time.Second
	deliveryTimeout = 300 * time.Millisecond // doubles twice
)

// errNoSuccessor says that some view still needs the departing peer.
var errNoSuccessor = errors.New("no other peer can take over")

// A drain is the state of a peer's removal from its views.
type drain struct {
	*Reconciler
	state          health.State
	published      bool               // state is reported to other peers
	mayPropose     bool               // other peers have had time to respond, so reconcile may run
	changedArcs    keyspace.Map[bool] // arcs whose views must be delivered before exit
	initialShare   float64            // localShare when the drain began
	lastChangeAt   time.Duration      // when a view last changed
	lastFeasibleAt time.Duration      // when a change last seemed possible
	deliveryCount  int
	done           []func(error)
}

// Drain hands off the peer's copies. With StateStopping it ends once two others have each arc, and the
// peer keeps its vote where the others have a majority. With StateLeaving it ends once each arc has
// all its copies and no view includes the peer. It calls done with an error if some view still needs
// the peer.
func (r *Reconciler) Drain(state health.State, done func(error)) {
	if d := r.drain; d != nil {
		d.done = append(d.done, done)
		if state == health.StateStopping {
			d.state = state
			r.updateState()
		}
		return
	}
	now := r.Loop.Now().Mono
	d := &drain{Reconciler: r, state: state, initialShare: r.localShare(), lastChangeAt: now, done: []func(error){done}}
	r.drain = d
	if state == health.StateLeaving {
		// The peer never returns, so it must deliver every view that removed it, also earlier ones.
		for arc, v := range r.Table.Local().All() {
			d.changedArcs.Set(arc, v != nil)
		}
	}
	if len(r.Table.ReplicaPeers()) == 0 && r.Ring.IsAlone() {
		d.finish(errNoSuccessor)
		return
	}
	r.Loop.After(announceDelay, func() {
		d.publishState()
		r.Loop.After(checkInterval, func() {
			d.mayPropose, d.lastFeasibleAt = true, r.Loop.Now().Mono
			r.reconcileTask.Schedule()
			d.checkProgress()
		})
	})
}

// listHandover returns view.PlanInput.Handover. It omits the peers that forget has removed from Health,
// which a view that this peer has not updated yet may still list.
func (r *Reconciler) listHandover() []view.ReplicaID {
	if r.drain == nil {
		return nil
	}
	return slices.DeleteFunc(r.Table.ActiveRoster(), func(m view.ReplicaID) bool { return r.state(m) == health.StateUnknown })
}

func (d *drain) publishState() {
	d.published = true
	d.updateState()
}

// IsDraining reports whether Drain has been called and not aborted.
func (r *Reconciler) IsDraining() bool { return r.drain != nil }

// AbortDrain cancels a drain that has failed.
func (r *Reconciler) AbortDrain() {
	r.drain = nil
	r.updateState()
}

// DrainProgress returns the completed fraction of the drain, from 0 to 1.
func (r *Reconciler) DrainProgress() float64 {
	if r.drain == nil || r.drain.initialShare == 0 {
		return 0
	}
	return max(0, 1-r.localShare()/r.drain.initialShare)
}

// localShare returns the fraction of the ring whose views include the peer. A copy has about 100 times
// the weight of a vote, as its handoff takes far longer.
func (r *Reconciler) localShare() (share float64) {
	for _, arcView := range r.Table.LocalArcs() {
		share += arcView.Arc.Share() / 100
		if arcView.View.IsDataReplica(r.Table.Self) {
			share += arcView.Arc.Share()
		}
	}
	return share
}

func (d *drain) recordProgress(arc keyspace.Arc) {
	d.changedArcs.Set(arc, true)
	d.lastChangeAt = d.Loop.Now().Mono
}

func (d *drain) checkProgress() {
	pending := d.pendingArcViews()
	for _, arcView := range pending {
		successors, _ := d.Ring.Local(arcView.Arc.To)
		d.resolver.probeUnknown(successors)
	}
	if slices.ContainsFunc(pending, d.canLeave) {
		d.lastFeasibleAt = d.Loop.Now().Mono
	}
	switch {
	case len(pending) == 0:
		d.deliver(nil)
	case d.Loop.Since(d.lastFeasibleAt) > noProgressTimeout, d.state == health.StateStopping && d.Loop.Since(d.lastChangeAt) > stopTimeout:
		d.deliver(errNoSuccessor)
	default:
		d.Loop.After(checkInterval, d.checkProgress)
	}
}

// isNeededBy reports whether v has to change before the peer may exit.
func (d *drain) isNeededBy(v *view.View) bool {
	self := d.Table.Self
	return v.Includes(self) && (d.state == health.StateLeaving || v.IsDataReplica(self) || d.PlanInput(v).NeedsVote())
}

func (d *drain) pendingArcViews() []view.ArcView {
	return slices.DeleteFunc(slices.Clone(d.Table.LocalArcs()), func(arcView view.ArcView) bool { return !d.isNeededBy(arcView.View) })
}

// canLeave reports whether a view change can remove the peer from arcView.
func (d *drain) canLeave(arcView view.ArcView) bool {
	input := d.PlanInput(arcView.View)
	successors, _ := d.Ring.Local(arcView.Arc.To)
	ring, ineligible, complete := d.resolver.replicasAt(successors)
	input.Ring, input.Ineligible = ring, ineligible
	plan := input.Plan()
	hasSpace := func(m view.ReplicaID) bool { return d.Reconciler.state(m) != health.StateFull }
	return !complete || plan != nil && (!d.isNeededBy(plan) || slices.ContainsFunc(plan.Learners, hasSpace) && len(ring) > 0)
}

// deliver makes the views that removed this peer durable on their participants before it exits.
func (d *drain) deliver(err error) {
	var arcViews []view.ArcView
	for arc, changed := range d.changedArcs.All() {
		if changed {
			arcViews = append(arcViews, d.Table.KnownArcViews(arc)...)
		}
	}
	d.Gossip.Deliver(arcViews, d.isDown, deliveryTimeout<<min(d.deliveryCount, 2), func(missed []view.ArcView) {
		d.deliveryCount++
		switch {
		case err != nil:
			d.finish(err)
		case len(d.pendingArcViews()) > 0:
			d.checkProgress() // a proposer with stale health state has added the peer again
		case len(missed) == 0:
			d.finish(nil)
		case d.Loop.Since(d.lastChangeAt) > stopTimeout:
			d.finish(errNoSuccessor)
		default:
			for _, arcView := range missed {
				d.Locator.Find(arcView.Arc.To) // a newer view may exist
				for _, m := range arcView.View.Participants() {
					d.Health.Probe(m.Peer)
				}
			}
			d.Loop.After(noProgressTimeout, d.checkProgress)
		}
	})
}

func (d *drain) finish(err error) {
	d.Loop.Disk.Sync(func() {
		for _, done := range d.done {
			done(err)
		}
	})
}
