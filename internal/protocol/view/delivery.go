package view

import (
	"slices"
	"time"
)

// Deliver sends arcViews to their participants. It calls done with those that were not durable within
// timeout on a holder, on every data replica for which isDown is false, and on a majority of voters.
func (g *Gossip) Deliver(arcViews []ArcView, isDown func(ReplicaID) bool, timeout time.Duration, done func(missed []ArcView)) {
	id := g.loop.NewID()
	var recipients, acked []ReplicaID
	hasAcked := func(m ReplicaID) bool { return slices.Contains(acked, m) }
	isAwaited := func(m ReplicaID) bool { return !hasAcked(m) && !isDown(m) }
	missed := slices.Clone(arcViews)
	finish := func() {
		if g.deliveries[id] != nil {
			delete(g.deliveries, id)
			done(missed)
		}
	}
	g.deliveries[id] = func(from ReplicaID) {
		acked = append(acked, from)
		missed = slices.DeleteFunc(missed, func(p ArcView) bool {
			v := p.View
			return slices.ContainsFunc(v.Holders, hasAcked) && !slices.ContainsFunc(v.DataReplicas(), isAwaited) && Majority(v.Voters, hasAcked)
		})
		if len(missed) == 0 {
			finish()
		}
	}
	for _, arcView := range arcViews {
		recipients = union(recipients, arcView.View.Participants())
	}
	for _, m := range union(recipients, []ReplicaID{g.table.Self}) {
		relevant := slices.DeleteFunc(slices.Clone(arcViews), func(p ArcView) bool { return !p.View.Includes(m) })
		g.loop.Send(m.Peer, &Update{ArcViews: relevant, Compare: true, Delivery: id})
	}
	g.loop.After(timeout, finish)
}

// HandleUpdateAck records that from has stored the views of a Deliver call.
func (g *Gossip) HandleUpdateAck(from ReplicaID, m *UpdateAck) {
	if onAck := g.deliveries[m.Delivery]; onAck != nil {
		onAck(from)
	}
}
