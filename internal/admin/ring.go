package admin

import (
	"context"
	"slices"

	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
)

// Ring implements node.Admin.
func (s *Service) Ring(ctx context.Context) (report.Ring, error) {
	crawl, err := s.crawlPeers(ctx, true)
	if err != nil {
		return report.Ring{}, err
	}
	ring := report.Ring{Unreachable: append([]keyspace.PeerID{}, crawl.unreachable...), Progress: s.computeProgress(&crawl, 0)}
	ring.Peers, ring.Copies, ring.Arcs = crawl.peers, s.server.RingInfo().Copies, crawl.buildRingArcs()
	faults := s.diagnoseRing(&crawl)
	ring.Missing, ring.Relays, ring.Advice = faults.missing, faults.relays, faults.buildAdvice()
	keys, exact := s.countRingKeys(ctx, &crawl, ring.Settled)
	ring.Keys, ring.DatabaseKeys, ring.KeysExact = keys.SumDatabases(), keys, exact && faults.Unavailable == 0
	slices.SortFunc(ring.Peers, func(a, b report.PeerInfo) int { return a.ID.Compare(b.ID) })
	return ring, nil
}

func (crawl *crawlResult) buildRingArcs() (arcs []report.RingArc) {
	state := convergence.States(crawl.reports)
	for arc, v := range convergence.LatestViews(crawl.reports).All() {
		if v == nil {
			v = new(view.View)
		}
		blockers := view.PlanInput{View: v, State: state}.MissingForService()
		arcs = append(arcs, report.RingArc{Arc: arc, Epoch: v.Epoch, Holders: view.PeerIDs(v.Holders), Learners: view.PeerIDs(v.Learners), Awaited: view.PeerIDs(blockers)})
	}
	return arcs
}
