package peer

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// Report returns the peer's state for the convergence check.
func (p *Peer) Report() *convergence.Report {
	r := &convergence.Report{
		Replica:           p.Table.Self,
		State:             p.Health.State(p.Loop.Self),
		Pointers:          slices.Collect(p.Ring.Pointers()),
		ArcViews:          p.Table.Local().Select(keyspace.Arc{}, view.Any),
		Serving:           p.barrier.open,
		Balancing:         p.Balancer.IsActive(),
		BalancingDeferred: p.Balancer.IsDeferred(),
		GraceEnding:       p.Balancer.IsGracePeriodEnding(),
		NoOrphanedData:    p.Reconciler.HasNoOrphanedData(),
		MinCopies:         p.minCopies(),
		Missing:           p.Missing.List(),
		Links:             p.listLinks(),
		ReadOnly:          len(p.Replica.Owner.AwaitedForWrites()) > 0,
	}
	for _, arcView := range r.ArcViews {
		if arcView.View.Owner() == r.Replica && !p.Replica.Owner.IsServing(arcView.Arc) {
			r.Serving = false
		}
	}
	for _, t := range p.Replica.Transfers.List() {
		r.Copied += t.Arc.Share() * max(0, t.Done)
	}
	return r
}

func (p *Peer) listLinks() (links []convergence.Link) {
	for _, id := range p.Health.Peers() {
		if p.Health.IsReachable(id) && p.Health.StoreID(id) != 0 {
			links = append(links, convergence.Link{Peer: id, Via: p.Health.PeerStatus(id).Via})
		}
	}
	return links
}

// MeasureRedundancy summarizes the arcs that the peer monitors.
func (p *Peer) MeasureRedundancy() convergence.Redundancy {
	state := func(m view.ReplicaID) health.State { return m.State(p.Health) }
	return convergence.MeasureRedundancy(p.Table.MonitoredArcs(), p.Membership.Copies, state)
}

// IsDegraded reports whether a fault has cost a copy of some arc that the peer monitors.
func (p *Peer) IsDegraded() bool {
	return p.MeasureRedundancy().IsDegraded(len(p.Missing.List())+len(p.listDiskFaults()) > 0)
}

// listDiskFaults returns the peers that are known to be full or slow, which may include this one.
func (p *Peer) listDiskFaults() []keyspace.PeerID {
	return slices.DeleteFunc(append(p.Health.Peers(), p.Loop.Self), func(id keyspace.PeerID) bool { return !p.Health.State(id).IsDiskFault() })
}
