// Package reconciler reconciles views with the ring.
//
// The first live holder of an arc compares its view with the peers that the ring has there, and
// proposes the difference. Joins, crashes, drains and full disks are handled alike: they change the
// desired replicas.
package reconciler

import (
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/locator"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const (
	// A change in the ring reaches the successor lists in several messages. Waiting
	// this long for the rest saves view changes.
	ringDelay = 20 * time.Millisecond
	// Views change in bursts. This delay batches a burst into one reconciliation.
	reconcileDelay = 2 * time.Millisecond
	// Events trigger reconciliation. The periodic one covers lost messages.
	reconcileInterval = time.Second
	// A proposal fails after this, on top of the round trips, and the next waits for
	// about retryDelay. Both double with each failure in a row.
	proposalTimeout = 250 * time.Millisecond
	retryDelay      = 20 * time.Millisecond
	maxDoublings    = 5
	// Non-urgent changes are maxChangeInterval apart, or less if all would take longer than maxPacingDuration.
	maxChangeInterval = 20 * time.Millisecond
	maxPacingDuration = 400 * time.Millisecond
)

// Replication is the state of this peer's owner sessions.
type Replication interface {
	// NeedsEpoch reports whether the view accepts no writes until its epoch changes.
	NeedsEpoch(view.ArcView) bool
	// IsCopied reports whether the view's learners have all its keys.
	IsCopied(view.ArcView) bool
	// HasRecentRequests reports whether view changes would delay clients.
	HasRecentRequests() bool
	// ListIntentPoints and DeleteIntents cover the part of a copy that is not among the store's entries.
	ListIntentPoints() []keyspace.Point
	DeleteIntents(keyspace.Arc)
}

// Dependencies are the components of a peer that a Reconciler uses.
type Dependencies struct {
	Loop        *eventloop.Loop
	Table       *view.Table
	Health      *health.Monitor
	Ring        *chord.Ring
	Proposer    *view.Proposer
	Gossip      *view.Gossip
	Replication Replication
	Locator     *locator.Locator
	Log         zerolog.Logger
	History     *recovery.History
	// See view.PlanInput.
	Copies, MinCopies int
	Volatile          bool
}

// A Reconciler proposes view changes for the arcs of which this peer is the view.PlanInput.Leader.
type Reconciler struct {
	Dependencies
	// Decided counts the proposals that succeeded.
	Decided int64

	open           bool
	reconcileTask  *eventloop.Task
	resolver       placementResolver
	backoffs       keyspace.Map[backoff]
	proposalsStale bool // a peer has failed since the proposals under way were made
	nextChangeAt   time.Duration
	gc             replicaGC
	drain          *drain
	disk           diskState
	reclaimer      reclaimer
}

// A backoff is the retry state of an arc after failed proposals.
type backoff struct {
	failures int
	until    time.Duration
}

// New returns a Reconciler that does nothing until Open.
func New(dependencies Dependencies) *Reconciler {
	r := &Reconciler{Dependencies: dependencies}
	r.reconcileTask = r.Loop.NewTask(r.reconcile)
	r.resolver = placementResolver{Reconciler: r, pendingLookups: map[keyspace.Point]bool{}}
	r.gc = replicaGC{Reconciler: r, pending: true}
	r.gc.task = r.Loop.NewTask(r.gc.collect)
	r.reclaimer = reclaimer{Reconciler: r}
	return r
}

// Open starts reconciliation, garbage collection and disk monitoring.
func (r *Reconciler) Open() {
	r.open = true
	r.reconcileTask.Schedule()
	r.gc.schedule()
	r.updateState()
	r.Loop.Every(diskCheckInterval, r.checkDisk)
	r.Loop.Every(reconcileInterval, r.reconcilePeriodically)
}

func (r *Reconciler) reconcilePeriodically() {
	r.reconcileTask.Schedule()
	// A view without a quorum may have been replaced while this peer was down.
	for _, arcView := range r.Table.LocalArcs() {
		if len(r.PlanInput(arcView.View).MissingForChange()) > 0 {
			r.Locator.Find(arcView.Arc.To)
		}
	}
	if len(r.Table.LocalArcs()) == 0 && r.drain == nil {
		r.searchForHolders()
	}
}

