package placement_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/rondo/rondo/internal/protocol/placement"
)

// scenarios are the join and leave sequences that produce a ring of n peers.
var scenarios = map[string]func(r *ring, n int){
	"sequential joins": (*ring).joinSequentially,
	"concurrent joins": func(r *ring, n int) {
		r.joinSequentially(1)
		r.joinConcurrently(n - 1)
	},
	"half concurrent": func(r *ring, n int) {
		r.joinSequentially(n / 2)
		r.joinConcurrently(n - n/2)
	},
	"a fifth leaves": func(r *ring, n int) {
		r.joinSequentially(n + n/4)
		r.runUntilQuiescent()
		r.leave(n / 4)
	},
}

func (r *ring) expectBalanced(bound float64) {
	r.t.Helper()
	r.runUntilQuiescent()
	if maxLoadRatio := r.maxLoadRatio(); maxLoadRatio > bound {
		r.t.Errorf("seed %d: the most loaded of %d peers holds %.4f times its share", r.seed, len(r.weights), maxLoadRatio)
	}
}

func (r *ring) expectBoundedJoinTransfer() {
	r.t.Helper()
	copied := r.measureTransfer(func() { r.joinSequentially(1) })
	for busy := true; busy; {
		copied += r.measureTransfer(func() { busy = r.Tick() })
	}
	if shares := copied * float64(len(r.weights)) / float64(r.config.Copies); shares > 1.25 {
		r.t.Errorf("seed %d: peer %d moved %.2f times its share", r.seed, len(r.weights), shares)
	}
}

func TestLoadAndJoinTransferAreBounded(t *testing.T) {
	for name, scenario := range scenarios {
		for _, n := range []int{4, 5, 6, 8, 12, 20, 50, 100} {
			t.Run(fmt.Sprintf("%s/%d", name, n), func(t *testing.T) {
				for seed := range max(2, 80/n) {
					r := newRing(t, defaults, seed)
					scenario(r, n)
					r.expectBalanced(1.05)
					r.expectBoundedJoinTransfer()
					r.expectBalanced(1.05)
				}
			})
		}
	}
}

func TestLoadIsBoundedWithThousandPeers(t *testing.T) {
	if testing.Short() {
		t.Skip("takes a few seconds")
	}
	r := newRing(t, defaults, 0)
	scenarios["half concurrent"](r, 1000)
	r.expectBalanced(1.10)
	r.expectBoundedJoinTransfer()
	r.leave(200)
	r.expectBalanced(1.10)
}

func TestChooseWithoutBalanceMeetsBound(t *testing.T) {
	r := newRing(t, defaults, 0)
	r.joinSequentially(100)
	if maxLoadRatio := r.maxLoadRatio(); maxLoadRatio > 1.05 {
		t.Errorf("without balancing, the most loaded peer holds %.3f times its share", maxLoadRatio)
	}
}

func TestLoadIsBoundedForEachCopiesAndMaxLoad(t *testing.T) {
	for _, config := range []placement.Config{
		{Copies: 1, VNodes: 16, MaxLoad: 1.05},
		{Copies: 2, VNodes: 8, MaxLoad: 1.2},
		{Copies: 5, VNodes: 16, MaxLoad: 1.02},
	} {
		t.Run(fmt.Sprint(config), func(t *testing.T) {
			r := newRing(t, config, 0)
			scenarios["concurrent joins"](r, 30)
			r.expectBalanced(config.MaxLoad)
		})
	}
}

func TestWeightTwoHoldsTwiceAsMuch(t *testing.T) {
	for seed := range 8 {
		r := newRing(t, defaults, seed)
		r.joinSequentially(1)
		var peers []placement.Peer
		for i := range 29 {
			peers = append(peers, r.newPeer([]float64{1, 1, 2, 1}[i%4]))
		}
		for _, peer := range peers[:seed*4] {
			r.Join(peer)
		}
		r.Join(peers[seed*4:]...)
		r.expectBalanced(1.05)
		for id, ratio := range r.loadRatios() {
			if r.weights[id] == 2 && math.Abs(ratio-1) > 0.05 {
				t.Errorf("seed %d: a peer of weight 2 holds %.3f times its share", seed, ratio)
			}
		}
	}
}

func TestDominantWeightHoldsNearlyWholeRing(t *testing.T) {
	r := newRing(t, defaults, 0)
	r.joinSequentially(4)
	heavy := r.newPeer(10)
	r.Join(heavy)
	r.expectBalanced(1.05)
	if load := r.loads()[heavy.ID]; load < 0.95 {
		t.Errorf("the heavy peer holds %.3f of the ring", load)
	}
}
