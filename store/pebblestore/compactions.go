package pebblestore

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/rondo/rondo/internal/wake"
)

// Points are uniformly distributed, so a compaction rewrites the whole next level, however small
// its input. During a write burst it therefore waits for flushesPerCompaction flushes, or for an
// idlePeriod in which fewer than burstBytes are committed.
const (
	flushesPerCompaction = 8
	idlePeriod           = time.Second
	burstBytes           = 1 << 20
)

// Until flushesPerCompaction flushes are pending, a compaction sleeps throttleFactor times as long
// as it runs, to leave CPU for requests. Most compactions during a join only reclaim space, which
// is not urgent.
const (
	throttleFactor   = 2
	maxThrottleDelay = 100 * time.Millisecond
)

// A compactionScheduler decides when Pebble runs a compaction. It allows one at a time.
type compactionScheduler struct {
	requested, flushed, done, busy wake.Signal
	finished                       wake.Signal // Pebble has nothing to compact
	prompt                         atomic.Bool // compactions are not deferred
	urgent                         atomic.Bool // compactions are neither deferred nor throttled
	ctx                            context.Context
	cancel                         context.CancelFunc
	committed                      int64     // bytes since busy was last signaled
	resumedAt                      time.Time // end of the last throttle delay
	running                        sync.WaitGroup
}

func newCompactionScheduler() *compactionScheduler {
	c := &compactionScheduler{requested: wake.New(), flushed: make(wake.Signal, flushesPerCompaction), done: wake.New(), busy: wake.New(), finished: wake.New()}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *compactionScheduler) run(db pebble.DBForCompaction) {
	for c.await(c.requested) && c.awaitIdleOrFlushes() {
		for db.Schedule(c) { // until it has nothing to compact
			if !c.await(c.done) {
				return
			}
		}
		c.finished.Notify()
	}
}

// awaitNoCompactions waits until Pebble has nothing to compact, or until timeout: it retries a
// failed compaction forever.
func (c *compactionScheduler) awaitNoCompactions(ctx context.Context, timeout time.Duration) {
	select {
	case <-c.finished:
	default:
	}
	c.requested.Notify()
	select {
	case <-c.finished:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
}

func (c *compactionScheduler) await(event wake.Signal) bool {
	select {
	case <-event:
		return true
	case <-c.ctx.Done():
		return false
	}
}

func (c *compactionScheduler) awaitIdleOrFlushes() bool {
	for flushes := 0; flushes < flushesPerCompaction && !c.prompt.Load() && !c.urgent.Load(); {
		select {
		case <-c.flushed:
			flushes++
		case <-c.busy:
		case <-time.After(idlePeriod):
			return true
		case <-c.ctx.Done():
			return false
		}
	}
	return true
}

// recordCommit counts size committed bytes. It must not be called concurrently.
func (c *compactionScheduler) recordCommit(size int64) {
	c.committed += size
	if c.committed >= burstBytes {
		c.committed = 0
		c.busy.Notify()
	}
}

// These implement pebble.CompactionScheduler.

func (c *compactionScheduler) Register(_ int, db pebble.DBForCompaction) {
	c.running.Go(func() { c.run(db) })
}
func (c *compactionScheduler) UpdateGetAllowedWithoutPermission() { c.flushed.Notify() }

func (c *compactionScheduler) Unregister() {
	c.cancel()
	c.running.Wait()
}

func (c *compactionScheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	c.requested.Notify()
	return false, nil
}

// These implement pebble.CompactionGrantHandle.

func (c *compactionScheduler) Done()                                           { c.done.Notify() }
func (c *compactionScheduler) Started()                                        { c.resumedAt = time.Now() }
func (*compactionScheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}

// MeasureCPU throttles the compaction. Pebble calls it about every thousand keys, with no lock
// held.
func (c *compactionScheduler) MeasureCPU(kind pebble.CompactionGoroutineKind) {
	if kind != pebble.CompactionGoroutinePrimary {
		return
	}
	if len(c.flushed) < flushesPerCompaction && !c.urgent.Load() {
		select {
		case <-time.After(min(throttleFactor*time.Since(c.resumedAt), maxThrottleDelay)):
		case <-c.ctx.Done():
		}
	}
	c.resumedAt = time.Now()
}
