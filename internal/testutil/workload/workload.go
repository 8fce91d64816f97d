// Package workload runs clients against a real ring, and checks their history.
//
// Memory stays bounded however long it runs. A key is used for a few hundred
// operations, waits in a queue, and is then read once more, checked and discarded.
package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// A Config describes the load.
type Config struct {
	// Transports reach the ring. Clients are assigned to them round-robin, and the first
	// also performs the final reads.
	Transports []Transport
	Clients    int
	// Readers are additional read-only clients with a short timeout. They keep reading
	// while the other clients block in a write, which is when a stale read is possible.
	Readers   int
	Keys      int           // in use at one time
	ThinkTime time.Duration // between a client's operations, on average
	Timeout   time.Duration // of an operation
	Seed      uint64
}

// A Stats counts operations.
type Stats struct {
	Completed   int // with a result, even if that is "not found" or "condition not met"
	Unavailable int
	Unknown     int
	MaxLatency  time.Duration
	FirstError  error
}

// ErrorCount returns the number of operations without a result.
func (t Stats) ErrorCount() int { return t.Unavailable + t.Unknown }

// A Result holds the counts of the final check.
type Result struct {
	CheckedCount int // operations in linearizable histories
	WrittenCount int // acknowledged writes to keys that were written only once
	LostCount    int // of those
}

// A Workload is a set of running clients.
type Workload struct {
	config       Config
	prefix       string // of its keys, which must not have existed
	startedAt    time.Time
	keys         *keyPool
	writeOnceLog writeOnceLog

	stopping      atomic.Bool
	clients       sync.WaitGroup
	checker       sync.WaitGroup
	cancelChecker context.CancelFunc // cancels the checker's retries
	checkedCount  int                // owned by the checker goroutine

	mu               sync.Mutex
	statsByTransport []Stats
	violation        error
}

// Start runs the clients until Finish is called.
func Start(config Config) *Workload {
	w := &Workload{config: config, prefix: fmt.Sprintf("load-%08x/", rand.Uint32()), startedAt: time.Now(), statsByTransport: make([]Stats, len(config.Transports))}
	w.keys = newKeyPool(w.prefix, config.Keys)
	var checkerCtx context.Context
	checkerCtx, w.cancelChecker = context.WithCancel(context.Background())
	w.checker.Go(func() { w.checkLoop(checkerCtx) })
	for i := range config.Clients + config.Readers {
		c := &client{Workload: w, index: i, transportIndex: i % len(config.Transports), random: rand.New(rand.NewPCG(config.Seed, uint64(i)))}
		c.isReader = i >= config.Clients
		w.clients.Go(c.run)
	}
	return w
}

// StatsByTransport returns the counts of each transport so far.
func (w *Workload) StatsByTransport() []Stats {
	w.mu.Lock()
	defer w.mu.Unlock()
	return append([]Stats{}, w.statsByTransport...)
}

// TotalStats sums the stats of all transports.
func (w *Workload) TotalStats() (total Stats) {
	for _, t := range w.StatsByTransport() {
		total.Completed += t.Completed
		total.Unavailable += t.Unavailable
		total.Unknown += t.Unknown
		total.MaxLatency = max(total.MaxLatency, t.MaxLatency)
		if total.FirstError == nil {
			total.FirstError = t.FirstError
		}
	}
	return total
}

// Violation returns the first consistency violation found so far.
func (w *Workload) Violation() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.violation
}

func (w *Workload) recordViolation(violation error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.violation == nil {
		w.violation = violation
	}
}

// Finish stops the clients, reads back what they wrote, and checks the rest of
// the history. Call it once. Every key must become available before ctx ends.
func (w *Workload) Finish(ctx context.Context) (Result, error) {
	defer w.cancelChecker()
	defer context.AfterFunc(ctx, w.cancelChecker)()
	w.stopping.Store(true)
	w.clients.Wait()
	w.keys.retireAll()
	w.checker.Wait()
	written, lost, err := w.verifyWriteOnceKeys(ctx)
	return Result{w.checkedCount, written, lost}, errors.Join(w.Violation(), err)
}
