package view

import (
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/health"
)

func TestHandoverIsKeptOnlyByUnderReplicatedViews(t *testing.T) {
	member := newReplicaID('z')
	for copies, expected := range map[int][]ReplicaID{1: nil, 3: {member}} {
		next := parseView(2, "b//b")
		input := PlanInput{View: next, Copies: copies, Handover: []ReplicaID{newReplicaID('b'), member}, State: func(ReplicaID) health.State { return health.StateStopping }}
		if actual := input.planInactive(next); !slices.Equal(actual, expected) {
			t.Errorf("with Copies=%d the inactive peers are %v, expected %v", copies, actual, expected)
		}
	}
}
