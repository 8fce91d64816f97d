package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/node"
)

// stallTimeout is many times the duration of failure detection and a view change, so a
// ring that makes no progress for this long needs operator action.
const stallTimeout = time.Minute

var errStalled = errors.New("no progress for a minute")

// A progressTask is a long-running ring operation that reports its progress.
type progressTask func(ctx context.Context, progress func(node.Progress)) error

// runProgressTask runs task and shows its progress, until --timeout or, if that is unset, until it stalls.
func runProgressTask(ctx context.Context, c *cli.Command, title string, task progressTask) error {
	ctx, cancel := withCommandTimeout(ctx, c)
	defer cancel()
	if !c.IsSet("timeout") {
		task = cancelOnStall(task)
	}
	reporter := newProgressReporter(title)
	defer reporter.stop()
	return task(ctx, func(progress node.Progress) { reporter.update(progress.Done, progress.Waiting) })
}

// cancelOnStall cancels task once its progress has not changed for stallTimeout.
func cancelOnStall(task progressTask) progressTask {
	return func(ctx context.Context, report func(node.Progress)) error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		stall := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
		defer stall.Stop()

		var last node.Progress
		err := task(ctx, func(progress node.Progress) {
			if progress != last {
				last = progress
				stall.Reset(stallTimeout)
			}
			report(progress)
		})
		if err != nil && errors.Is(context.Cause(ctx), errStalled) {
			return fmt.Errorf("%w; see rondo status, or set --timeout: %w", errStalled, err)
		}
		return err
	}
}
