package view

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/placement"
)

// A PlanInput is all that the choice of the next view depends on.
type PlanInput struct {
	View   *View
	Copies int
	// MinCopies is the number of data replicas that a write needs.
	MinCopies int
	// Volatile says that a peer that exits can never return.
	Volatile bool
	// Ring lists distinct eligible peers clockwise from the arc, as far as they are known.
	Ring []ReplicaID
	// Ineligible lists the full and slow peers that Ring leaves out.
	Ineligible []ReplicaID
	// Handover, if the proposer is draining, lists the ring members in all its views. The peers that take
	// over an arc may have no other view that lists those members.
	Handover []ReplicaID
	// Copied says that the learners have finished copying in this epoch.
	Copied bool
	// State returns the health of a replica.
	State func(ReplicaID) health.State
	// HasLeft, if not nil, reports whether a suspected replica last reported StateLeaving.
	HasLeft func(ReplicaID) bool
}

// IsAlive reports whether m can still vote and be read from.
func (s PlanInput) IsAlive(m ReplicaID) bool { return s.State(m) != health.StateSuspected }

// LiveHolders returns the holders that are alive, in the order of the view.
func (s PlanInput) LiveHolders() []ReplicaID { return filter(s.View.Holders, s.IsAlive) }

// isEligible reports whether m may be given a role. A replica that the view already includes need not
// have answered a ping yet.
func (s PlanInput) isEligible(m ReplicaID) bool {
	return s.State(m) == health.StateUp || s.State(m) == health.StateUnknown
}

// Leader returns the replica that should propose, if any: the first live holder, preferring one that
// is not in StateSlow.
func (s PlanInput) Leader() (ReplicaID, bool) {
	alive := s.LiveHolders()
	if i := slices.IndexFunc(alive, func(m ReplicaID) bool { return s.State(m) != health.StateSlow }); i >= 0 {
		return alive[i], true
	}
	if len(alive) > 0 {
		return alive[0], true
	}
	return ReplicaID{}, false
}

// MissingForChange returns the failed replicas that prevent a view change, or nil if a change is possible.
func (s PlanInput) MissingForChange() []ReplicaID {
	dead := func(m ReplicaID) bool { return !s.IsAlive(m) }
	if !slices.ContainsFunc(s.View.Holders, s.IsAlive) {
		return s.View.Holders
	}
	if !Majority(s.View.Voters, s.IsAlive) {
		return filter(s.View.Voters, dead)
	}
	return nil
}

// MissingForService returns the failed replicas because of which the view can neither serve nor change, or nil.
func (s PlanInput) MissingForService() []ReplicaID {
	if len(filter(s.View.DataReplicas(), s.IsAlive)) == len(s.View.DataReplicas()) {
		return nil
	}
	return s.MissingForChange()
}

// minDataReplicas is the number of data replicas below which a view keeps full and slow ones.
func (s PlanInput) minDataReplicas() int { return max(min(2, s.Copies), s.MinCopies) }

// isStaying reports whether m is alive, and is neither stopping nor leaving.
func (s PlanInput) isStaying(m ReplicaID) bool { return s.IsAlive(m) && !s.State(m).IsDeparting() }

func (s PlanInput) isFull(m ReplicaID) bool       { return s.State(m) == health.StateFull }
func (s PlanInput) isStopping(m ReplicaID) bool   { return s.State(m) == health.StateStopping }
func (s PlanInput) isNotLeaving(m ReplicaID) bool { return s.State(m) != health.StateLeaving }

// NeedsVote reports whether the view would have no live majority of voters once the departing ones have exited.
func (s PlanInput) NeedsVote() bool { return !Majority(s.View.Voters, s.isStaying) }

// Plan returns the roles for the next view, which may equal the current ones. It returns nil if no
// view change is currently possible.
func (s PlanInput) Plan() *View {
	if len(s.MissingForChange()) > 0 {
		return nil
	}
	candidates := filter(union(s.Ring, s.View.Participants()), s.isEligible)
	desired := candidates[:min(s.Copies, len(candidates))]
	if len(desired) == 0 && s.shouldKeepView() {
		unchanged := *s.View
		unchanged.Epoch = 0
		return &unchanged
	}
	next := new(View)
	next.Holders = s.planHolders(desired)
	next.Learners = filter(desired, func(m ReplicaID) bool { return !next.IsHolder(m) })
	next.Learners = append(next.Learners, s.planFullLearners(next)...)
	next.Voters = s.planVoters(next, candidates)
	// A crash never reduces a view to one data replica. Only graceful stops of the others can.
	if next.Voters == nil || len(next.DataReplicas()) < min(2, s.Copies, len(next.Voters)) {
		return nil
	}
	next.Inactive = s.planInactive(next)
	return next
}

// planFullLearners returns full peers that next needs as data replicas. Without them it would reject
// deletes too, and no space could ever be freed.
func (s PlanInput) planFullLearners(next *View) []ReplicaID {
	shortfall := s.minDataReplicas() - count(next.Holders, s.isStaying)
	// A full learner may never finish its copy, and would block the promotion of the other learners.
	if shortfall <= 0 || len(next.Learners) > 0 {
		return nil
	}
	full := filter(union(s.View.Roster(), s.Ineligible), func(m ReplicaID) bool { return s.isFull(m) && !next.IsDataReplica(m) })
	return full[:min(len(full), shortfall)]
}