// searchForHolders refreshes the views that removed this peer, and probes their participants.
func (r *Reconciler) searchForHolders() {
	for _, retired := range r.Table.Local().Select(keyspace.Arc{}, view.Any) {
		for _, arcView := range r.Table.KnownArcViews(retired.Arc) {
			r.Locator.Find(arcView.Arc.To)
			for _, m := range arcView.View.Participants() {
				r.Health.Probe(m.Peer)
			}
		}
	}
}

// ScheduleReconcile schedules a reconciliation within reconcileDelay.
func (r *Reconciler) ScheduleReconcile() { r.reconcileTask.ScheduleAfter(reconcileDelay) }

// HandleViewChanged reacts to a new view in the peer's local views.
func (r *Reconciler) HandleViewChanged(arc keyspace.Arc) {
	r.backoffs.Set(arc, backoff{})
	if r.Table.Local().At(arc.To).IsHolder(r.Table.Self) {
		r.ScheduleReconcile()
	}
	r.gc.schedule()
	if r.drain != nil {
		r.drain.recordProgress(arc)
	}
}

// HandleRingChanged reacts to a new predecessor or successor list.
func (r *Reconciler) HandleRingChanged() {
	r.resolver.clearCache()
	r.reconcileTask.ScheduleAfter(ringDelay)
}

// HandlePeerChanged reacts to a change in a peer's health.
func (r *Reconciler) HandlePeerChanged(peer keyspace.PeerID) {
	if r.Health.IsSuspected(peer) {
		r.proposalsStale = true
		r.reconcileTask.Schedule()
	}
	if r.drain != nil && r.Health.State(peer).IsDeparting() {
		r.drain.publishState() // before that peer relies on this one to take over
	}
	r.backoffs = keyspace.Map[backoff]{}
	r.ScheduleReconcile()
}

// PlanInput returns the planning input for v, with this peer's health information and no Ring.
func (r *Reconciler) PlanInput(v *view.View) view.PlanInput {
	return view.PlanInput{View: v, Copies: r.Copies, MinCopies: r.MinCopies, Volatile: r.Volatile, State: r.state, HasLeft: r.hasLeft}
}

func (r *Reconciler) state(m view.ReplicaID) health.State { return m.State(r.Health) }

func (r *Reconciler) isDown(m view.ReplicaID) bool { return m.IsDown(r.Health) }

func (r *Reconciler) hasLeft(m view.ReplicaID) bool {
	return r.Health.PeerStatus(m.Peer).Reported == health.StateLeaving
}

// A plannedChange is part of an arc view, with the roles that its next view should have.
type plannedChange struct {
	view.ArcView
	plan    *view.View
	blocked bool // the current view accepts no writes, so the change is urgent
}

func (r *Reconciler) reconcile() {
	if !r.open || r.drain != nil && !r.drain.mayPropose {
		return
	}
	var planned []plannedChange
	handover := r.listHandover()
	for _, arcView := range r.Table.LocalArcs() {
		if !arcView.View.IsHolder(r.Table.Self) {
			continue
		}
		r.probeUnknownVoters(arcView.View)
		if leader, _ := r.PlanInput(arcView.View).Leader(); leader == r.Table.Self {
			planned = r.planArcView(planned, arcView, handover)
		}
	}
	groups := groupByPlan(planned)
	for _, group := range groups {
		changes := r.selectChanges(group)
		urgent := slices.ContainsFunc(changes, func(change plannedChange) bool { return change.blocked })
		if len(changes) == 0 {
			continue
		}
		if !urgent {
			acquired := r.acquireChangeSlot(len(groups))
			if !acquired {
				continue
			}
		}
		for _, change := range changes {
			r.propose(change.ArcView, change.plan)
		}
	}
	r.proposalsStale = false
}

func (r *Reconciler) probeUnknownVoters(v *view.View) {
	for _, m := range v.Voters {
		if r.Health.State(m.Peer) == health.StateUnknown {
			r.Health.Probe(m.Peer)
		}
	}
}

// planArcView appends a plan for each part of arcView that lies between two positions.
func (r *Reconciler) planArcView(planned []plannedChange, arcView view.ArcView, handover []view.ReplicaID) []plannedChange {
	input := r.PlanInput(arcView.View)
	input.Handover = handover
	// A view that cannot accept writes does not wait for a confirmed placement.
	blocked := r.Replication.NeedsEpoch(arcView) ||
		slices.ContainsFunc(arcView.View.DataReplicas(), func(m view.ReplicaID) bool { return !input.IsAlive(m) })
	for remaining := arcView.Arc; ; {
		desired := r.resolver.resolve(remaining.First(), arcView.View)
		part := view.ArcView{Arc: remaining.Until(desired.through), View: arcView.View}
		if desired.confirmed || blocked {
			input.Ring, input.Ineligible, input.Copied = desired.ring, desired.ineligible, r.Replication.IsCopied(part)
			if plan := input.Plan(); plan != nil {
				planned = append(planned, plannedChange{part, plan, blocked})
			}
		}
		remaining.From = part.Arc.To
		if part.Arc.To == arcView.Arc.To {
			return planned
		}
	}
}

