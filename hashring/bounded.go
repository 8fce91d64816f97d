package hashring

import (
	"fmt"
	"math"
	"sync"
)

// Bounded is consistent hashing with bounded loads, after Mirrokni, Thorup and
// Zadimoghaddam. With m keys on n servers of equal weight, a server accepts a key
// only while it has fewer than ⌈(1+ε)·m/n⌉; otherwise the key overflows to the next
// server clockwise. Weights scale the capacities.
//
// A key is anything that is acquired and later released, such as a request or a
// connection. Keys are not reassigned when m falls or the ring changes.
// Bounded is safe for concurrent use; a mutex guards the counts.
type Bounded struct {
	ring    *Ring
	epsilon float64

	mu       sync.Mutex
	loads    map[string]int // no zeros, so that removed servers are forgotten
	total    int
	expected int
}

// NewBounded returns a Bounded that follows the ring as it changes. A smaller
// epsilon gives more even loads, and sends more keys past their owner.
func NewBounded(ring *Ring, epsilon float64) (*Bounded, error) {
	if epsilon < 0 || math.IsNaN(epsilon) {
		return nil, fmt.Errorf("epsilon must be 0 or greater, got %v", epsilon)
	}
	return &Bounded{ring: ring, epsilon: epsilon, loads: map[string]int{}}, nil
}

// Expect sizes the capacities for at least m keys, even while there are fewer. When
// the key count is known in advance, this avoids needless overflow of the first keys.
func (b *Bounded) Expect(m int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected = m
}

// Acquire counts a key against the first server clockwise that is below capacity, and
// returns that server, or false if there are no servers.
func (b *Bounded) Acquire(key string) (server string, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ring := b.ring.Snapshot()
	perWeight := (1 + b.epsilon) * float64(max(b.total+1, b.expected)) / ring.placedWeight
	for server := range ring.clockwise(key) {
		// An integer is below ⌈x⌉ exactly when it is below x.
		if float64(b.loads[server.Name]) < perWeight*server.Weight*(1-roundingTolerance) {
			b.loads[server.Name]++
			b.total++
			return server.Name, true
		}
	}
	return "", false
}

// Release undoes one Acquire that returned this server, even if the server has
// since been removed. It does nothing if the server has no keys.
func (b *Bounded) Release(server string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loads[server] == 0 {
		return
	}
	b.total--
	b.loads[server]--
	if b.loads[server] == 0 {
		delete(b.loads, server)
	}
}

// Load returns the number of keys that a server has.
func (b *Bounded) Load(server string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.loads[server]
}
