// Package testutil has the helpers that any package's tests may use. It imports nothing from the module.
package testutil

import (
	"context"
	"errors"
	"testing"
	"time"
)

// Timeout bounds a wait that ends much sooner unless the test fails, even on an overloaded machine.
const Timeout = time.Minute

const pollInterval = 10 * time.Millisecond

// NewContext returns a context that is canceled after Timeout, or when the test ends.
func NewContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	t.Cleanup(cancel)
	return ctx
}

// Sleep waits for duration. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Poll calls check until it returns nil. When ctx ends it returns the last error from
// before that, because an interrupted call reports only the cancellation.
func Poll(ctx context.Context, check func() error) error {
	var lastErr error
	for {
		err := check()
		if err == nil {
			return nil
		}
		if lastErr == nil || ctx.Err() == nil {
			lastErr = err
		}
		if Sleep(ctx, pollInterval) != nil {
			return lastErr
		}
	}
}

// WaitUntil polls until check returns nil. After Timeout it fails the test with the last error.
func WaitUntil(t testing.TB, check func() error) {
	t.Helper()
	// Not t.Context, which is already canceled in a cleanup function.
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	if err := Poll(ctx, check); err != nil {
		t.Fatalf("timed out after %v: %v", Timeout, err)
	}
}

// WaitUntilTrue is WaitUntil for a predicate. description completes "waiting for".
func WaitUntilTrue(t testing.TB, description string, condition func() bool) {
	t.Helper()
	WaitUntil(t, func() error {
		if condition() {
			return nil
		}
		return errors.New("still waiting for " + description)
	})
}
