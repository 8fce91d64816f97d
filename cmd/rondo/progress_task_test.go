package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rondo/rondo/node"
)

func TestOnlyStalledTaskIsCanceled(t *testing.T) {
	for step, expected := range map[float64]error{0.0001: nil, 0: errStalled} {
		synctest.Test(t, func(t *testing.T) {
			hourLong := func(ctx context.Context, report func(node.Progress)) error {
				for second := range 3600 {
					select {
					case <-time.After(time.Second):
						report(node.Progress{Done: float64(second) * step, Waiting: "copying"})
					case <-ctx.Done():
						return ctx.Err()
					}
				}
				return nil
			}
			if err := cancelOnStall(hourLong)(t.Context(), func(node.Progress) {}); !errors.Is(err, expected) {
				t.Errorf("advancing by %v a second: got %v, expected %v", step, err, expected)
			}
		})
	}
}
