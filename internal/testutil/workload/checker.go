package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/rondo/rondo/internal/history"
)

// checkTimeout is for one key, which usually takes milliseconds.
const checkTimeout = time.Minute

// checkLoop checks keys as they become due.
func (w *Workload) checkLoop(ctx context.Context) {
	for key := range w.keys.due {
		if w.Violation() != nil {
			continue // formatting a violation is slow, and one is enough
		}
		last, err := w.readWithRetry(ctx, key.name)
		if err == nil {
			key.history.Add(last)
			err = key.history.Check(checkTimeout)
		}
		if err != nil {
			w.recordViolation(err)
		} else {
			w.checkedCount += key.opCount
		}
	}
}

// readWithRetry retries until it has a result, or ctx ends.
func (w *Workload) readWithRetry(ctx context.Context, key string) (history.Op, error) {
	for {
		op := history.Op{Client: -1, Key: key, Kind: history.Get}
		err := w.perform(ctx, w.config.Transports[0], &op)
		if err == nil {
			return op, nil
		}
		select {
		case <-time.After(errorBackoff):
		case <-ctx.Done():
			return op, fmt.Errorf("key %q cannot be read: %w", key, err)
		}
	}
}
