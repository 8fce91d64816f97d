package peer

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/keyspace"
)

const (
	// A join through a live peer fails only while the ring is changing.
	rejoinDelay = 200 * time.Millisecond
	// How often one live peer is checked for being in the same ring.
	mergeCheckInterval = 2 * time.Second
	// In a quiescent ring, only one in this many periodic rounds runs.
	quiescentRounds = 5
)

// Neighbors lists the peers in this one's views, and next to its positions.
func (p *Peer) Neighbors() []keyspace.PeerID {
	peers := p.Table.ReplicaPeers()
	for pointers := range p.Ring.Pointers() {
		if pointers.Predecessor.Peer != "" {
			peers = append(peers, pointers.Predecessor.Peer)
		}
		peers = append(peers, pointers.Successors[0].Peer)
	}
	return peers
}

// handlePeerChanged updates the log, the ring, the balancer and the inviter.
func (p *Peer) handlePeerChanged(change health.PeerChanged) {
	peer, previous, state := change.Peer, change.Previous, change.State
	if state != previous {
		p.logPeerState(peer, previous, state)
		p.logTask.ScheduleAfter(logDelay)
	}
	switch {
	case peer == p.Loop.Self:
		p.Balancer.HandleRingChanged()
	case state == health.StateSuspected:
		p.handlePeerSuspected(peer, previous)
		p.Ring.Suspect(peer)
		if len(p.barrier.awaited) > 0 || len(p.barrier.queued) > 0 {
			p.tryOpenBarrier()
		}
	case state != health.StateUnknown:
		p.Inviter.HandlePeerUp(peer)
		wasTarget := p.Health.RemoveReconnectTarget(peer)
		if wasTarget || previous == health.StateSuspected && p.Health.StoreID(peer) != 0 {
			p.Balancer.HandlePeerUp(peer)
			p.join(peer)
		}
	}
}

func (p *Peer) handlePeerSuspected(peer keyspace.PeerID, previous health.State) {
	left := p.Health.PeerStatus(peer).Reported == health.StateLeaving
	neighbor := slices.Contains(p.Neighbors(), peer) || p.isSuccessor(peer)
	neverAnswered := previous == health.StateUnknown && slices.Contains(p.known, peer)
	// A peer that has left never returns. Any other may be across a partition.
	if neighbor && !left {
		p.Health.AddReconnectTarget(peer)
	}
	if neighbor && !left || neverAnswered {
		p.Balancer.HandlePeerDown(peer)
	}
	// A peer without a disk leaves whenever it stops, and its replacement has a new ID.
	lost := neighbor && (!left || p.config.Bootstrap.Memory) || neverAnswered || slices.Contains(p.Table.Roster(), peer) && !left
	p.Inviter.HandlePeerDown(peer, lost)
}

// JoinVia joins through a peer of the ring, as soon as that answers.
func (p *Peer) JoinVia(peer keyspace.PeerID) {
	if peer == p.Loop.Self {
		return
	}
	p.Health.Track(peer)
	if p.Health.IsReachable(peer) {
		p.join(peer)
	} else {
		p.Health.AddReconnectTarget(peer)
	}
}

// join merges this peer's ring with that of via, through one peer at a time.
func (p *Peer) join(via keyspace.PeerID) {
	if !slices.Contains(p.joining, via) {
		p.joining = append(p.joining, via)
		if len(p.joining) == 1 {
			p.joinNext()
		}
	}
}

func (p *Peer) joinNext() {
	via := p.joining[0]
	if !p.Balancer.IsPlaced() {
		p.Balancer.Place(via, p.joinNext)
		return
	}
	p.Ring.Join(via, func(ok bool) {
		if !ok {
			p.Loop.After(p.Loop.Jitter(rejoinDelay), func() { p.JoinVia(via) })
		}
		// A peer in a successor list is already in this ring, so it needs no join.
		p.joining = slices.DeleteFunc(p.joining[1:], p.isSuccessor)
		if len(p.joining) > 0 {
			p.joinNext()
		}
	})
}

// checkRingMerge merges split rings that no reconnect target has merged.
func (p *Peer) checkRingMerge() {
	if p.Health.IsQuiescent() && p.Balancer.IsPlaced() && p.Loop.Rand.IntN(quiescentRounds) > 0 {
		return
	}
	candidates := slices.DeleteFunc(p.Health.Peers(), func(peer keyspace.PeerID) bool {
		return p.Health.StoreID(peer) == 0 || p.Health.IsSuspected(peer) || p.isSuccessor(peer)
	})
	switch {
	case len(candidates) > 0 && p.Balancer.IsPlaced():
		p.Ring.Rejoin(candidates[p.Loop.Rand.IntN(len(candidates))])
	case p.Balancer.IsPlaced() || len(p.joining) > 0:
	case !p.Ring.IsAlone():
		p.join(slices.DeleteFunc(p.Neighbors(), func(peer keyspace.PeerID) bool { return peer == p.Loop.Self })[0])
	case p.Replica.Owner.IsServing(keyspace.Arc{}):
		p.Balancer.Place("", func() {}) // it is the only remaining ring member
	}
}

func (p *Peer) isSuccessor(peer keyspace.PeerID) bool {
	for pointers := range p.Ring.Pointers() {
		if slices.ContainsFunc(pointers.Successors, func(s keyspace.Position) bool { return s.Peer == peer }) {
			return true
		}
	}
	return false
}
