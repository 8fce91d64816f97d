package admin

import (
	"cmp"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/missing"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
)

func (s *Service) newDiagnosis(missingPeers []missing.Peer) *diagnosis {
	d := &diagnosis{
		copies: s.server.RingInfo().Copies, memory: s.server.Config().Memory, describePeers: s.server.DescribePeers,
		missing: []report.MissingPeer{}, relays: []report.Relay{}, running: map[keyspace.PeerID]health.State{},
	}
	d.isReplaced = func(id keyspace.PeerID) bool {
		for other := range d.running {
			if s.server.HaveSameAddresses(id, other) {
				return true
			}
		}
		return false
	}
	for _, p := range missingPeers {
		since := time.UnixMilli(cmp.Or(p.Since, time.Now().UnixMilli())).UTC()
		d.missing = append(d.missing, report.MissingPeer{Peer: p.ID, Addrs: s.server.PeerAddrs(p.ID), Since: since, Cause: cmp.Or(p.Cause, health.CauseNoResponse)})
	}
	slices.SortFunc(d.missing, func(a, b report.MissingPeer) int { return cmp.Compare(a.Peer, b.Peer) })
	return d
}

// diagnoseRing returns the faults of the whole ring.
func (s *Service) diagnoseRing(crawl *crawlResult) *diagnosis {
	ringHealth := convergence.CheckHealth(crawl.reports, s.server.RingInfo().Copies)
	d := s.newDiagnosis(ringHealth.Missing)
	d.Redundancy, d.degraded = ringHealth.Redundancy, ringHealth.Degraded
	for _, r := range crawl.reports {
		d.running[r.Replica.Peer] = r.State
		d.readOnly = d.readOnly || r.ReadOnly
	}
	for _, relay := range convergence.FindSoleRelays(crawl.reports) {
		d.relays = append(d.relays, report.Relay(relay))
	}
	return d
}

// diagnosePeer returns the faults that p knows. It must run within ReadState.
func (s *Service) diagnosePeer(p *peer.Peer, ownReport *convergence.Report) *diagnosis {
	d := s.newDiagnosis(ownReport.Missing)
	d.Redundancy, d.degraded, d.readOnly = p.MeasureRedundancy(), p.IsDegraded(), ownReport.ReadOnly
	d.running[p.Loop.Self] = ownReport.State
	for _, link := range ownReport.Links {
		d.running[link.Peer] = p.Health.State(link.Peer)
	}
	return d
}
