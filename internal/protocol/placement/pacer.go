package placement

import (
	"cmp"
	"math"

	"github.com/rondo/rondo/keyspace"
)

// A Pacer tells a peer when to probe its candidates and call [Config.Balance].
//
// It is idle until a known peer is overloaded, and becomes idle again when every such
// peer is well under the bound.
//
// If all neighbors of an overloaded peer stepped at once, they would overshoot. So
// each computes its rank in a queue, waits that many ticks, and restarts when any
// load changes, which means that another peer has stepped. A peer gets one attempt
// per change, so balancing terminates even if the bound cannot be met.
//
// The zero Pacer is ready for use.
type Pacer struct {
	over            map[keyspace.PeerID]bool // overloaded, and not yet well under the bound
	loadFingerprint uint64                   // a fingerprint of the peers at the last tick
	ticksLeft       int                      // ticks until the next attempt, or 0 if none is scheduled
}

// Tick reports whether the peer should attempt a step now. neighbors are the distinct
// other peers around its positions, in any order. A tick should be long enough for a
// probe, a step, and the propagation of the new loads.
func (p *Pacer) Tick(c Config, self Peer, neighbors []Peer) bool {
	if !c.isBalancingEnabled() {
		return false
	}
	loadFingerprint := fingerprint(self)
	for _, peer := range neighbors {
		loadFingerprint += fingerprint(peer)
	}
	if loadFingerprint != p.loadFingerprint {
		peers := append([]Peer{self}, neighbors...)
		p.loadFingerprint, p.ticksLeft = loadFingerprint, 0
		p.updateOverloaded(c, peers)
		if len(p.over) > 0 {
			p.ticksLeft = c.delayTicks(peers)
		}
	}
	if p.ticksLeft == 0 {
		return false
	}
	p.ticksLeft--
	return p.ticksLeft == 0
}

// Retry schedules another attempt after a failed probe or step.
func (p *Pacer) Retry() { p.loadFingerprint = 0 }

// Waiting reports whether an attempt is scheduled, even if no load changes.
func (p *Pacer) Waiting() bool { return p.ticksLeft > 0 }

func (p *Pacer) updateOverloaded(c Config, peers []Peer) {
	over := map[keyspace.PeerID]bool{}
	starts, continues := c.findOverloaded(peers, startMargin), c.findOverloaded(peers, stopMargin)
	for i, peer := range peers {
		if starts[i] || continues[i] && p.over[peer.ID] {
			over[peer.ID] = true
		}
	}
	p.over = over
}

// fingerprint is not linear in the load, so that a transfer changes the sum.
func fingerprint(peer Peer) uint64 {
	bits := math.Float64bits(peer.loadPerWeight())
	return bits * bits
}

// overloadedPerConcurrentStep lets more peers step in one tick the more are overloaded, as
// they are then unlikely to move load between the same peers.
const overloadedPerConcurrentStep = 8

// delayTicks returns the tick on which the peer may step, from 1. It interleaves two
// queues: overloaded peers, which can drop a position, by descending load per weight,
// and the rest, which can add one, by ascending load per weight.
func (c Config) delayTicks(peers []Peer) int {
	self, over := peers[selfIndex], c.findOverloaded(peers, stopMargin)
	overloaded, ahead := 0, 0
	for i, peer := range peers {
		order := cmp.Or(cmp.Compare(peer.loadPerWeight(), self.loadPerWeight()), cmp.Compare(peer.ID, self.ID))
		if over[i] {
			overloaded++
		}
		if over[i] == over[selfIndex] && (over[selfIndex] && order > 0 || !over[selfIndex] && order < 0) {
			ahead++
		}
	}
	rank := 2 * ahead
	if over[selfIndex] {
		rank++
	}
	return 1 + rank/(1+overloaded/overloadedPerConcurrentStep)
}
