// Package gctuner adjusts GOGC to the live heap size and the allocation rate.
//
// Go's default target, twice the live heap, is poor at both extremes. A small heap under load is
// collected dozens of times per second, and an in-memory store uses twice its size.
package gctuner

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// The headroom covers cycleTime of allocation, between minHeadroom and maxHeadroom.
	cycleTime   = 40 * time.Millisecond
	minHeadroom = 4 << 20
	maxHeadroom = 256 << 20
	// Up to cheapHeadroom, it covers longCycleTime of allocation.
	longCycleTime = 500 * time.Millisecond
	cheapHeadroom = 24 << 20
	// The headroom is at least 1/liveHeapDivisor of the live heap, which bounds the collector's share
	// of CPU.
	liveHeapDivisor = 8
	// When a busy process has had no GC cycle for idleTimeout, free memory is returned to the
	// operating system.
	idleTimeout = 5 * time.Second
)

// Start sets the runtime's soft memory limit to limitBytes, unless GOMEMLIMIT is set. It adjusts the GC
// percentage after each cycle, unless GOGC is set.
func Start(limitBytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limitBytes)
	}
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	lastCycleAt, lastAllocated := time.Now(), uint64(0)
	releaseTimer := time.AfterFunc(idleTimeout, debug.FreeOSMemory)
	afterEachCycle(func() {
		metrics.Read(samples)
		live, allocated, elapsed := samples[0].Value.Uint64(), samples[1].Value.Uint64(), time.Since(lastCycleAt)
		debug.SetGCPercent(computeGCPercent(float64(live), float64(allocated-lastAllocated)/elapsed.Seconds()))
		lastCycleAt, lastAllocated = time.Now(), allocated
		if elapsed < idleTimeout/4 {
			releaseTimer.Reset(idleTimeout)
		}
	})
}

// computeGCPercent returns the headroom as a percentage of live bytes, for an allocation rate in
// bytes per second.
func computeGCPercent(live, rate float64) int {
	headroom := max(live/liveHeapDivisor, minHeadroom, min(rate*cycleTime.Seconds(), maxHeadroom), min(rate*longCycleTime.Seconds(), cheapHeadroom))
	return int(100 * headroom / max(live, minHeadroom))
}

func afterEachCycle(f func()) {
	// The sentinel contains a pointer, so the tiny allocator never combines it with a live object.
	runtime.AddCleanup(new(*byte), func(struct{}) {
		f()
		afterEachCycle(f)
	}, struct{}{})
}
