package placement_test

import (
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

// countAttempts ticks the pacer of the first of several equal-weight peers, and counts
// the ticks that return true.
func countAttempts(pacer *placement.Pacer, ticks int, loads ...float64) (n int) {
	var peers []placement.Peer
	for i, load := range loads {
		peers = append(peers, placement.Peer{ID: keyspace.PeerID(rune('a' + i)), Weight: 1, Load: load})
	}
	for range ticks {
		if pacer.Tick(defaults, peers[0], peers[1:]) {
			n++
		}
	}
	return n
}

func TestNoAttemptsWhileBoundHolds(t *testing.T) {
	var pacer placement.Pacer
	if n := countAttempts(&pacer, 100, 0.72, 0.75, 0.75, 0.78); n > 0 || pacer.Waiting() {
		t.Errorf("%d attempts, waiting: %v", n, pacer.Waiting())
	}
}

func TestOneAttemptPerChangeOrRetry(t *testing.T) {
	var pacer placement.Pacer
	expectAttempts := func(when string, n int, loads ...float64) {
		t.Helper()
		if got := countAttempts(&pacer, 100, loads...); got != n {
			t.Errorf("%s: %d attempts, expected %d", when, got, n)
		}
	}
	expectAttempts("overloaded", 1, 0.6, 0.75, 0.75, 0.9)
	expectAttempts("unchanged", 0, 0.6, 0.75, 0.75, 0.9)
	pacer.Retry()
	expectAttempts("retried", 1, 0.6, 0.75, 0.75, 0.9)
	expectAttempts("just under the bound", 1, 0.72, 0.75, 0.75, 0.78)
	expectAttempts("well under the bound", 0, 0.74, 0.75, 0.75, 0.76)
}

func TestRingRebalancesAfterLeave(t *testing.T) {
	r := newRing(t, defaults, 0)
	r.joinSequentially(20)
	r.runUntilQuiescent()
	r.leave(2)
	before := r.Positions()
	r.runUntilQuiescent()
	if slices.Equal(r.Positions(), before) {
		t.Error("positions never changed")
	}
}
