package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/node"
)

const (
	// One operation in this many is a put of a write-once key.
	opsPerWriteOnce = 10
	// errorBackoff keeps a client from busy-looping on immediate errors.
	errorBackoff  = 10 * time.Millisecond
	readerTimeout = 300 * time.Millisecond
)

var opMix = [...]history.Kind{
	history.Get, history.Get, history.Get, history.Get, history.Put, history.Put,
	history.Increment, history.Increment, history.PutIfVersion, history.PutIfAbsent, history.Delete,
}

type client struct {
	*Workload
	index, transportIndex int
	random                *rand.Rand
	isReader              bool
}

func (c *client) run() {
	for !c.stopping.Load() {
		if !c.isReader && c.random.IntN(opsPerWriteOnce) == 0 {
			c.putWriteOnceKey()
		} else {
			c.runRandomOp()
		}
		if c.config.ThinkTime > 0 {
			time.Sleep(time.Duration(c.random.Int64N(int64(2 * c.config.ThinkTime))))
		}
	}
}

func (c *client) runRandomOp() {
	key, lastVersion := c.keys.acquire(c.random.IntN(c.config.Keys))
	op := history.Op{Client: c.index, Key: key.name, Kind: opMix[c.random.IntN(len(opMix))], IfVersion: lastVersion}
	if c.isReader {
		op.Kind = history.Get
	}
	if op.Kind == history.PutIfVersion && lastVersion.IsZero() {
		op.Kind = history.PutIfAbsent
	}
	switch op.Kind {
	case history.Put, history.PutIfAbsent, history.PutIfVersion:
		// A number, so that it can be incremented, and far from all others.
		op.Value = strconv.FormatInt(c.random.Int64N(1<<60), 10)
	case history.Increment:
		op.By = 1 + c.random.Int64N(1<<20)
	default:
	}
	c.performAndCount(&op)
	c.keys.release(key, op)
}

// performAndCount performs an operation and counts it.
func (c *client) performAndCount(op *history.Op) {
	ctx := context.Background()
	if c.isReader {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readerTimeout)
		defer cancel()
	}
	err := c.perform(ctx, c.config.Transports[c.transportIndex], op)
	c.mu.Lock()
	stats := &c.statsByTransport[c.transportIndex]
	switch op.Outcome {
	case history.Unavailable:
		stats.Unavailable++
	case history.Unknown:
		stats.Unknown++
	default:
		stats.Completed++
	}
	stats.MaxLatency = max(stats.MaxLatency, op.Return-op.Call)
	if stats.FirstError == nil {
		stats.FirstError = err
	}
	c.mu.Unlock()
	if err != nil {
		time.Sleep(errorBackoff)
	}
}

// perform fills in the outcome of an operation. It returns an error only if there was no result.
func (w *Workload) perform(ctx context.Context, transport Transport, op *history.Op) error {
	ctx, cancel := context.WithTimeout(ctx, w.config.Timeout)
	defer cancel()
	op.Call = time.Since(w.startedAt)
	err := transport(ctx, op)
	op.Return = time.Since(w.startedAt)
	switch {
	case err == nil:
		op.Outcome = history.OK
	case errors.Is(err, node.ErrNotFound):
		op.Outcome, err = history.NotFound, nil
	case errors.Is(err, node.ErrConditionFailed):
		op.Outcome, err = history.ConditionFailed, nil
	case errors.Is(err, node.ErrUnavailable):
		op.Outcome = history.Unavailable
	case errors.Is(err, node.ErrOutcomeUnknown):
		op.Outcome = history.Unknown
	default:
		op.Outcome = history.Unknown
		w.recordViolation(fmt.Errorf("key %q, %v: %w", op.Key, op, err))
	}
	return err
}
