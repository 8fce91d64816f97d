package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/txn"
)

// A Coordinator passes calls to the core's txn.Coordinator.
type Coordinator struct{ driver *driver }

// An outcomeWaiter is pooled, because its channel and function would cost each call three allocations.
type outcomeWaiter struct {
	outcomes chan txn.Outcome
	done     func(txn.Outcome)
}

var waiterPool = sync.Pool{New: func() any {
	outcomes := make(chan txn.Outcome, 1)
	return &outcomeWaiter{outcomes, func(outcome txn.Outcome) { outcomes <- outcome }}
}}

// Run waits for the outcome of call, which it gives deadline. It returns an error if call has not started.
func (c Coordinator) Run(ctx context.Context, call *txn.Call, deadline time.Time) (txn.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return txn.OutcomeRejected, fmt.Errorf("%w: %w", apierror.ErrUnavailable, err)
	}
	waiter := waiterPool.Get().(*outcomeWaiter)
	defer waiterPool.Put(waiter)
	call.Deadline, call.Done = deadline.Sub(c.driver.startTime), waiter.done
	running := c.driver.stepForClient(peer.StartTxn{Call: call})
	if !running {
		return txn.OutcomeRejected, apierror.ErrClosed
	}
	select {
	case outcome := <-waiter.outcomes:
		return outcome, nil
	case <-ctx.Done():
		c.driver.step(peer.CancelTxn{Call: call})
		return <-waiter.outcomes, nil
	}
}

// Release ends the reservations of claim.
func (c Coordinator) Release(claim *txn.Claim) { c.driver.step(peer.ReleaseClaim{Claim: claim}) }

// maxIntentWait covers a reset, after which the core never answers.
const maxIntentWait = 2 * time.Second

// AwaitIntents waits until the store has the writes of the transactions that are committed, so that a count
// includes them.
func (s *Server) AwaitIntents(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxIntentWait)
	defer cancel()
	running := s.driver.step(peer.AwaitIntents{Done: cancel})
	if running {
		<-ctx.Done()
	}
}
