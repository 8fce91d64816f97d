package testutil

import (
	"context"
	"errors"
	"testing"
)

func TestPollRetriesUntilCheckSucceeds(t *testing.T) {
	callCount := 0
	WaitUntilTrue(t, "the third call", func() bool {
		callCount++
		return callCount == 3
	})
	AssertEqual(t, "the call count", callCount, 3)
}

func TestPollReturnsLastErrorBeforeCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	expected, callCount := errors.New("not ready"), 0
	err := Poll(ctx, func() error {
		callCount++
		if callCount == 1 {
			return expected
		}
		cancel()
		return ctx.Err()
	})
	AssertEqual(t, "the error", err, expected)
}
