// Package txnworkload runs transactions against a real ring. Transfers must keep the total that every audit
// reads, and reads and appends of lists must be strictly serializable.
package txnworkload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

// errorBackoff keeps a client from busy-looping on immediate errors.
const errorBackoff = 10 * time.Millisecond

// A Config describes the load.
type Config struct {
	// Transports has one element for each client. The first also performs the final reads.
	Transports []Transport
	ThinkTime  time.Duration // between a client's transactions, on average
	Timeout    time.Duration // of a transaction
	Seed       uint64
}

// A Stats counts the transactions of one client by outcome.
type Stats struct{ Committed, Unavailable, Unknown int }

// A Result counts the committed transactions by kind.
type Result struct{ TransferCount, AuditCount, ListTxnCount int64 }

// A Workload is a set of running clients.
type Workload struct {
	config    Config
	prefix    string // of its keys, which must not have existed
	startedAt time.Time
	lists     *listPool

	stopping                                atomic.Bool
	clients, checker                        sync.WaitGroup
	cancelChecker                           context.CancelFunc
	transferCount, auditCount, listTxnCount atomic.Int64

	mu            sync.Mutex
	statsByClient []Stats
	violation     error
}

// Start creates the accounts, and runs the clients until Finish is called.
func Start(ctx context.Context, config Config) (*Workload, error) {
	w := &Workload{config: config, prefix: fmt.Sprintf("txn-%08x/", rand.Uint32()), startedAt: time.Now(), statsByClient: make([]Stats, len(config.Transports))}
	if err := config.Transports[0](ctx, w.newAccountSteps(StepAdd, openingBalance)); err != nil {
		return nil, fmt.Errorf("creating the accounts: %w", err)
	}
	w.lists = newListPool(w.prefix)
	var checkerCtx context.Context
	checkerCtx, w.cancelChecker = context.WithCancel(context.Background())
	w.checker.Go(func() { w.checkListGroups(checkerCtx) })
	for index := range config.Transports {
		w.clients.Go(func() { w.runClient(index) })
	}
	return w, nil
}

func (w *Workload) runClient(index int) {
	random := rand.New(rand.NewPCG(w.config.Seed, uint64(index)))
	for !w.stopping.Load() {
		var outcome history.Outcome
		switch random.IntN(4) {
		case 0:
			outcome = w.runTransfer(index, random)
		case 1:
			outcome = w.runAudit(context.Background(), index)
		default:
			outcome = w.runRandomListTxn(index, random)
		}
		w.countOutcome(index, outcome)
		if outcome != history.OK {
			time.Sleep(errorBackoff)
		}
		time.Sleep(time.Duration(random.Int64N(int64(2*w.config.ThinkTime) + 1)))
	}
}

func (w *Workload) runSteps(ctx context.Context, client int, steps []Step) history.Outcome {
	ctx, cancel := context.WithTimeout(ctx, w.config.Timeout)
	defer cancel()
	switch err := w.config.Transports[client](ctx, steps); {
	case err == nil:
		return history.OK
	case errors.Is(err, node.ErrUnavailable):
		return history.Unavailable
	case !errors.Is(err, node.ErrOutcomeUnknown):
		w.recordViolation(fmt.Errorf("client %d, steps %+v: %w", client, steps, err))
	}
	return history.Unknown
}

// retryUntilCommitted repeats a read-only transaction.
func retryUntilCommitted(ctx context.Context, run func() history.Outcome) error {
	return testutil.Poll(ctx, func() error {
		if outcome := run(); outcome != history.OK {
			return fmt.Errorf("the outcome of a final read is %v", outcome)
		}
		return nil
	})
}

func (w *Workload) countOutcome(client int, outcome history.Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch stats := &w.statsByClient[client]; outcome {
	case history.OK:
		stats.Committed++
	case history.Unavailable:
		stats.Unavailable++
	default:
		stats.Unknown++
	}
}

// StatsByClient returns the counts so far, indexed like Config.Transports.
func (w *Workload) StatsByClient() []Stats {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.statsByClient)
}

// Violation returns the first consistency violation found so far.
func (w *Workload) Violation() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.violation
}

// recordViolation ignores nil.
func (w *Workload) recordViolation(violation error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.violation == nil {
		w.violation = violation
	}
}

// Finish stops the clients, and checks the accounts and the remaining lists. Call it once. Every key must
// become available before ctx ends.
func (w *Workload) Finish(ctx context.Context) (Result, error) {
	defer w.cancelChecker()
	defer context.AfterFunc(ctx, w.cancelChecker)()
	w.stopping.Store(true)
	w.clients.Wait()
	w.lists.retireAll()
	w.checker.Wait()
	err := retryUntilCommitted(ctx, func() history.Outcome { return w.runAudit(ctx, 0) })
	return Result{w.transferCount.Load(), w.auditCount.Load(), w.listTxnCount.Load()}, errors.Join(w.Violation(), err)
}
