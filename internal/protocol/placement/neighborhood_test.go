package placement_test

import (
	"math"
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

// fullNeighborhood gives every candidate the whole ring on both sides, own positions included.
func (r *ring) fullNeighborhood(self keyspace.PeerID) placement.Neighborhood {
	input, positions := placement.Neighborhood{Self: self, Weight: 1}, r.Positions()
	for candidate := range r.config.Candidates(1) {
		i, held := searchPosition(positions, self.Candidate(candidate))
		neighbors := placement.CandidateNeighbors{Candidate: candidate, After: slices.Concat(positions[i:], positions[:i])}
		neighbors.Before = slices.Clone(neighbors.After)
		slices.Reverse(neighbors.Before)
		if held {
			input.Held = append(input.Held, neighbors)
		} else {
			input.Free = append(input.Free, neighbors)
		}
	}
	for id, load := range r.loads() {
		if id != self {
			input.Peers = append(input.Peers, placement.Peer{ID: id, Weight: r.weights[id], Load: load})
		}
	}
	return input
}

func TestLoadEqualsHeldRingFraction(t *testing.T) {
	for _, copies := range []int{1, 3} {
		for _, vnodes := range []int{1, 4} {
			r := newRing(t, placement.Config{Copies: copies, VNodes: vnodes, MaxLoad: 1.05}, 0)
			for range 12 {
				r.joinSequentially(1)
				for id, expected := range r.loads() {
					if got := r.config.Load(id, r.fullNeighborhood(id).Held); math.Abs(got-expected) > 1e-9 {
						t.Fatalf("%+v, %d peers: load %v, expected %v", r.config, len(r.weights), got, expected)
					}
				}
			}
		}
	}
}

func TestLocalNeighborhoodMatchesGlobalKnowledge(t *testing.T) {
	r := newRing(t, defaults, 0)
	r.joinSequentially(20)
	joiner := r.newPeer(1)
	chosen := defaults.Choose(r.fullNeighborhood(joiner.ID))
	r.Join(joiner)
	var held []int
	for _, neighbors := range r.fullNeighborhood(joiner.ID).Held {
		held = append(held, neighbors.Candidate)
	}
	if !slices.Equal(held, chosen) {
		t.Errorf("the joiner took %v, but with full knowledge %v", held, chosen)
	}
}

func TestChooseToleratesIncompleteNeighborhood(t *testing.T) {
	r := newRing(t, defaults, 0)
	r.joinSequentially(20)
	first := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	for name, c := range map[string]struct {
		truncate func(*placement.Neighborhood)
		chooses  bool
	}{
		"half the candidates": {func(s *placement.Neighborhood) { s.Free = s.Free[:128] }, true},
		"few candidates":      {func(s *placement.Neighborhood) { s.Free = s.Free[:5] }, false},
		"no ring ID":          {func(s *placement.Neighborhood) { s.Free = s.Free[1:] }, false},
		"no loads":            {func(s *placement.Neighborhood) { s.Peers = nil }, false},
	} {
		input := r.fullNeighborhood("joiner")
		c.truncate(&input)
		got := defaults.Choose(input)
		if len(slices.Compact(got)) != len(first) || got[0] != 0 || slices.Equal(got, first) == c.chooses {
			t.Errorf("%s: chose %v", name, got)
		}
	}
}

func TestBalanceRequiresNeighborsOfAllPositions(t *testing.T) {
	r := newRing(t, defaults, 0)
	scenarios["concurrent joins"](r, 10)
	input := r.fullNeighborhood(r.pickPeers(1)[0])
	if _, ok := defaults.Balance(input); !ok {
		t.Fatal("Balance returned no step for a complete neighborhood of an uneven ring")
	}
	input.Held[3].Before = input.Held[3].Before[:1]
	if step, ok := defaults.Balance(input); ok {
		t.Errorf("took %+v without knowing its own load", step)
	}
}

func TestSharesAreCappedAtOneCopy(t *testing.T) {
	for _, c := range []struct{ weights, expected []float64 }{
		{[]float64{1, 5}, []float64{1, 1}},
		{[]float64{1, 1, 1, 1}, []float64{0.75, 0.75, 0.75, 0.75}},
		{[]float64{100, 10, 1, 3}, []float64{1, 1, 0.25, 0.75}},
	} {
		if got := placement.Shares(c.weights, 3); !slices.Equal(got, c.expected) {
			t.Errorf("weights %v have shares %v, expected %v", c.weights, got, c.expected)
		}
	}
}
