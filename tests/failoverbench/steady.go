//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/workload"
	"github.com/rondo/rondo/node"
)

func measureSteady(ctx context.Context, o options) error {
	return withRing(ctx, runTimeout+2*o.duration, 0, func(ctx context.Context, r *ring) error {
		client, err := r.Dial(ctx, r.Peers...)
		if err != nil {
			return err
		}
		defer client.Close()
		fmt.Printf("Five peers, and 128 clients without a pause, for %v\n", o.duration)
		transports := []workload.Transport{workload.NewNodeTransport(r.survivor), workload.NewNodeTransport(client)}
		return r.runSteadyLoad(ctx, o.duration, workload.Config{Transports: transports, Clients: 128, Keys: 1024})
	})
}

func measureDistant(ctx context.Context, o options) error {
	startedAt := time.Now()
	return withRing(ctx, runTimeout+o.duration, o.roundTrip, func(ctx context.Context, r *ring) error {
		fmt.Printf("Five peers with a round trip of %v settled in %.1fs. 32 clients, for %v\n", o.roundTrip, time.Since(startedAt).Seconds(), o.duration)
		config := workload.Config{Transports: []workload.Transport{workload.NewNodeTransport(r.survivor)}, Clients: 32, Keys: 128, ThinkTime: 10 * time.Millisecond}
		if err := r.runSteadyLoad(ctx, o.duration, config); err != nil {
			return err
		}
		fmt.Println("Then kill -9 of one peer, until the ring has settled")
		return runUnderLoad(ctx, config, func() error {
			return errors.Join(testutil.Sleep(ctx, loadMargin), r.Peers[0].Kill(), r.waitForConvergence(ctx))
		})
	})
}

// runSteadyLoad fails if load alone changes a view.
func (r *ring) runSteadyLoad(ctx context.Context, duration time.Duration, config workload.Config) error {
	before, err := r.sumCounters(ctx)
	if err != nil {
		return err
	}
	loadErr := runUnderLoad(ctx, config, func() error { return testutil.Sleep(ctx, duration) })
	after, err := r.sumCounters(ctx)
	if err != nil {
		return errors.Join(loadErr, err)
	}
	changes := after.ViewChanges - before.ViewChanges
	fmt.Printf("  %d view changes, %d suspicions\n", changes, after.Suspicions-before.Suspicions)
	if changes != 0 {
		return errors.Join(loadErr, fmt.Errorf("%d view changes without a fault, expected 0", changes))
	}
	return loadErr
}

func runUnderLoad(ctx context.Context, config workload.Config, during func() error) error {
	config.Timeout = node.DefaultTimeout
	startedAt, load := time.Now(), workload.Start(config)
	if err := during(); err != nil {
		return err
	}
	elapsed := time.Since(startedAt)
	checkResult, err := load.Finish(ctx)
	total := load.TotalStats()
	fmt.Printf("  %d answered in %.1fs (%.0f a second), longest wait %.3fs, %d errors, %d lost\n",
		total.Completed, elapsed.Seconds(), float64(total.Completed)/elapsed.Seconds(), total.MaxLatency.Seconds(), total.ErrorCount(), checkResult.LostCount)
	return errors.Join(total.FirstError, err)
}
