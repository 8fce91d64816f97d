package hashring_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/testutil"
)

func newBounded(t *testing.T, ring *hashring.Ring, epsilon float64) *hashring.Bounded {
	t.Helper()
	bounded, err := hashring.NewBounded(ring, epsilon)
	testutil.RequireNoError(t, err)
	return bounded
}

func TestAcquirePicksFirstServerClockwiseBelowCapacity(t *testing.T) {
	const n = 11
	ring := newRing(t, hashring.Config{VNodes: 3}, newServers(n)...)
	for _, percent := range []int{0, 10, 25} {
		random := rand.New(rand.NewPCG(uint64(percent), 0))
		bounded, loads := newBounded(t, ring, float64(percent)/100), map[string]int{}
		var acquired []string
		for range 3000 {
			if len(acquired) > 0 && random.IntN(4) == 0 {
				i := random.IntN(len(acquired))
				bounded.Release(acquired[i])
				loads[acquired[i]]--
				acquired = slices.Delete(acquired, i, i+1)
				continue
			}
			// ⌈(1+ε)·m/n⌉ in integer arithmetic.
			capacity := ((100+percent)*(len(acquired)+1) + 100*n - 1) / (100 * n)
			key := strconv.Itoa(random.IntN(30))
			order := ring.AppendN(nil, key, n)
			expected := order[slices.IndexFunc(order, func(server string) bool { return loads[server] < capacity })]
			if got, _ := bounded.Acquire(key); got != expected {
				t.Fatalf("ε = %d%%: got %s, expected %s of %v, with capacity %d and loads %v", percent, got, expected, order, capacity, loads)
			}
			loads[expected]++
			acquired = append(acquired, expected)
		}
	}
}

func TestCapacitiesFollowWeightsUnderConcurrentUse(t *testing.T) {
	ring := newRing(t, hashring.Config{}, hashring.Server{Name: "one"}, hashring.Server{Name: "three", Weight: 3})
	bounded := newBounded(t, ring, 0)
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for range 1000 {
				bounded.Acquire("hot")
			}
		})
	}
	clients.Wait()
	if one, three := bounded.Load("one"), bounded.Load("three"); one != 1000 || three != 3000 {
		t.Errorf("the loads are %d and %d", one, three)
	}
}

func TestAServerWithoutPointsAddsNoCapacity(t *testing.T) {
	bounded := newBounded(t, newKetama(t, hashring.Server{Name: "big", Weight: 100}, hashring.Server{Name: "tiny"}), 0)
	for _, key := range newKeys(1000) {
		if server, _ := bounded.Acquire(key); server != "big" {
			t.Fatalf("key %s went to %q", key, server)
		}
	}
}

func TestExpectRaisesCapacityInAdvance(t *testing.T) {
	ring := newRing(t, hashring.Config{}, newServers(4)...)
	bounded := newBounded(t, ring, 0.25)
	bounded.Expect(80)
	for range 80 {
		bounded.Acquire("hot")
	}
	for i, server := range ring.AppendN(nil, "hot", 4) {
		if got, expected := bounded.Load(server), []int{25, 25, 25, 5}[i]; got != expected {
			t.Errorf("server %d clockwise has %d keys, expected %d", i, got, expected)
		}
	}
}

func TestBoundedFollowsTheRing(t *testing.T) {
	ring := newRing(t, hashring.Config{}, newServers(1)...)
	bounded := newBounded(t, ring, 0)
	server, _ := bounded.Acquire("key")
	ring.Remove(server)
	if got, ok := bounded.Acquire("key"); ok {
		t.Errorf("an empty ring gave %q", got)
	}
	for _, expected := range []int{1, 0, 0} {
		if got := bounded.Load(server); got != expected {
			t.Errorf("the removed server has %d keys, expected %d", got, expected)
		}
		bounded.Release(server)
	}
}

func TestInvalidEpsilonIsRejected(t *testing.T) {
	for _, epsilon := range []float64{-0.1, math.NaN()} {
		if _, err := hashring.NewBounded(newRing(t, hashring.Config{}), epsilon); err == nil {
			t.Errorf("ε = %v is accepted", epsilon)
		}
	}
}
