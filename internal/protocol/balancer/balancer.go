// Package balancer keeps each peer's load near its share, by choosing its positions.
//
// Package placement makes the decisions. This package collects their inputs, using only
// neighbors and lookups, and applies the steps. A step only changes the ring: views and
// keys then follow as they do after a join.
package balancer

import (
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

const (
	// GracePeriod is how long a peer may be down before its load is permanently rebalanced.
	GracePeriod = 30 * time.Second
	// A restarted peer regains its positions within one round of stabilize.
	rejoinDelay = 3 * time.Second
	// A tick must cover a candidate probe, a step and its propagation: baseTickInterval
	// plus tickRoundTrips round trips.
	baseTickInterval = 25 * time.Millisecond
	tickRoundTrips   = 6
)

// Dependencies are the peer components and settings that a Balancer uses.
type Dependencies struct {
	Loop      *eventloop.Loop
	Ring      *chord.Ring
	Health    *health.Monitor
	Log       zerolog.Logger
	Placement placement.Config
	Weight    float64
	// Candidates are the candidate indexes that the peer occupies, empty until Place.
	Candidates []int
	Host       Host
}

// A Host is the rest of the peer, as a Balancer sees it.
type Host interface {
	// SaveCandidates adds the occupied candidate indexes to the next commit.
	SaveCandidates([]int)
	// IsTransferring reports whether key transfers are in progress near the peer, which defers steps.
	IsTransferring() bool
}

// A Balancer chooses the positions of one peer.
type Balancer struct {
	Dependencies
	// Steps counts the positions added or dropped since the peer was placed.
	Steps int64

	neighborState
	probe      *candidateProbe
	lastOwners map[keyspace.Point]keyspace.PeerID // owner of each candidate in the last probe
	pacer      placement.Pacer
	dirty      bool // an input has changed since the last tick
	ticking    bool
	// mayStep is false once a tick has found no overload, or no step to try, until a load changes.
	mayStep        bool
	covering       bool                              // as of the last tick; see collectLoads
	graceDeadlines map[keyspace.PeerID]time.Duration // per down peer, the end of its grace period
}

// New returns a balancer for a ring that has the peer's candidates as its positions.
func New(deps Dependencies) *Balancer {
	b := &Balancer{Dependencies: deps, graceDeadlines: map[keyspace.PeerID]time.Duration{}, lastOwners: map[keyspace.Point]keyspace.PeerID{}}
	b.initNeighborState()
	b.refresh.Schedule()
	return b
}

// IsPlaced reports whether the peer has chosen its positions.
func (b *Balancer) IsPlaced() bool { return len(b.Candidates) > 0 }

// Place chooses the peer's initial positions in the ring of via, or in a new ring if
// via is empty.
func (b *Balancer) Place(via keyspace.PeerID, done func()) {
	choose := func(s placement.Neighborhood) {
		b.Candidates = b.Placement.Choose(s)
		for _, candidate := range b.Candidates {
			b.Ring.Insert(b.Loop.Self.Candidate(candidate))
		}
		b.Host.SaveCandidates(b.Candidates)
		b.HandleRingChanged()
		done()
	}
	if via == "" || b.Placement.Candidates(b.Weight) == 1 {
		choose(placement.Neighborhood{Self: b.Loop.Self, Weight: b.Weight})
		return
	}
	b.startProbe(func(p keyspace.Point, done func(chord.Result)) { b.Ring.LookupThrough(via, p, done) }, choose)
}

// HandlePeerDown starts the grace period of a neighbor that is down and may return.
func (b *Balancer) HandlePeerDown(peer keyspace.PeerID) { b.setGracePeriod(peer, GracePeriod) }

// HandlePeerUp shortens the grace period of a peer that responds again.
func (b *Balancer) HandlePeerUp(peer keyspace.PeerID) {
	if until, inGracePeriod := b.graceDeadlines[peer]; inGracePeriod && until > b.Loop.Now().Mono+rejoinDelay {
		b.setGracePeriod(peer, rejoinDelay)
	}
}

func (b *Balancer) setGracePeriod(peer keyspace.PeerID, d time.Duration) {
	b.graceDeadlines[peer] = b.Loop.Now().Mono + d
	b.refresh.Schedule()
	b.Loop.After(d, func() {
		maps.DeleteFunc(b.graceDeadlines, func(_ keyspace.PeerID, until time.Duration) bool { return until <= b.Loop.Now().Mono })
		b.refresh.Schedule()
	})
}

// IsActive reports whether the peer may be about to add or drop a position. A tick that follows no change
// in a load, as at the end of a grace period, does not count.
func (b *Balancer) IsActive() bool {
	return !b.IsPlaced() || b.probe != nil || b.ticking && (b.mayStep || !b.isLocalLoadCurrent())
}

func (b *Balancer) isLocalLoadCurrent() bool {
	held, known := b.heldNeighbors()
	return known && b.Placement.Load(b.Loop.Self, held) == b.localLoad.Load
}

// IsDeferred reports whether the peer has seen an overload, and waits for a grace period of its own or a neighbor's.
func (b *Balancer) IsDeferred() bool { return b.mayStep && b.covering }

// IsGracePeriodEnding reports whether all the peers that this one covers for have returned.
func (b *Balancer) IsGracePeriodEnding() bool {
	for peer, until := range b.graceDeadlines {
		if until > b.Loop.Now().Mono+rejoinDelay || b.Health.IsSuspected(peer) {
			return false
		}
	}
	return len(b.graceDeadlines) > 0
}

// handleLoadChanged reacts to a new load report of this peer or a neighbor.
func (b *Balancer) handleLoadChanged(previous, current Load) {
	b.mayStep = b.mayStep || previous.Peer != current.Peer
	b.markDirty()
}

func (b *Balancer) markDirty() {
	if b.Placement.VNodes > 1 {
		b.dirty = true
		b.scheduleTick()
	}
}

func (b *Balancer) scheduleTick() {
	if !b.ticking {
		b.ticking = true
		b.Loop.After(baseTickInterval+tickRoundTrips*b.Health.MaxRoundTrip(b.neighbors), b.onTick)
	}
}

func (b *Balancer) onTick() {
	dirty := b.dirty
	b.ticking, b.dirty = false, false
	held, known := b.heldNeighbors()
	peers, covering, received := b.collectLoads(held)
	b.covering = covering
	switch {
	case covering || !b.IsPlaced() || b.Health.State(b.Loop.Self) != health.StateUp:
		b.pacer = placement.Pacer{} // markDirty restarts the ticks when this condition ends
		var pacer placement.Pacer
		b.mayStep = !known || !received || pacer.Tick(b.Placement, b.localLoad.Peer, peers) || pacer.Waiting()
	case dirty || !known || !received || b.probe != nil || b.Host.IsTransferring():
		b.scheduleTick()
	default:
		isDue := b.pacer.Tick(b.Placement, b.localLoad.Peer, peers)
		b.mayStep = isDue || b.pacer.Waiting()
		if isDue {
			b.startProbe(b.Ring.Lookup, b.step)
		} else if b.pacer.Waiting() {
			b.scheduleTick()
		}
	}
}

func (b *Balancer) step(s placement.Neighborhood) {
	held, known := b.heldNeighbors()
	peers, covering, received := b.collectLoads(held)
	if b.dirty || !known || !received || covering {
		b.pacer.Retry() // an input changed during the probe
		b.markDirty()
		return
	}
	s.Held = held
	for _, peer := range peers {
		s.Peers = append(slices.DeleteFunc(s.Peers, func(p placement.Peer) bool { return p.ID == peer.ID }), peer)
	}
	step, ok := b.Placement.Balance(s)
	b.mayStep = ok
	if !ok {
		return
	}
	point := b.Loop.Self.Candidate(step.Candidate)
	b.markDirty()
	if step.Drop {
		b.Ring.Drop(point)
		b.recordStep(slices.DeleteFunc(slices.Clone(b.Candidates), func(c int) bool { return c == step.Candidate }))
		return
	}
	b.probe = new(candidateProbe) // placeholder that blocks other probes until Add completes
	b.Ring.Add(point, func(ok bool) {
		b.probe = nil
		if ok {
			b.recordStep(append(b.Candidates, step.Candidate))
		} else {
			b.pacer.Retry()
		}
	})
}

func (b *Balancer) recordStep(candidates []int) {
	b.Candidates = candidates
	b.Steps++
	b.Host.SaveCandidates(b.Candidates)
	b.Log.Debug().Int("positions", len(candidates)).Msg("applied load-balancing step")
}
