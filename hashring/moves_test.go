package hashring_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/testutil"
)

func TestMovesHoldExactlyTheKeysThatMove(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		config := hashring.Config{VNodes: 1 + random.IntN(5)}
		randomSnapshot := func() *hashring.Snapshot {
			members := slices.DeleteFunc(newServers(4), func(hashring.Server) bool { return random.IntN(2) == 0 })
			return newRing(t, config, members...).Snapshot()
		}
		before, after := randomSnapshot(), randomSnapshot()
		moves := hashring.Moves(before, after)

		// These labels hash exactly to the arc endpoints.
		for _, key := range append(newKeys(100), "s0-0", "s1-0", "s2-0", "s3-0") {
			from, _ := before.Lookup(key)
			to, _ := after.Lookup(key)
			found := slices.DeleteFunc(slices.Clone(moves), func(m hashring.Move) bool { return !m.Arc.Contains(before.PointOf(key)) })
			if from == to && len(found) > 0 || from != to && (len(found) != 1 || found[0].From != from || found[0].To != to) {
				t.Fatalf("seed %d: key %q goes from %q to %q, but is in %v", seed, key, from, to, found)
			}
		}
		for i, m := range moves {
			if next := moves[(i+1)%len(moves)]; len(moves) > 1 && m.Arc.To == next.Arc.From && m.From == next.From && m.To == next.To {
				t.Fatalf("seed %d: %v and %v are not joined", seed, m, next)
			}
		}
	}
}

func TestANewServerTakesItsShareAndNothingElseMoves(t *testing.T) {
	ring := newRing(t, hashring.Config{}, newServers(100)...)
	before := ring.Snapshot()
	testutil.RequireNoError(t, ring.Add(hashring.Server{Name: "new"}))
	share := 0.0
	for _, move := range hashring.Moves(before, ring.Snapshot()) {
		share += move.Arc.Share()
		if move.To != "new" {
			t.Errorf("%v does not concern the new server", move)
		}
	}
	if share < 0.75/101 || share > 1.25/101 {
		t.Errorf("%.4f of the ring moved, expected about 1/101", share)
	}
}
