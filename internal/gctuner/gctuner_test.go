package gctuner

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
)

func TestGCPercentDependsOnHeapSizeAndAllocationRate(t *testing.T) {
	const MiB = 1 << 20
	for name, c := range map[string]struct {
		live, rate float64
		expected   int
	}{
		"small and idle": {2 * MiB, 0.1 * MiB, 100},
		"lightly loaded": {16 * MiB, 32 * MiB, 100},
		"small and busy": {16 * MiB, 160 * MiB, 150},
		"very busy":      {16 * MiB, 9000 * MiB, 1600},
		"large and busy": {1000 * MiB, 500 * MiB, 12},
		"zero live heap": {0, 320 * MiB, 600},
	} {
		if got := computeGCPercent(c.live, c.rate); got != c.expected {
			t.Errorf("%s: %d%%, expected %d%%", name, got, c.expected)
		}
	}
}

func TestStartSetsTheMemoryLimitUnlessTheUserHas(t *testing.T) {
	t.Setenv("GOGC", "100") // no tuning in the test process
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(2 << 30))
	for _, step := range []struct {
		variable string
		expected int64
	}{{"2GiB", 2 << 30}, {"", 1 << 30}} {
		t.Setenv("GOMEMLIMIT", step.variable)
		Start(1 << 30)
		if limit := debug.SetMemoryLimit(-1); limit != step.expected {
			t.Errorf("with GOMEMLIMIT=%q the limit is %d, expected %d", step.variable, limit, step.expected)
		}
	}
}

func TestCallbackRunsAfterEachCycle(*testing.T) {
	var cycleCount atomic.Int64
	afterEachCycle(func() { cycleCount.Add(1) }) // it outlives the test, so it must not block
	for cycleCount.Load() < 3 {
		runtime.GC()
	}
}
