package peer

import (
	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/balancer"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/locator"
	"github.com/rondo/rondo/internal/protocol/missing"
	"github.com/rondo/rondo/internal/protocol/reconciler"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/rollback"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// receive passes a message to the failure detector, or else to the client or the peer.
func (c *Core) receive(from view.ReplicaID, message any) {
	monitor := c.client.Health
	if relay, ok := message.(*health.Relay); ok {
		message = monitor.HandleRelay(from.Peer, relay)
		from = view.ReplicaID{Peer: relay.From, Store: relay.Store}
	}
	switch m := message.(type) {
	case nil:
	case *health.Ping:
		monitor.HandlePing(from.Peer, m)
	case *health.Nack:
		monitor.HandleNack(from.Peer, m)
	default:
		if c.peer != nil {
			c.peer.receive(from, message)
		} else {
			c.client.receive(from.Peer, message)
		}
	}
}

func (c *Client) receive(from keyspace.PeerID, message any) {
	switch m := message.(type) {
	case *replica.Reply:
		c.Router.HandleReply(from, m)
	case *view.Update:
		for _, arcView := range m.ArcViews {
			c.Table.Learn(arcView)
		}
	}
}

// receive handles the messages that do not depend on the peer's store, and passes the others through the
// startup barrier.
func (p *Peer) receive(from view.ReplicaID, message any) {
	if from.Store == 0 && !isClientMessage(message) {
		return
	}
	switch m := message.(type) {
	case *rollback.LastSeenCheckpoint:
		p.handleLastSeenCheckpoint(from.Peer, m)
	case chord.Message:
		p.Ring.Handle(from.Peer, m)
	case *balancer.PredecessorLists:
		p.Balancer.HandlePredecessorLists(m)
	case *balancer.Load:
		p.Balancer.HandleLoad(from.Peer, m)
	case *balancer.NeighborhoodRequest:
		p.Balancer.HandleNeighborhoodRequest(from.Peer, m)
	case *balancer.NeighborhoodResponse:
		p.Balancer.HandleNeighborhoodResponse(from.Peer, m)
	default:
		p.admitMessage(from, message)
	}
}

// isClientMessage reports whether a client may send message.
func isClientMessage(message any) bool {
	switch message.(type) {
	case *replica.Request, *replica.Release, *replica.Heartbeat, *replica.ReleaseVotes, *replica.ReleaseReservations,
		*locator.Query, *view.Update:
		return true
	default:
		return false
	}
}

// dispatch passes a message that the startup barrier has admitted to its component.
func (p *Peer) dispatch(from view.ReplicaID, message any) {
	switch m := message.(type) {
	// Requests and replication.
	case *replica.Request:
		p.Replica.HandleRequest(from.Peer, m)
	case *replica.Reply:
		p.Router.HandleReply(from.Peer, m)
	case *replica.Append:
		p.Replica.Follower.HandleAppend(from, m)
	case *replica.Ack:
		p.Replica.Owner.HandleAck(from, m)
	case *replica.ScanResponse:
		p.Replica.Owner.HandleScanResponse(from, m)
	case *replica.Release:
		p.Replica.HandleRelease(m)
	case *replica.Heartbeat:
		p.Replica.HandleHeartbeat(m)
	case *replica.ReleaseVotes:
		p.Replica.HandleReleaseVotes(m)
	case *replica.ReleaseReservations:
		p.Replica.Owner.HandleReleaseReservations(m)
	case *replica.LeaseRequest:
		p.Replica.Grants.HandleLeaseRequest(from, m)
	case *replica.LeaseResponse:
		p.Replica.Leases.HandleLeaseResponse(from, m)
	case *replica.LeaseRevocation:
		p.Replica.HandleLeaseRevocation(from, m)

	// Views.
	case *view.Prepare:
		p.acceptor.HandlePrepare(from, m)
	case *view.Accept:
		p.acceptor.HandleAccept(from, m)
	case *view.VoteResponse:
		p.proposer.HandleVoteResponse(from, m)
	case *view.Update:
		p.gossip.HandleUpdate(from, m)
	case *view.UpdateAck:
		p.gossip.HandleUpdateAck(from, m)
	case *view.Broadcast:
		p.gossip.HandleBroadcast(m)
	case *view.Digest:
		p.gossip.HandleDigest(from, m)
	case *locator.Query:
		p.Locator.HandleQuery(from.Peer, m)

	// Rollback detection, full disks, forget and missing peers.
	case *rollback.Checkpoint:
		p.detector.RecordPeerCheckpoint(from, m)
	case *rollback.ControlCheckpoint:
		p.detector.RecordPeerCheckpoint(from, &m.Checkpoint)
	case *reconciler.UsageRequest:
		p.Reconciler.HandleUsageRequest(from, m)
	case *reconciler.UsageResponse:
		p.Reconciler.HandleUsageResponse(m)
	case *recovery.StateRequest:
		p.participant.HandleStateRequest(from.Peer, m)
	case *recovery.State:
		p.Recovery.HandleState(from.Peer, m)
	case *recovery.InstallRequest:
		p.participant.HandleInstallRequest(from.Peer, m)
	case *recovery.InstallResponse:
		p.Recovery.HandleInstallResponse(m)
	case *recovery.RemovalNotice:
		for _, peer := range m.Peers {
			p.Health.Forget(peer)
			p.Missing.Remove(peer)
		}
	case *missing.Update:
		p.Missing.HandleUpdate(from.Peer, m)
	}
}
