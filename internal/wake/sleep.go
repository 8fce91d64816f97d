package wake

import (
	"context"
	"time"
)

// Sleep waits for duration. It returns the error of ctx if that is done first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Every sleeps for interval before each iteration, and ends when ctx is done.
func Every(ctx context.Context, interval time.Duration) func(yield func() bool) {
	return func(yield func() bool) {
		for {
			if err := Sleep(ctx, interval); err != nil || !yield() {
				return
			}
		}
	}
}
