package peer

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/rollback"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const (
	maxQueued   = 4096 // messages; beyond this they are dropped, and their senders retry
	maxVerified = 4096 // peers; evicting one costs a ping
	// A known peer that shares no view may be permanently lost, so startup waits at most this long for it.
	savedContactTimeout = 300 * time.Millisecond
)

// A startupBarrier queues a restarted peer's incoming messages until the rollback check passes: all of
// them until the known peers have answered or failed, and those of any other peer until that one has
// answered.
type startupBarrier struct {
	open      bool
	resetting bool
	rejoinVia []keyspace.PeerID // the peers to join through after the reset
	awaited   []keyspace.PeerID
	verified  map[keyspace.PeerID]bool // nil if the store is new, and so cannot be rolled back
	queued    []queuedMessage
}

type queuedMessage struct {
	from    view.ReplicaID
	message any
}

func (b *startupBarrier) isOpenFor(peer keyspace.PeerID) bool {
	return b.open && (b.verified == nil || b.verified[peer])
}

// RollbackChecked reports whether the peer has found no sign that its store is an older copy.
func (p *Peer) RollbackChecked() bool { return p.barrier.open }

func (p *Peer) initBarrier(known []keyspace.PeerID) {
	if p.detector.HasEarlierRuns() {
		p.barrier.verified = map[keyspace.PeerID]bool{p.Loop.Self: true}
		p.barrier.awaited = known
		replicaPeers := p.Table.ReplicaPeers()
		p.Loop.After(savedContactTimeout, func() {
			p.barrier.awaited = slices.DeleteFunc(p.barrier.awaited, func(peer keyspace.PeerID) bool { return !slices.Contains(replicaPeers, peer) })
			p.tryOpenBarrier()
		})
	}
	p.tryOpenBarrier()
}

// admitMessage dispatches message if the barrier is open for its sender, and otherwise queues or drops it.
func (p *Peer) admitMessage(from view.ReplicaID, message any) {
	switch b := &p.barrier; {
	case b.resetting:
	case b.isOpenFor(from.Peer), b.open && from.Store == 0:
		p.dispatch(from, message)
	case len(b.queued) < maxQueued:
		b.queued = append(b.queued, queuedMessage{from, message})
		if from.Store != 0 {
			p.Health.Probe(from.Peer)
		}
	}
}

func (p *Peer) handleLastSeenCheckpoint(from keyspace.PeerID, lastSeen *rollback.LastSeenCheckpoint) {
	b := &p.barrier
	switch {
	case b.resetting || b.verified == nil:
	case p.detector.IsRolledBack(lastSeen):
		p.config.Log.Warn().Stringer("detected_by", from).Msg("the data directory is an older copy; rejoining the ring as a new member")
		p.history.Detach(p.Table, true)
		p.reset(append(p.Table.ReplicaPeers(), from))
	case !b.verified[from]:
		if len(b.verified) >= maxVerified {
			b.verified = map[keyspace.PeerID]bool{p.Loop.Self: true}
		}
		b.verified[from] = true
		p.tryOpenBarrier()
	}
}

// reset discards the store ID, and has the Core restart the peer.
func (p *Peer) reset(known []keyspace.PeerID) {
	p.barrier.open, p.barrier.resetting, p.barrier.queued = false, true, nil
	p.Membership.Store, p.membershipSaved = 0, false
	p.record.Save()
	p.barrier.rejoinVia = known
	p.Loop.HaltAfterSync()
}

func (p *Peer) tryOpenBarrier() {
	b := &p.barrier
	b.awaited = slices.DeleteFunc(b.awaited, func(peer keyspace.PeerID) bool {
		return b.verified[peer] || p.Health.State(peer) == health.StateSuspected
	})
	if b.resetting || len(b.awaited) > 0 {
		return
	}
	if !b.open {
		b.open = true
		p.Replica.Open()
		p.Reconciler.Open()
	}
	queued := b.queued
	b.queued = nil
	for _, m := range queued {
		if !p.Health.IsSuspected(m.from.Peer) {
			p.admitMessage(m.from, m.message)
		}
	}
}
