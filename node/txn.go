package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/store"
)

// Limits of one transaction.
const (
	MaxTxnKeys = kv.MaxKeys // 1,048,576
	// MaxTxnSize applies to the keys and values that it writes, and separately to the values that it reads.
	MaxTxnSize = kv.MaxBytes // 64 MiB
)

var errTxDone = apierror.Invalidf("the Tx was used after its body had returned")

// A Tx is one run of the body of KV.Txn. It must not be used concurrently, and its methods return ErrInvalid
// after the body has returned. Its reads see its own writes, which nobody else sees before they are
// committed together.
//
// After an error other than ErrNotFound, ErrNotInteger or ErrOverflow, the transaction cannot commit. So
// the body may ignore the error of a write.
type Tx struct {
	inner      *kv.Tx // nil after the body has returned, because it is reused
	err        error  // the first invalid argument
	valueBytes int    // of the writes so far
}

// Get returns the key's item, or ErrNotFound. The item's Version is zero if the transaction has written it.
func (tx *Tx) Get(key string) (Item, error) {
	result, err := tx.readKey(key)
	if err != nil {
		return Item{}, err
	}
	op := Op{Kind: OpGet, Key: key}
	op.setResult(&result)
	return op.Item, op.Err
}

func (tx *Tx) readKey(key string) (command.Result, error) {
	if tx.inner == nil {
		return command.Result{}, errTxDone
	}
	if err := tx.keepError(server.CheckKeySize("key", key)); err != nil {
		return command.Result{}, err
	}
	return tx.inner.Get(qualifyKey(key))
}

// Prefetch reads keys concurrently, so that a Get of each needs no further round trip.
func (tx *Tx) Prefetch(keys ...string) error {
	if tx.inner == nil {
		return errTxDone
	}
	stored := make([]string, len(keys))
	for i, key := range keys {
		if err := tx.keepError(server.CheckKeySize("key", key)); err != nil {
			return err
		}
		stored[i] = qualifyKey(key)
	}
	return tx.inner.Load(stored...)
}

// Put stores a value. Conditions in options are tested at the commit: if one fails, Txn returns an *OpError
// that matches ErrConditionFailed.
func (tx *Tx) Put(key string, value []byte, options ...WriteOption) error {
	return tx.add(&Op{Kind: OpPut, Key: key, Value: value, Options: options})
}

// Delete removes a key, if it exists.
func (tx *Tx) Delete(key string, options ...WriteOption) error {
	return tx.add(&Op{Kind: OpDelete, Key: key, Options: options})
}

// Expire sets the expiry of a key from options, or clears it, if the key exists.
func (tx *Tx) Expire(key string, options ...WriteOption) error {
	return tx.add(&Op{Kind: OpExpire, Key: key, Options: options})
}

// Increment is like KV.Increment. It reads the key, unlike an OpIncrement in KV.AtomicBatch.
func (tx *Tx) Increment(key string, by int64, options ...WriteOption) (int64, error) {
	current, err := tx.readKey(key)
	if err != nil {
		return 0, err
	}
	var trial command.Result
	new(command.Command{Kind: command.KindIncrement, Number: by}).Execute(&command.State{Exists: current.Found, Value: current.Value}, &trial)
	if trial.Status != command.StatusOK {
		return 0, kv.NewStatusError(trial.Status)
	}
	if err := tx.add(&Op{Kind: OpIncrement, Key: key, By: by, Options: options}); err != nil {
		return 0, err
	}
	return trial.Number, nil
}

func (tx *Tx) keepError(err error) error {
	tx.err = cmp.Or(tx.err, err)
	return err
}

func (tx *Tx) add(op *Op) error {
	if tx.inner == nil {
		return errTxDone
	}
	c, err := op.buildTxnCommand()
	// Package kv checks the exact size at the commit. This check bounds the copies that are held until then.
	tx.valueBytes += c.Size()
	if err == nil && tx.valueBytes > MaxTxnSize {
		err = kv.ErrWritesTooLarge
	}
	if tx.keepError(err) == nil {
		tx.inner.Add(qualifyKey(op.Key), c)
	}
	return err
}

func (op *Op) buildTxnCommand() (c command.Command, err error) {
	switch err := op.validate(); {
	case err != nil:
		return c, err
	case op.Kind == OpGetStale:
		return c, apierror.Invalidf("OpGetStale is not allowed in a transaction")
	case op.Kind == OpGet && len(op.Options) > 0:
		return c, apierror.Invalidf("OpGet takes no options; put the condition in an OpCheck")
	}
	c, err = op.buildCommand()
	if c.Conditions == command.IfAbsent && (op.Kind == OpDelete || op.Kind == OpExpire) {
		c.Kind = command.KindStat // the write can have no effect, and its StatusNotFound must not cancel the transaction
	}
	c.Required = c.Conditions != 0 || op.Kind == OpIncrement
	return c, err
}

// runBody discards a panic if the reads of body were stale, because no serial execution need have caused it.
func runBody(inner *kv.Tx, body func(*Tx) error) error {
	tx := &Tx{inner: inner}
	defer func() {
		tx.inner = nil
		if value := recover(); value != nil && !inner.AbortIfStale() {
			panic(value)
		}
	}()
	err := body(tx)
	return cmp.Or(err, tx.err)
}

func (k *kvClient) transact(ctx context.Context, options kv.Options, body func(*Tx) error) ([]kv.Step, error) {
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	steps, err := k.client.Transact(ctx, options, func(inner *kv.Tx) error { return runBody(inner, body) })
	if failed, ok := errors.AsType[*kv.StepError](err); ok {
		_, key := store.SplitKey(steps[failed.Index].Key)
		err = &OpError{failed.Index, key, failed.Unwrap()}
	}
	return steps, err
}

func (k *kvClient) Txn(ctx context.Context, body func(*Tx) error) error {
	_, err := k.transact(ctx, kv.OptionsFrom(ctx), body)
	return err
}

// An OpError says which operation has made a transaction fail. If several would fail, it names any one.
type OpError struct {
	Index int // among the ops of AtomicBatch, or among the writes of the body of Txn
	Key   string
	Err   error
}

func (e *OpError) Error() string {
	return fmt.Sprintf("operation %d, on key %.100q: %v", e.Index, e.Key, e.Err)
}

func (e *OpError) Unwrap() error { return e.Err }

func (k *kvClient) AtomicBatch(ctx context.Context, ops []Op) error {
	options := kv.OptionsFrom(ctx)
	options.KeyLimit = cmp.Or(options.KeyLimit, computeKeyLimit(ops))
	steps, err := k.transact(ctx, options, func(tx *Tx) error {
		tx.inner.Steps = make([]kv.Step, 0, len(ops))
		for i := range ops {
			if err := tx.add(&ops[i]); err != nil {
				return &OpError{i, ops[i].Key, err}
			}
		}
		return nil
	})
	for i := range ops {
		op := &ops[i]
		op.Item, op.Sum, op.Err = Item{}, 0, err
		if err == nil {
			op.setResult(&steps[i].Result)
		}
	}
	return err
}

// computeKeyLimit divides MaxTxnSize among the gets. Package kv sums the sizes of the results only once
// one of them exceeds its limit.
func computeKeyLimit(ops []Op) int {
	getCount := 0
	for i := range ops {
		if ops[i].Kind == OpGet {
			getCount++
		}
	}
	if getCount <= MaxTxnSize/MaxValueSize {
		return 0
	}
	return max(1, MaxTxnSize/getCount)
}
