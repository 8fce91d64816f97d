package placement_test

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/internal/protocol/placement/ideal"
	"github.com/rondo/rondo/keyspace"
)

var defaults = placement.Config{Copies: 3, VNodes: 16, MaxLoad: placement.DefaultMaxLoad}

// A ring is an ideal ring that is measured from outside, arc by arc, without the
// arithmetic under test.
type ring struct {
	*ideal.Ring
	t       *testing.T
	config  placement.Config
	seed    int
	random  *rand.Rand
	weights map[keyspace.PeerID]float64
}

func newRing(t *testing.T, config placement.Config, seed int) *ring {
	return &ring{ideal.New(config), t, config, seed, rand.New(rand.NewPCG(uint64(seed), 0)), map[keyspace.PeerID]float64{}}
}

func (r *ring) newPeer(weight float64) placement.Peer {
	id := keyspace.PeerID(fmt.Sprintf("%016x", r.random.Uint64()))
	r.weights[id] = weight
	return placement.Peer{ID: id, Weight: weight}
}

func (r *ring) joinSequentially(n int) {
	for range n {
		r.Join(r.newPeer(1))
	}
}

func (r *ring) joinConcurrently(n int) {
	peers := make([]placement.Peer, n)
	for i := range peers {
		peers[i] = r.newPeer(1)
	}
	r.Join(peers...)
}

// pickPeers returns n peers at random.
func (r *ring) pickPeers(n int) []keyspace.PeerID {
	ids := slices.Sorted(maps.Keys(r.weights))
	r.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids[:n]
}

func (r *ring) leave(n int) {
	for _, id := range r.pickPeers(n) {
		r.Leave(id)
		delete(r.weights, id)
	}
}

// runUntilQuiescent ticks until no peer has a step scheduled.
func (r *ring) runUntilQuiescent() {
	r.t.Helper()
	for ticks := 0; r.Tick(); ticks++ {
		if ticks > 5000 {
			r.t.Fatal("the ring is not quiescent after 5000 ticks")
		}
	}
}

func searchPosition(positions []keyspace.Position, p keyspace.Point) (i int, found bool) {
	return slices.BinarySearchFunc(positions, p, func(at keyspace.Position, p keyspace.Point) int { return at.Point.Compare(p) })
}

// findHolders returns the peers that hold p, by the definition.
func (r *ring) findHolders(positions []keyspace.Position, p keyspace.Point) (ids []keyspace.PeerID) {
	first, _ := searchPosition(positions, p)
	for i := 0; i < len(positions) && len(ids) < r.config.Copies; i++ {
		if id := positions[(first+i)%len(positions)].Peer; !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// iterateArcs yields the arcs between neighboring positions.
func iterateArcs(positions []keyspace.Position) iter.Seq[keyspace.Arc] {
	return func(yield func(keyspace.Arc) bool) {
		from := positions[len(positions)-1].Point
		for i, position := range positions {
			if (i == 0 || position.Point != from) && !yield(keyspace.Arc{From: from, To: position.Point}) {
				return
			}
			from = position.Point
		}
	}
}

func (r *ring) loads() map[keyspace.PeerID]float64 {
	loads, positions := map[keyspace.PeerID]float64{}, r.Positions()
	for arc := range iterateArcs(positions) {
		for _, id := range r.findHolders(positions, arc.To) {
			loads[id] += arc.Share()
		}
	}
	return loads
}

// loadRatios returns each peer's load divided by its share.
func (r *ring) loadRatios() map[keyspace.PeerID]float64 {
	ids := slices.Sorted(maps.Keys(r.weights))
	weights := make([]float64, len(ids))
	for i, id := range ids {
		weights[i] = r.weights[id]
	}
	loads := r.loads()
	for i, share := range placement.Shares(weights, float64(r.config.Copies)) {
		loads[ids[i]] /= share
	}
	return loads
}

func (r *ring) maxLoadRatio() float64 { return slices.Max(slices.Collect(maps.Values(r.loadRatios()))) }

// measureTransfer runs change, and returns the ring fraction that peers newly hold, summed.
func (r *ring) measureTransfer(change func()) (total float64) {
	before := r.Positions()
	change()
	after := r.Positions()
	if slices.Equal(before, after) {
		return 0
	}
	both := slices.Concat(before, after)
	slices.SortFunc(both, func(a, b keyspace.Position) int { return a.Point.Compare(b.Point) })
	for arc := range iterateArcs(both) {
		previousHolders := r.findHolders(before, arc.To)
		for _, id := range r.findHolders(after, arc.To) {
			if !slices.Contains(previousHolders, id) {
				total += arc.Share()
			}
		}
	}
	return total
}

func (r *ring) positionCounts() map[keyspace.PeerID]int {
	counts := map[keyspace.PeerID]int{}
	for _, position := range r.Positions() {
		counts[position.Peer]++
	}
	return counts
}
