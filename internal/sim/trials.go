package sim

import (
	"sync"
	"sync/atomic"
)

// RunTrials runs count trials from seed first on workers goroutines, until
// report returns false. Calls to report are serialized.
func RunTrials(first, count uint64, workers int, report func(Result, error) (more bool)) {
	var (
		next      atomic.Uint64
		reporting sync.Mutex
		all       sync.WaitGroup
	)
	for range workers {
		all.Go(func() {
			for i := next.Add(1) - 1; i < count; i = next.Add(1) - 1 {
				result, err := RunTrial(first+i, nil)
				reporting.Lock()
				if !report(result, err) {
					next.Store(count)
				}
				reporting.Unlock()
			}
		})
	}
	all.Wait()
}
