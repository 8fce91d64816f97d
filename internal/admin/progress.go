package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/missing"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/report"
)

const (
	// progressInterval is how long a poll waits for completion before it reports progress.
	progressInterval = 100 * time.Millisecond
	// While a ring converges, crawls are separated by at least minCrawlDelay and by twice
	// the duration of a crawl, so that polling does not slow convergence.
	minCrawlDelay = 25 * time.Millisecond
)

// Wait implements node.Admin.
func (s *Service) Wait(ctx context.Context, peers int, progress func(report.Progress)) error {
	return pollUntilSettled(ctx, progress, func() (report.Progress, error) { return s.handleProgress(ctx, peers) })
}

// handleProgress reports Settled only after two consecutive crawls, because a crawl is not an atomic snapshot.
func (s *Service) handleProgress(ctx context.Context, peers int) (p report.Progress, err error) {
	for range 2 {
		startTime := time.Now()
		crawl, err := s.crawlPeers(ctx, false)
		if err != nil {
			return report.Progress{}, err
		}
		p = s.computeProgress(&crawl, peers)
		if !p.Settled {
			_ = wake.Sleep(ctx, max(minCrawlDelay, 2*time.Since(startTime))) // the caller checks ctx
			break
		}
	}
	return p, nil
}

// computeProgress checks the crawl for convergence. An expectedPeers of zero accepts any number.
func (s *Service) computeProgress(crawl *crawlResult, expectedPeers int) report.Progress {
	copies := s.server.RingInfo().Copies
	result, faults := convergence.Check(crawl.reports, copies), convergence.CheckHealth(crawl.reports, copies)
	p := report.Progress{Degraded: faults.Degraded, PeerCount: len(crawl.reports), Done: result.Done, Waiting: result.Waiting}
	switch {
	case expectedPeers != 0 && expectedPeers != p.PeerCount:
		p.Waiting = fmt.Sprintf("the ring has %d of %d peers", p.PeerCount, expectedPeers)
		if p.PeerCount < expectedPeers && len(faults.Missing) > 0 {
			p.Waiting += ", without " + s.server.DescribePeers(missing.ListIDs(faults.Missing)...)
		}
	case len(faults.Awaited) > 0:
		p.Waiting = "some keys are unavailable, and wait for " + s.server.DescribePeers(faults.Awaited...)
	}
	p.Settled = p.Waiting == ""
	if p.Settled {
		p.Done = 1
	}
	return p
}

// pollUntilSettled calls poll until it reports Settled, fails, or ctx is done. onProgress may be nil.
func pollUntilSettled(ctx context.Context, onProgress func(report.Progress), poll func() (report.Progress, error)) error {
	var last report.Progress
	for {
		progress, err := poll()
		if ctx.Err() != nil && (err != nil || !progress.Settled) {
			return apierror.Unavailablef("stopped waiting while %s: %w", findWaitReason(last, progress), context.Cause(ctx))
		}
		if err != nil {
			return err
		}
		last = progress
		if onProgress != nil {
			onProgress(progress)
		}
		if progress.Settled {
			return nil
		}
	}
}

func findWaitReason(polls ...report.Progress) string {
	for _, p := range polls {
		if p.Waiting != "" {
			return p.Waiting
		}
	}
	return "the peer had not responded"
}
