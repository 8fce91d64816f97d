package pebblestore

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/rondo/rondo/store/internal/storetest"
)

type fakeCompactionDB struct {
	pebble.DBForCompaction
	pending atomic.Int32
}

func (db *fakeCompactionDB) Schedule(grant pebble.CompactionGrantHandle) bool {
	if db.pending.Load() == 0 {
		return false
	}
	db.pending.Add(-1)
	go grant.Done()
	return true
}

func TestCompactionsWaitForFlushesOrIdlePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := newCompactionScheduler(), new(fakeCompactionDB)
		c.Register(1, db)
		defer c.Unregister()
		for _, flushes := range []int{flushesPerCompaction, 1} {
			db.pending.Store(3)
			c.TrySchedule()
			for range flushes {
				for range 3 {
					c.recordCommit(burstBytes)
					time.Sleep(idlePeriod - time.Millisecond)
				}
				storetest.AssertEqual(t, "pending compactions during a burst", db.pending.Load(), 3)
				c.UpdateGetAllowedWithoutPermission()
			}
			if flushes < flushesPerCompaction {
				time.Sleep(idlePeriod / 2)
				c.recordCommit(burstBytes - 1)
				time.Sleep(idlePeriod / 2)
			}
			synctest.Wait()
			storetest.AssertEqual(t, "pending compactions after the burst", db.pending.Load(), 0)
		}
	})
}

func TestCompactionIsThrottledUntilFlushBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCompactionScheduler()
		defer c.Unregister()
		measureDelay := func() time.Duration {
			time.Sleep(time.Millisecond)
			start := time.Now()
			c.MeasureCPU(pebble.CompactionGoroutinePrimary)
			return time.Since(start)
		}
		c.Started()
		for range flushesPerCompaction {
			storetest.AssertEqual(t, "throttle delay", measureDelay(), throttleFactor*time.Millisecond)
			c.UpdateGetAllowedWithoutPermission()
		}
		storetest.AssertEqual(t, "throttle delay with a flush backlog", measureDelay(), 0)
	})
}
