package httpapi

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	watchdogInterval = time.Second
	// After unresponsiveTickCount ticks without an answer, probes no longer wait for the event loop.
	unresponsiveTickCount = 2
	// After stuckTickCount the peer is reported as dead. A step of the loop takes milliseconds, and
	// never waits for the disk or the network.
	stuckTickCount = 15
)

// A watchdog detects a stuck event loop. It counts its own ticks instead of measuring time, so a process
// that is paused or starved of CPU does not count as stuck.
type watchdog struct{ missedTickCount atomic.Int64 }

// run calls ping once per tick, unless the previous call has yet to return.
func (w *watchdog) run(ctx context.Context, ping func(context.Context)) {
	ticker := time.NewTicker(watchdogInterval)
	defer ticker.Stop()
	var pending atomic.Bool
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if pending.Swap(true) {
			w.missedTickCount.Add(1)
			continue
		}
		w.missedTickCount.Store(0)
		go func() {
			ping(ctx)
			w.missedTickCount.Store(0)
			pending.Store(false)
		}()
	}
}

func (w *watchdog) isUnresponsive() bool { return w.missedTickCount.Load() >= unresponsiveTickCount }
func (w *watchdog) isStuck() bool        { return w.missedTickCount.Load() >= stuckTickCount }
