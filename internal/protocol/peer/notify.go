package peer

import (
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// ringChanged is published when a predecessor or a successor list has changed.
type ringChanged struct{}

func (c *Client) notify(notification eventloop.Notification) {
	switch n := notification.(type) {
	case view.Learned, health.PeerChanged:
		c.Router.HandleTopologyChange()
	case health.PeerRestarted:
		c.Router.AbandonAttemptsAt(n.Peer)
	}
}

// notify passes a notification to the components that react to it.
func (p *Peer) notify(notification eventloop.Notification) {
	switch n := notification.(type) {
	case view.Changed:
		p.Reconciler.HandleViewChanged(n.Arc)
		p.Missing.ScheduleRefresh()
		p.logTask.ScheduleAfter(logDelay)
	case view.Learned:
		p.Health.ResetBackoff()
		p.gossip.HandleLearned(n)
		p.Locator.ForwardNewViews()
		if len(p.Table.LocalArcs()) == 0 {
			p.Missing.ScheduleRefresh()
			p.logTask.ScheduleAfter(logDelay)
		}
	case health.PeerChanged:
		p.Health.ResetBackoff()
		p.handlePeerChanged(n)
		p.Missing.HandlePeerChanged(n.Peer)
		p.Replica.HandlePeerChanged(n)
		p.Reconciler.HandlePeerChanged(n.Peer)
	case health.PeerRestarted:
		p.Replica.HandlePeerRestarted(n.Peer)
	case replica.Abandoned:
		p.Txns.Recover(n)
	case replica.Progressed:
		p.Reconciler.ScheduleReconcile()
	case ringChanged:
		p.Health.ResetBackoff()
		p.Reconciler.HandleRingChanged()
		p.Balancer.HandleRingChanged()
	}
	p.Client.notify(notification)
}

// Invalidate implements view.Invalidator. It is the only reaction that runs inside another component's update.
func (p *Peer) Invalidate(arc keyspace.Arc, previous *view.View) {
	p.history.RecordViewChange(arc, previous)
	p.Replica.Invalidate(arc)
}
