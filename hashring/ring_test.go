package hashring_test

import (
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rondo/rondo/hashring"
)

func TestWeightsScaleTheKeys(t *testing.T) {
	ring := newRing(t, hashring.Config{VNodes: 4000}, hashring.Server{Name: "one"}, hashring.Server{Name: "two", Weight: 2})
	counts := countKeysPerServer(ring, newKeys(100_000))
	if ratio := float64(counts["two"]) / float64(counts["one"]); math.Abs(ratio-2) > 0.1 {
		t.Errorf("weight 2 has %.3f times the keys of weight 1", ratio)
	}
}

func TestSimilarNamesShareNoPoints(t *testing.T) {
	ring := newRing(t, hashring.Config{}, hashring.Server{Name: "1"}, hashring.Server{Name: "11"}, hashring.Server{Name: "1-1"})
	distinct := slices.CompactFunc(collectPoints(ring.Snapshot()), func(a, b serverPoint) bool { return a.point == b.point })
	if len(distinct) != 3*hashring.DefaultVNodes {
		t.Errorf("three servers have %d distinct points", len(distinct))
	}
}

func TestInvalidConfigIsRejected(t *testing.T) {
	for _, config := range []hashring.Config{{Hash: 99}, {VNodes: -1}, {VNodes: math.MaxInt}} {
		if _, err := hashring.New(config, newServers(1)...); err == nil {
			t.Errorf("%+v is accepted", config)
		}
	}
}

func TestRejectedAddChangesNothing(t *testing.T) {
	ring := newRing(t, hashring.Config{}, newServers(2)...)
	before := ring.Snapshot()
	for expected, bad := range map[string]hashring.Server{
		"no name":        {},
		"named twice":    {Name: "good"},
		"weight -1":      {Name: "bad", Weight: -1},
		"weight NaN":     {Name: "bad", Weight: math.NaN()},
		"weight +Inf":    {Name: "bad", Weight: math.Inf(1)},
		"over the limit": {Name: "bad", Weight: 1e12},
	} {
		if err := ring.Add(hashring.Server{Name: "good"}, bad); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("Add(%+v) = %v, expected an error with %q", bad, err, expected)
		}
		if ring.Snapshot() != before {
			t.Fatalf("Add(%+v) changed the ring", bad)
		}
	}
}

func TestChangesAreAtomicForLookups(t *testing.T) {
	ring := newRing(t, hashring.Config{VNodes: 8}, newServers(3)...)
	var readers, writers sync.WaitGroup
	var done atomic.Bool
	for range 2 {
		readers.Go(func() {
			for !done.Load() {
				// Servers are added and removed in pairs, so the count is always odd.
				if all := ring.AppendN(nil, "key", 9); len(all)%2 == 0 {
					t.Errorf("a lookup saw half a change: %v", all)
					return
				}
			}
		})
	}
	for _, pair := range [][2]string{{"a", "b"}, {"x", "y"}} {
		writers.Go(func() {
			for range 1000 {
				ring.Remove(pair[:]...)
				if err := ring.Add(hashring.Server{Name: pair[0]}, hashring.Server{Name: pair[1]}); err != nil {
					t.Error(err)
				}
				if all := ring.AppendN(nil, "key", 9); !slices.Contains(all, pair[0]) {
					t.Errorf("a concurrent change lost the Add of %v: %v", pair, all)
					return
				}
			}
		})
	}
	writers.Wait()
	done.Store(true)
	readers.Wait()
}
