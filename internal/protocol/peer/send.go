package peer

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/rollback"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

func (p *Peer) send(to keyspace.PeerID, message any) {
	if to == p.Loop.Self {
		p.toSelf = append(p.toSelf, message)
		p.loopback.Schedule()
		return
	}
	// Until a reset is durable, the components still run. A proposal would spread views that the rolled-back
	// store helped to decide, which would then outrank the receiver's newer copy.
	if p.barrier.resetting {
		return
	}
	// These messages make the receiver depend on this peer's durable state, so a checkpoint precedes them.
	switch message.(type) {
	case *replica.Append, *replica.Ack:
		p.sendCheckpoint(to)
	case *view.VoteResponse:
		if checkpoint := p.detector.Latest(); checkpoint != nil && p.barrier.isOpenFor(to) {
			p.Health.Send(to, &rollback.ControlCheckpoint{Checkpoint: *checkpoint})
		}
	}
	p.Health.Send(to, message)
}

func (p *Peer) deliverToSelf() {
	// Messages that these handlers send to this peer run later, after the work that is already deferred.
	n := len(p.toSelf)
	for i := range n {
		p.receive(p.Table.Self, p.toSelf[i])
	}
	p.toSelf = slices.Delete(p.toSelf, 0, n)
}

// sendCheckpoint waits for the barrier, as a later checkpoint could overwrite the evidence of a rollback.
func (p *Peer) sendCheckpoint(to keyspace.PeerID) {
	if !p.barrier.isOpenFor(to) {
		return
	}
	if checkpoint := p.detector.TakeUnsentCheckpoint(to); checkpoint != nil {
		p.Health.Send(to, checkpoint)
	}
}

// collectGossip returns the state to piggyback on a ping. A pong carries only the LastSeenCheckpoint.
func (p *Peer) collectGossip(to keyspace.PeerID, pong bool) []any {
	messages := []any{p.detector.LastSeen(to)}
	receiver := view.ReplicaID{Peer: to, Store: p.Health.StoreID(to)}
	if pong || receiver.Store == 0 || !p.barrier.isOpenFor(to) || p.Health.IsSuspected(to) {
		return messages
	}
	if broadcast := p.gossip.TakeBroadcast(); broadcast != nil {
		messages = append(messages, broadcast)
	}
	if update := p.Missing.Gossip(); update != nil {
		messages = append(messages, update)
	}
	messages = append(append(messages, p.gossip.Digest(receiver)), p.Balancer.Gossip(to)...)
	if checkpoint := p.detector.Latest(); checkpoint != nil {
		messages = append(messages, &rollback.ControlCheckpoint{Checkpoint: *checkpoint})
	}
	return messages
}
