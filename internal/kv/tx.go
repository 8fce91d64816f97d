package kv

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/keyspace"
)

// A Tx whose buffers have grown beyond maxPooledKeys is not reused.
const maxPooledKeys = 2048

// A Tx is a transaction that is being built. Its steps run at their keys' owners when it commits.
type Tx struct {
	// Steps may only be appended to. They have their results once the transaction has committed.
	Steps []Step

	client    *Client
	ctx       context.Context
	options   Options
	startTime time.Time
	err       error // of the first read that failed

	// The distinct keys of this run. indexSteps brings them up to date with Steps.
	keys       []keyEntry
	indexByKey map[string]int
	nextSteps  []int // for each indexed step, the next one on its key, or noStep

	// The bytes of this run's loaded values, of the results of its local steps, and that those have allocated.
	readBytes, resultBytes, localBytes int

	hints              map[string]*keyHint
	claim              *txn.Claim    // nil until the first conflict
	reservedLocalBytes int           // for localBytes, in any run
	memoryWait         time.Duration // spent in Options.Reserve

	// Buffers.
	call   txn.Call
	points []keyspace.Point
	reads  []server.LeasedRead
}

var txPool = sync.Pool{New: func() any { return &Tx{indexByKey: map[string]int{}} }}

func (c *Client) newTx(ctx context.Context, options Options) *Tx {
	tx := txPool.Get().(*Tx)
	tx.client, tx.ctx, tx.options, tx.startTime = c, ctx, options, time.Now()
	return tx
}

func (tx *Tx) close() {
	if tx.claim != nil {
		tx.client.Coordinator.Release(tx.claim)
	}
	if max(cap(tx.keys), cap(tx.nextSteps), cap(tx.reads)) > maxPooledKeys {
		return
	}
	tx.resetRun()
	clear(tx.call.Participants)
	*tx = Tx{
		keys: tx.keys, indexByKey: tx.indexByKey, nextSteps: tx.nextSteps, points: tx.points, reads: tx.reads,
		call: txn.Call{Participants: tx.call.Participants[:0]},
	}
	txPool.Put(tx)
}

func (tx *Tx) resetRun() {
	if len(tx.keys) > 1 {
		clear(tx.indexByKey)
	}
	clear(tx.keys)
	tx.Steps, tx.keys, tx.nextSteps = nil, tx.keys[:0], tx.nextSteps[:0]
	tx.readBytes, tx.resultBytes, tx.localBytes = 0, 0, 0
}

// Transact runs build, and commits the steps that it has added, provided that the keys it has loaded are
// unchanged. Otherwise it runs build again, with those keys reserved. It returns the steps of the last run.
// An error from build commits nothing, and is returned if build has seen a consistent state.
func (c *Client) Transact(ctx context.Context, options Options, build func(*Tx) error) ([]Step, error) {
	tx := c.newTx(ctx, options)
	defer tx.close()
	err := tx.retryUntilCommitted(build)
	setErrors(tx.Steps, err)
	c.observe(tx.Steps, tx.startTime)
	return tx.Steps, err
}

func (tx *Tx) retryUntilCommitted(build func(*Tx) error) error {
	for {
		buildErr := build(tx)
		if err := tx.finishRun(buildErr); !errors.Is(err, errRetry) {
			return err
		}
		if err := tx.reserveKeys(); err != nil {
			return err
		}
		tx.resetRun()
	}
}

func (tx *Tx) finishRun(buildErr error) error {
	if err := tx.err; errors.Is(err, errRetry) {
		tx.err = nil
		return err
	}
	if tx.err != nil {
		return cmp.Or(buildErr, tx.err)
	}
	if buildErr != nil {
		tx.discardSteps()
	}
	return cmp.Or(tx.commit(), buildErr)
}

// AbortIfStale discards the steps, and reports whether a loaded key may have changed. If so, Transact
// runs build again, whatever it returns.
func (tx *Tx) AbortIfStale() bool {
	tx.discardSteps()
	if tx.err != nil || !errors.Is(tx.commit(), errRetry) {
		return false
	}
	tx.err = errRetry
	return true
}

func setErrors(steps []Step, err error) {
	for i := range steps {
		steps[i].Err = err
	}
}

// Add appends a step.
func (tx *Tx) Add(key string, c command.Command) {
	tx.Steps = append(tx.Steps, Step{Key: key, Command: c})
}

// deadline grows with the keys, unless the context has one.
func (tx *Tx) deadline() time.Time {
	if deadline, ok := tx.ctx.Deadline(); ok {
		return deadline
	}
	return tx.startTime.Add(txn.DefaultTimeout(len(tx.keys)) + tx.memoryWait)
}

func (tx *Tx) checkDeadline() error {
	err := tx.ctx.Err()
	if err == nil && time.Now().After(tx.deadline()) {
		err = context.DeadlineExceeded
	}
	if err != nil {
		return apierror.Unavailablef("unavailable: nothing was changed; the transaction did not finish in time: %w", err)
	}
	return nil
}
