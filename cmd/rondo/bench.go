package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/cli/loadgen"
	"github.com/rondo/rondo/node"
)

const (
	// Each client has histograms of 33 KiB.
	maxBenchClients = 10_000
	// Beyond this, nearly every request is for one key.
	maxZipf = 10
	// benchProgressInterval is the interval between progress updates.
	benchProgressInterval = 200 * time.Millisecond
)

func newBenchCommand() *cli.Command {
	return &cli.Command{
		Name:  "bench",
		Usage: "put the ring under load, and show throughput and latency",
		Description: "Stores keys under a fresh prefix, reads and writes them, and deletes them.\n" +
			"Ctrl-C ends the load early, and still deletes them.",
		Flags: newClientFlags(perRequestTimeout,
			&cli.IntFlag{Name: "clients", Value: 50, Usage: "keep `N` requests under way"},
			&cli.DurationFlag{
				Name: "duration", Value: 10 * time.Second, Action: requirePositive[time.Duration]("duration"),
				Usage: "measure for `DURATION`",
			},
			&cli.StringFlag{Name: "value-size", Value: "100", Usage: "write values of `SIZE`, such as 100 or 4KiB"},
			&cli.IntFlag{Name: "keys", Value: 10_000, Action: requirePositive[int]("keys"), Usage: "use `N` keys"},
			&cli.Float64Flag{Name: "reads", Value: 0.9, Usage: "make this `SHARE` of the requests gets, from 0 to 1"},
			&cli.Float64Flag{
				Name: "zipf", DefaultText: "all keys alike",
				Usage: "pick keys by Zipf's law with `EXPONENT`, such as 0.99",
			},
		),
		Action: runBench,
	}
}

func parseBenchFlags(c *cli.Command) (plan loadgen.Plan, workload loadgen.Workload, err error) {
	size, sizeErr := humanize.ParseBytes(c.String("value-size"))
	plan = loadgen.Plan{Clients: c.Int("clients"), Duration: c.Duration("duration"), Timeout: c.Duration("timeout")}
	workload = loadgen.Workload{
		Prefix: fmt.Sprintf("rondo-bench/%012x/", rand.Uint64()>>16),
		Keys:   c.Int("keys"), ValueSize: int(size), Reads: c.Float64("reads"), Zipf: c.Float64("zipf"),
	}
	switch {
	case plan.Clients < 1 || plan.Clients > maxBenchClients:
		err = usageErrorf("--clients must be from 1 to %d, not %d", maxBenchClients, plan.Clients)
	case sizeErr != nil || size > node.MaxValueSize:
		err = usageErrorf("--value-size takes a size from 0 to 16MiB, not %q", c.String("value-size"))
	case !(workload.Reads >= 0 && workload.Reads <= 1):
		err = usageErrorf("--reads must be from 0 to 1, not %v", workload.Reads)
	case !(workload.Zipf >= 0 && workload.Zipf <= maxZipf):
		err = usageErrorf("--zipf must be from 0 to %d, not %v", maxZipf, workload.Zipf)
	}
	return plan, workload, err
}

func runBench(ctx context.Context, c *cli.Command) error {
	plan, workload, err := parseBenchFlags(c)
	if err != nil {
		return err
	}
	client, err := dialRing(ctx, c)
	if err != nil {
		return err
	}
	defer closeClient(client)

	ring := loadgen.Ring{Node: client, Timeout: plan.Timeout}
	signalCtx, reporter := cancelOnSignal(ctx), newProgressReporter("bench")
	reporter.update(0, "storing "+formatCount(workload.Keys, "key"))
	var result *loadgen.Result
	stored := workload
	stored.Keys, err = ring.Fill(signalCtx, workload)
	if err == nil {
		result = runLoadWithProgress(signalCtx, reporter, plan, workload, ring)
	} else if signalCtx.Err() != nil {
		err = errors.New("interrupted before the load began")
	}
	reporter.update(0, "deleting "+formatCount(stored.Keys, "key"))
	cleanupErr := ring.Clear(ctx, stored)
	reporter.stop()

	if result != nil {
		err = printResult(c, newBenchJSON(plan, workload, result), func(r *report) { describeBench(r, plan, workload, result) })
		if result.Errors > 0 {
			// Not wrapped: a missing key must not cause the exit code for "not found".
			err = errors.Join(err, fmt.Errorf("%s failed, such as: %s", formatCount(result.Errors, "request"), result.FirstError.Error()))
		}
	}
	if cleanupErr != nil {
		err = errors.Join(err, fmt.Errorf("%w: keys may remain under %s: %w", node.ErrOutcomeUnknown, workload.Prefix, cleanupErr))
	}
	return err
}

func runLoadWithProgress(ctx context.Context, reporter progressReporter, plan loadgen.Plan, workload loadgen.Workload, ring loadgen.Ring) *loadgen.Result {
	done, start := make(chan *loadgen.Result), time.Now()
	go func() { done <- workload.Run(ctx, plan, ring) }()
	for ticks := time.Tick(benchProgressInterval); ; {
		select {
		case result := <-done:
			return result
		case <-ticks:
			reporter.update(min(1, float64(time.Since(start))/float64(plan.Duration)), "measuring")
		}
	}
}
