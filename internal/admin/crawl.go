package admin

import (
	"context"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
)

const (
	crawlConcurrency = 16
	reportTimeout    = 3 * time.Second
)

// A crawledPeer is the result of querying one peer.
type crawledPeer struct {
	route
	info   report.PeerInfo
	report *convergence.Report // nil if it did not respond
}

// A crawlResult holds the reports of all peers that are discoverable from this one.
type crawlResult struct {
	peers       []report.PeerInfo
	reports     []*convergence.Report
	unreachable []keyspace.PeerID
	relays      map[keyspace.PeerID]keyspace.PeerID // of the peers that responded through one
}

func (s *Service) crawlPeers(ctx context.Context, withKeyCounts bool) (crawl crawlResult, err error) {
	queue := []keyspace.PeerID{s.server.ID()}
	seen := map[keyspace.PeerID]bool{queue[0]: true}
	referrers := map[keyspace.PeerID]keyspace.PeerID{}
	crawl.relays = map[keyspace.PeerID]keyspace.PeerID{}
	responses := make(chan crawledPeer)
	for inFlight := 0; inFlight > 0 || len(queue) > 0; inFlight-- {
		for len(queue) > 0 && inFlight < crawlConcurrency {
			id, referrer := queue[0], referrers[queue[0]]
			queue = queue[1:]
			inFlight++
			go func() { responses <- s.queryPeer(ctx, id, referrer, withKeyCounts) }()
		}
		response := <-responses
		if response.report == nil {
			crawl.unreachable = append(crawl.unreachable, response.peer)
			continue
		}
		crawl.peers, crawl.reports = append(crawl.peers, response.info), append(crawl.reports, response.report)
		crawl.relays[response.peer] = response.via
		for _, id := range response.report.ReferencedPeers() {
			if !seen[id] {
				seen[id], referrers[id], queue = true, response.peer, append(queue, id)
			}
		}
	}
	if ctx.Err() != nil {
		return crawl, apierror.Unavailablef("querying the peers: %w", context.Cause(ctx))
	}
	if len(crawl.reports) == 0 {
		return crawl, apierror.ErrClosed
	}
	slices.Sort(crawl.unreachable)
	return crawl, nil
}

// queryPeer fetches the report of id over the route that the failure detector uses. If that has no route yet,
// and the direct call fails, it asks through referrer, whose report named id.
func (s *Service) queryPeer(ctx context.Context, id, referrer keyspace.PeerID, withKeyCounts bool) crawledPeer {
	status := s.getPeerStatus(id)
	if status.State == health.StateSuspected {
		return crawledPeer{peer: id}
	}
	crawled := s.fetchReport(ctx, route{id, status.Via}, withKeyCounts)
	if crawled.report == nil && status.State == health.StateUnknown && referrer != "" && referrer != s.server.ID() {
		return s.fetchReport(ctx, route{id, referrer}, withKeyCounts)
	}
	return crawled
}

func (s *Service) fetchReport(ctx context.Context, r route, withKeyCounts bool) crawledPeer {
	crawled := crawledPeer{route: r}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	response, err := reportMethod.call(ctx, s, r, withKeyCounts)
	if err == nil {
		crawled.info = response.Info
		crawled.report, _ = s.server.DecodeMessage(response.Frame).(*convergence.Report)
	}
	return crawled
}

func (s *Service) handleReport(ctx context.Context, withKeyCounts bool) (response reportResponse, err error) {
	var ownReport *convergence.Report
	running := s.server.ReadState(func(p *peer.Peer) { ownReport = p.Report() })
	if !running {
		return response, apierror.ErrClosed
	}
	response.Frame = s.server.EncodeMessage(ownReport)
	if withKeyCounts {
		s.server.AwaitIntents(ctx)
		response.Info, err = s.buildPeerInfo(ownReport, countKeys)
	}
	return response, err
}
