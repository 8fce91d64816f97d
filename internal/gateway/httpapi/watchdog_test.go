package httpapi

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

func TestWatchdogReportsOnlyAPingThatNeverReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w watchdog
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		answers := make(chan struct{})
		defer close(answers)
		go w.run(ctx, func(context.Context) { <-answers })
		for range 10 {
			time.Sleep((stuckTickCount - 1) * watchdogInterval)
			testutil.AssertEqual(t, "a slow loop is stuck", w.isStuck(), false)
			answers <- struct{}{}
		}
		time.Sleep((stuckTickCount + 2) * watchdogInterval)
		testutil.AssertEqual(t, "a blocked loop is stuck", w.isStuck(), true)
		answers <- struct{}{}
		synctest.Wait()
		testutil.AssertEqual(t, "a recovered loop is stuck", w.isStuck(), false)
	})
}

// A stuckRing blocks as a peer does whose event loop never releases its lock.
type stuckRing struct {
	node.Node
	released chan struct{}
}

func (r stuckRing) Ready(context.Context) error {
	<-r.released
	return nil
}

func TestProbesAnswerWhileTheEventLoopIsStuck(t *testing.T) {
	t.Parallel()
	ring := stuckRing{released: make(chan struct{})}
	defer close(ring.released)
	process, peer := prometheus.NewRegistry(), prometheus.NewRegistry()
	process.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "process_gauge"}))
	peer.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "peer_gauge"}, func() float64 {
		<-ring.released
		return 0
	}))
	s := startServer(t, ring, Config{Metrics: process, PeerMetrics: peer})
	testutil.WaitUntilTrue(t, "a missed tick", func() bool { return s.watchdog.missedTickCount.Load() > 0 })
	s.watchdog.missedTickCount.Add(stuckTickCount)
	s.ExpectStatus(503, "GET /healthz", "")
	s.ExpectStatus(503, "GET /readyz", "")
	testutil.AssertEqual(t, "the process's metrics are served", strings.Contains(s.ExpectStatus(200, "GET /metrics", "").Body, "process_gauge"), true)
}

func TestScrapeStopsWaitingForABlockedScrape(t *testing.T) {
	t.Parallel()
	s := startServer(t, nil, Config{Metrics: prometheus.NewRegistry()})
	s.scrapeSlot <- struct{}{}
	testutil.AssertEqual(t, "status", sendAndHalfClose(t, s.Addr, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"), 503)
	<-s.scrapeSlot
	s.ExpectStatus(200, "GET /metrics", "")
}