// shouldKeepView reports whether a view with no eligible candidate should stay unchanged: because it
// is available, or because all its holders are departing or down.
func (s PlanInput) shouldKeepView() bool {
	available := len(s.View.Learners) == 0 && count(s.View.Holders, s.IsAlive) == len(s.View.Holders) && len(s.planFullLearners(s.View)) == 0
	return available || !slices.ContainsFunc(s.View.Holders, s.isStaying)
}

// planHolders chooses only among those that have a complete copy.
func (s PlanInput) planHolders(desired []ReplicaID) []ReplicaID {
	complete := s.View.Holders
	if s.Copied {
		complete = s.View.DataReplicas()
	}
	complete = filter(complete, s.IsAlive)
	holders := filter(desired, func(m ReplicaID) bool { return slices.Contains(complete, m) })
	if len(holders) == len(desired) && len(desired) >= s.minDataReplicas() {
		return holders
	}
	// While learners copy, the old holders stay. Their order is kept, so that the owner does not change.
	surplus := filter(complete, func(m ReplicaID) bool { return s.isEligible(m) && !slices.Contains(holders, m) })
	keep := union(holders, surplus[:min(len(surplus), s.Copies-len(holders))])
	holders = filter(complete, func(m ReplicaID) bool { return slices.Contains(keep, m) })
	others := len(holders)
	for _, m := range complete {
		if !s.isEligible(m) && s.isStillNeeded(m, complete, others, len(holders), len(desired)) {
			holders = append(holders, m)
		}
	}
	return holders
}

// isStillNeeded reports whether the ineligible holder m must stay in the next view. complete lists the
// live replicas with a complete copy; the counts are of the next view's holders.
func (s PlanInput) isStillNeeded(m ReplicaID, complete []ReplicaID, eligibleCount, holderCount, desiredCount int) bool {
	switch state := s.State(m); {
	case desiredCount == 0:
		return true
	case state == health.StateLeaving:
		// Its data is removed permanently, and a replica that is down may lack the latest writes.
		return eligibleCount < desiredCount || count(complete, s.isStaying) < min(s.minDataReplicas(), count(s.View.Roster(), s.isNotLeaving))
	case state == health.StateStopping:
		return eligibleCount < min(2, desiredCount)
	case state == health.StateFull:
		return holderCount < s.minDataReplicas()
	default:
		// A slow disk would delay every write, so it stays only if too few other copies exist.
		return holderCount == 0 || desiredCount < s.minDataReplicas() && holderCount < s.minDataReplicas()
	}
}

// planVoters returns nil if no set of voters would have a live majority.
func (s PlanInput) planVoters(next *View, candidates []ReplicaID) []ReplicaID {
	// Stopped and crashed peers keep their votes, so that any majority of them can serve again.
	inactive := filter(s.View.Inactive, func(m ReplicaID) bool { return !containsPeer(candidates, m.Peer) || slices.Contains(candidates, m) })
	if voters := s.chooseVoters(next, candidates, filter(union(s.View.Voters, inactive), s.isNotLeaving)); voters != nil {
		return voters
	}
	if slices.ContainsFunc(s.View.Voters, s.isStopping) || count(s.View.Voters, s.IsAlive) == len(s.View.Voters) {
		return s.chooseVoters(next, candidates, filter(s.View.Voters, s.isStaying))
	}
	return nil
}

// chooseVoters takes as many candidates as a live majority allows, and fills up to three voters from padding.
func (s PlanInput) chooseVoters(next *View, candidates, padding []ReplicaID) []ReplicaID {
	// A majority of the voters must be peers that cannot have left: a new voter may exit before it learns
	// that the view includes it.
	isExistingReplica := func(m ReplicaID) bool { return next.IsHolder(m) || s.isStaying(m) && s.View.isVoter(m) }
	running := func(m ReplicaID) bool { return s.isStaying(m) && s.State(m) != health.StateUnknown }
	preferred := candidates
	if len(next.Learners) > 0 {
		// A new peer replaces a live voter only once no learners remain.
		preferred = union(filter(s.View.Voters, s.isEligible), candidates)
	}
	ranked := union(next.Holders, preferred)
	for size := min(placement.VoterCount(s.Copies), len(candidates)); size >= 0; size-- {
		// 2n voters tolerate no more crashes than 2n-1.
		if size > 2 && size%2 == 0 {
			continue
		}
		voters := ranked[:max(size, len(next.Holders))]
		if minSize := min(3, placement.VoterCount(s.Copies)); len(voters) < minSize {
			voters = union(voters, filter(padding, isExistingReplica), filter(padding, running), padding)
			voters = voters[:min(minSize, len(voters))]
		}
		if Majority(voters, isExistingReplica) {
			return slices.Clip(voters)
		}
	}
	return nil
}
