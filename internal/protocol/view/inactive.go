package view

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/health"
)

// maxInactive bounds View.Inactive. With the owner, it is enough ring members for the largest MinCopies.
const maxInactive = 8

// planInactive returns the ring members that have no role in next, and that it must still count.
func (s PlanInput) planInactive(next *View) []ReplicaID {
	replicated := len(next.Holders) >= s.Copies
	replicas := s.View.Roster()
	if !replicated {
		replicas = union(replicas, s.Ineligible, s.Handover)
	}
	inactive := filter(replicas, func(m ReplicaID) bool {
		// A running peer that is not needed here has a role in other arcs.
		running := s.State(m) == health.StateUp || containsPeer(s.Ring, m.Peer)
		replaced := s.Volatile && !s.IsAlive(m)
		left := !s.isNotLeaving(m) || s.HasLeft != nil && s.HasLeft(m)
		return !next.Includes(m) && !left && (!replicated || !running && !replaced)
	})
	return MergeInactive(next, inactive)
}

// MergeInactive returns the inactive peers of v and then others, each peer once, without those that have a role in v.
func MergeInactive(v *View, others []ReplicaID) (merged []ReplicaID) {
	for _, m := range slices.Concat(v.Inactive, others) {
		if len(merged) < maxInactive && !containsPeer(merged, m.Peer) && !containsPeer(v.Voters, m.Peer) && !containsPeer(v.Learners, m.Peer) {
			merged = append(merged, m)
		}
	}
	return merged
}
