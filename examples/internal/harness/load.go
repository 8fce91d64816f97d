//go:build unix

package harness

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/rondo/rondo/internal/testutil"
)

// A load is a set of clients that repeat rounds of work, until one of them fails.
type load struct {
	ctx         context.Context
	cancel      context.CancelCauseFunc
	roundCounts []atomic.Int64 // finished rounds, by client
	finishing   atomic.Bool
	running     sync.WaitGroup
}

func newLoad(ctx context.Context, clientCount int, round func(ctx context.Context, client, number int) error) *load {
	l := &load{roundCounts: make([]atomic.Int64, clientCount)}
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	for client := range clientCount {
		l.running.Go(func() {
			for number := 0; !l.finishing.Load(); number++ {
				if err := round(l.ctx, client, number); err != nil {
					l.cancel(fmt.Errorf("client %d, round %d: %w", client, number, err))
					return
				}
				l.roundCounts[client].Add(1)
			}
		})
	}
	return l
}

// waitForProgress waits until each client has finished a round that began after the call.
func (l *load) waitForProgress() error {
	for client := range l.roundCounts {
		expected := l.roundCounts[client].Load() + 2
		err := testutil.Poll(l.ctx, func() error {
			if count := l.roundCounts[client].Load(); count < expected {
				return fmt.Errorf("client %d has finished %d rounds, expected %d", client, count, expected)
			}
			return nil
		})
		if err != nil {
			return errors.Join(context.Cause(l.ctx), err)
		}
	}
	return nil
}

// finish lets the rounds that are in progress end, and returns the first failure.
func (l *load) finish() error {
	l.finishing.Store(true)
	l.running.Wait()
	return context.Cause(l.ctx)
}

func (l *load) abort() {
	l.cancel(nil)
	_ = l.finish() // the test has its result already
}