// groupByPlan groups adjacent changes that have the same roles.
func groupByPlan(planned []plannedChange) (groups [][]plannedChange) {
	continues := func(group []plannedChange, next plannedChange) bool {
		last := group[len(group)-1]
		return last.Arc.To == next.Arc.From && last.plan.SameRoles(next.plan)
	}
	extend := func(group []plannedChange, next plannedChange) []plannedChange {
		if last := &group[len(group)-1]; last.View == next.View {
			last.Arc.To = next.Arc.To
			return group
		}
		return append(group, next)
	}
	for _, next := range planned {
		if last := len(groups) - 1; last >= 0 && continues(groups[last], next) {
			groups[last] = extend(groups[last], next)
		} else {
			groups = append(groups, []plannedChange{next})
		}
	}
	if last := len(groups) - 1; last > 0 && continues(groups[last], groups[0][0]) {
		for _, next := range groups[0] {
			groups[last] = extend(groups[last], next)
		}
		return groups[1:]
	}
	return groups
}

// selectChanges returns the parts of group to propose now, all with one next view, so that their arcs
// coalesce. A part whose roles are unchanged is included only if it needs a new epoch, or if the next view
// has no learners and either merges arcs or has other inactive peers. It returns nil while any part has a
// proposal in flight or is in backoff.
func (r *Reconciler) selectChanges(group []plannedChange) (changes []plannedChange) {
	next := *group[0].plan
	for _, part := range group {
		if r.Proposer.IsProposing(part.Arc) && !r.proposalsStale || r.backoffs.At(part.Arc.To).until > r.Loop.Now().Mono {
			return nil
		}
		next.Epoch = max(next.Epoch, part.View.Epoch+1)
		next.Inactive = view.MergeInactive(&next, part.plan.Inactive)
	}
	merge := len(next.Learners) == 0 && (len(group) > 1 || !slices.Equal(group[0].View.Inactive, next.Inactive))
	for _, part := range group {
		if merge || !part.View.SameRoles(&next) || r.Replication.NeedsEpoch(part.ArcView) {
			changes = append(changes, plannedChange{part.ArcView, &next, part.blocked})
		}
	}
	return changes
}

// acquireChangeSlot rate-limits non-urgent changes while there are client requests. In a burst, each
// request would wait for the work of all the changes.
func (r *Reconciler) acquireChangeSlot(groups int) bool {
	now := r.Loop.Now().Mono
	if now < r.nextChangeAt && r.Replication.HasRecentRequests() {
		r.reconcileTask.ScheduleAfter(r.nextChangeAt - now)
		return false
	}
	r.nextChangeAt = now + min(maxChangeInterval, maxPacingDuration/time.Duration(groups))
	return true
}

func (r *Reconciler) propose(base view.ArcView, next *view.View) {
	failures := r.backoffs.At(base.Arc.To).failures
	timeout := proposalTimeout << min(failures, maxDoublings)
	maxRoundTrip := r.Health.MaxRoundTrip(view.PeerIDs(base.View.Voters))
	r.Proposer.Propose(base, next, timeout+3*maxRoundTrip, func(decided bool) {
		if decided {
			r.Decided++
			r.Log.Debug().Stringer("arc", base.Arc).Stringer("view", r.Table.Known(base.Arc.To)).Msg("view change decided")
			return
		}
		if r.proposalsStale || !r.Table.IsCurrent(base) {
			r.reconcileTask.ScheduleAfter(retryDelay)
			return
		}
		for _, m := range slices.Concat(base.View.Voters, next.Voters) {
			r.Health.Probe(m.Peer)
		}
		delay := r.Loop.Jitter(retryDelay << min(failures, maxDoublings))
		r.backoffs.Set(base.Arc, backoff{failures + 1, r.Loop.Now().Mono + delay})
		r.Loop.After(delay, r.ScheduleReconcile)
	})
}
