package admin

import (
	"context"
	"slices"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
	"github.com/rondo/rondo/store"
)

// Ready implements node.Admin.
func (s *Service) Ready(context.Context) error {
	ready := false
	running := s.server.ReadState(func(p *peer.Peer) { ready = p.CheckReadiness() })
	if !running {
		return apierror.ErrClosed
	}
	if !ready {
		return apierror.Unavailablef("the peer cannot serve, or has yet to receive its keys; rondo status shows the cause")
	}
	return nil
}

// Status implements node.Admin.
func (s *Service) Status(context.Context) (report.Status, error) {
	status := report.Status{Ring: s.server.RingInfo().Name(), Copies: s.server.RingInfo().Copies, Memory: s.server.Config().Memory}
	var ownReport *convergence.Report
	var faults *diagnosis
	running := s.server.ReadState(func(p *peer.Peer) {
		ownReport = p.Report()
		faults = s.diagnosePeer(p, ownReport)
		status.Ready = p.CanServe()
		status.Fingers = append([]keyspace.Position{}, p.Ring.Fingers()...)
		status.Transfers, status.Troubled, status.Unavailable = listTransfers(p), listTroubledPeers(p, status.Memory), listUnavailableArcs(p)
		status.WritesAwait = append([]keyspace.PeerID{}, p.Replica.Owner.AwaitedForWrites()...)
		status.Counters = report.Counters{ViewChanges: p.Reconciler.Decided, Suspicions: p.Suspicions, KeysCopied: p.Replica.Follower.KeysCopied}
	})
	if !running {
		return status, apierror.ErrClosed
	}
	status.Degraded, status.Missing, status.Advice = faults.degraded, faults.missing, faults.buildAdvice()
	var err error
	status.PeerInfo, err = s.buildPeerInfo(ownReport, s.statusCounter.countKeys)
	for _, pointers := range ownReport.Pointers {
		if pointers.Point == status.ID {
			status.Predecessor, status.Successors = pointers.Predecessor, pointers.Successors
		}
	}
	return status, err
}

// StatusOf implements node.Admin.
func (s *Service) StatusOf(ctx context.Context, id keyspace.PeerID) (report.Status, error) {
	if id == s.server.ID() || !s.server.IsRunning() {
		return s.Status(ctx)
	}
	if !s.server.HasContact(id) {
		if _, err := s.crawlPeers(ctx, false); err != nil { // fills the address book
			return report.Status{}, err
		}
	}
	return statusMethod.call(ctx, s, route{id, s.getPeerStatus(id).Via}, rpc.None{})
}

// buildPeerInfo converts this peer's report, and adds its key counts.
func (s *Service) buildPeerInfo(ownReport *convergence.Report, count func(store.Reader, []keyspace.Arc) (keyCounts, error)) (report.PeerInfo, error) {
	self := ownReport.Replica
	info := report.PeerInfo{Peer: self.Peer, ID: self.Peer.Candidate(0), Addrs: s.server.Addrs(), Weight: s.server.Config().Weight, State: ownReport.State.Describe(s.server.Config().Memory)}
	s.server.ReadState(func(p *peer.Peer) { info.Requests = p.Replica.ReplyCount() + s.server.LeasedReader().ServedCount() })
	for _, pointers := range ownReport.Pointers {
		info.Positions = append(info.Positions, pointers.Point)
	}
	var owned []keyspace.Arc
	for _, arcView := range ownReport.ArcViews {
		if arcView.View.IsHolder(self) {
			info.ShareHeld += arcView.Arc.Share()
		}
		if arcView.View.Owner() == self {
			owned = append(owned, arcView.Arc)
		}
	}
	counts, err := count(s.server.Store(), owned)
	info.KeysHeld, info.BytesHeld, info.KeysOwned, info.DatabaseKeysOwned = counts.held.Keys, counts.held.Bytes, counts.owned.SumDatabases(), counts.owned
	return info, err
}

func listTransfers(p *peer.Peer) []report.Transfer {
	transfers := []report.Transfer{}
	for _, t := range p.Replica.Transfers.List() {
		transfers = append(transfers, report.Transfer{Arc: t.Arc, To: view.PeerIDs(t.View.Learners), Done: max(0, t.Done), KeysCopied: t.Keys, Waiting: t.Waiting})
	}
	return transfers
}

func listTroubledPeers(p *peer.Peer, inMemory bool) []report.TroubledPeer {
	troubled := []report.TroubledPeer{}
	for _, id := range p.Health.Peers() {
		s := p.Health.PeerStatus(id)
		departed := s.State == health.StateSuspected && (s.Reported == health.StateLeaving || s.Reported.IsDeparting() && !s.Neighbor)
		if s.State > health.StateUp && !departed || s.Via != "" && p.Health.StoreID(id) != 0 {
			troubled = append(troubled, report.TroubledPeer{Peer: id, State: s.State.Describe(inMemory), Via: s.Via})
		}
	}
	return troubled
}

func listUnavailableArcs(p *peer.Peer) []report.UnavailableArc {
	arcs := []report.UnavailableArc{}
	for _, arcView := range p.Table.MonitoredArcs() {
		awaited := view.PeerIDs(p.Reconciler.PlanInput(arcView.View).MissingForService())
		slices.Sort(awaited)
		if last := len(arcs) - 1; last >= 0 && arcs[last].Arc.To == arcView.Arc.From && slices.Equal(arcs[last].Awaited, awaited) {
			arcs[last].Arc.To = arcView.Arc.To
		} else if len(awaited) > 0 {
			arcs = append(arcs, report.UnavailableArc{Arc: arcView.Arc, Awaited: awaited})
		}
	}
	return arcs
}
