package placement_test

import (
	"math"
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

func (r *ring) totalCost() (sum float64) {
	for id, load := range r.loads() {
		sum += r.weights[id] * math.Pow(load/r.weights[id], 16)
	}
	return sum
}

func TestEveryStepLowersTotalCost(t *testing.T) {
	steps := 0
	for seed := range 10 {
		r := newRing(t, defaults, seed)
		scenarios["concurrent joins"](r, 4+2*seed)
		for _, id := range r.pickPeers(len(r.weights)) {
			before := r.totalCost()
			if r.Step(id) == 0 {
				continue
			}
			steps++
			if r.totalCost() >= before {
				t.Errorf("seed %d: a step changed the cost from %g to %g, expected a decrease", seed, before, r.totalCost())
			}
		}
	}
	if steps < 20 {
		t.Errorf("only %d steps were taken", steps)
	}
}

func TestInfeasibleBoundTerminatesWithinPositionLimit(t *testing.T) {
	config := placement.Config{Copies: 3, VNodes: 2, MaxLoad: 1.0001}
	r := newRing(t, config, 0)
	scenarios["concurrent joins"](r, 40)
	r.runUntilQuiescent()
	positions := r.Positions()
	for id, count := range r.positionCounts() {
		if count > 2*config.VNodes || !slices.Contains(positions, keyspace.Position{Point: id.Candidate(0), Peer: id}) {
			t.Errorf("%s has %d positions, or lacks its ring ID", id, count)
		}
	}
}

func TestOneVNodeIsTextbookChord(t *testing.T) {
	config := defaults
	config.VNodes = 1
	r := newRing(t, config, 0)
	r.joinSequentially(20)
	r.runUntilQuiescent()
	r.Step(r.pickPeers(20)...)
	for _, position := range r.Positions() {
		if position.Point != position.Peer.Candidate(0) {
			t.Errorf("%v is not a ring ID", position)
		}
	}
	if n := config.Candidates(1); n != 1 {
		t.Errorf("a joiner would look up %d candidates", n)
	}
}

func TestPlacementIsDeterministic(t *testing.T) {
	build := func() []keyspace.Position {
		r := newRing(t, defaults, 0)
		scenarios["half concurrent"](r, 20)
		r.runUntilQuiescent()
		return r.Positions()
	}
	if !slices.Equal(build(), build()) {
		t.Error("two runs differ")
	}
}
