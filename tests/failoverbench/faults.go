//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/internal/testutil/workload"
	"github.com/rondo/rondo/node"
)

const (
	// Clients run this long before a fault, and after the ring has recovered.
	loadMargin    = time.Second
	pauseDuration = 3 * time.Second
)

// A scenario is a fault. Every run has new peer IDs, so the affected peers are random.
type scenario struct {
	name    string
	target  time.Duration
	prepare func(context.Context, *ring) error // before the clients start; may be nil
	inject  func(context.Context, *ring) error
}

var scenarios = []scenario{
	{name: "none", target: 100 * time.Millisecond, inject: func(context.Context, *ring) error { return nil }},
	{name: "kill -9 of one peer", target: 500 * time.Millisecond, inject: killConcurrently(1)},
	{name: "kill -9 of two at once", target: 500 * time.Millisecond, inject: killConcurrently(2)},
	{name: "SIGSTOP of one, and reads on waking", target: time.Second, prepare: openGateway, inject: pauseAndProbe},
	{name: "Ctrl-C and restart of each in turn", target: 100 * time.Millisecond, inject: restartEach},
	{name: "three kills, settling between", target: 500 * time.Millisecond, inject: killThree},
}

func killConcurrently(count int) func(context.Context, *ring) error {
	return func(_ context.Context, r *ring) error {
		killed := make(chan error)
		for _, p := range r.Peers[:count] {
			go func() { killed <- p.Kill() }()
		}
		var err error
		for range count {
			err = errors.Join(err, <-killed)
		}
		return err
	}
}

func restartEach(ctx context.Context, r *ring) error {
	return cluster.ForEach(r.Peers, func(p *cluster.Peer) error {
		return errors.Join(p.Stop(ctx), cluster.Start(ctx, p), r.waitForConvergence(ctx))
	})
}

func killThree(ctx context.Context, r *ring) error {
	return cluster.ForEach(r.Peers[:3], func(p *cluster.Peer) error { return errors.Join(p.Kill(), r.waitForConvergence(ctx)) })
}

// A scenarioStats aggregates the runs of a scenario.
type scenarioStats struct {
	maxLatencies                          durations
	completedCount, errorCount, lostCount int
	err                                   error
}

func measureFaults(ctx context.Context, o options) (err error) {
	fmt.Printf("%-35s %s %9s %7s %5s\n", fmt.Sprintf("LONGEST WAIT, %d RUNS", o.runs), durationsHeading, "ANSWERED", "ERRORS", "LOST")
	for _, s := range scenarios {
		if !strings.Contains(s.name, o.nameFilter) {
			continue
		}
		var sum scenarioStats
		for range o.runs {
			if err := withRing(ctx, runTimeout, 0, func(ctx context.Context, r *ring) error { return sum.measure(ctx, r, s) }); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		fmt.Printf("%-35s %s %9d %7d %5d\n", s.name, sum.maxLatencies.formatWithTarget(s.target), sum.completedCount, sum.errorCount, sum.lostCount)
		if sum.err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, sum.err))
		}
	}
	return err
}

func (sum *scenarioStats) measure(ctx context.Context, r *ring, s scenario) error {
	if s.prepare != nil {
		if err := s.prepare(ctx, r); err != nil {
			return err
		}
	}
	// Enough clients to encounter every fault within milliseconds, and too few to queue for the CPU.
	load := workload.Start(workload.Config{
		Transports: []workload.Transport{workload.NewNodeTransport(r.survivor)}, Clients: 16, Keys: 64, ThinkTime: 10 * time.Millisecond, Timeout: node.DefaultTimeout,
	})
	if err := errors.Join(testutil.Sleep(ctx, loadMargin), s.inject(ctx, r), r.waitForConvergence(ctx), testutil.Sleep(ctx, loadMargin)); err != nil {
		return err
	}
	checkResult, err := load.Finish(ctx)
	total := load.TotalStats()
	sum.maxLatencies = append(sum.maxLatencies, total.MaxLatency)
	sum.completedCount += total.Completed
	sum.errorCount += total.ErrorCount()
	sum.lostCount += checkResult.LostCount
	sum.err = errors.Join(sum.err, total.FirstError, err)
	return nil
}
