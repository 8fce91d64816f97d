package txnjson

import (
	"context"
	"errors"
	"fmt"

	"github.com/rondo/rondo/internal/cli/backup"
	"github.com/rondo/rondo/node"
)

// The top-level fields of a transaction.
const (
	listIf   = "if"
	listThen = "then"
)

// A Transaction is conditions, and the operations that run if all of them hold.
type Transaction struct {
	ops          []node.Op // the conditions come first
	expectations []string  // for each condition, the end of "expected key K"
}

// Operations returns the operations of "then". They have their results once Run has succeeded.
func (t *Transaction) Operations() []node.Op { return t.ops[len(t.expectations):] }

// Run commits the transaction. If a condition or an operation fails, it returns a *Failure.
func (t *Transaction) Run(ctx context.Context, ring node.KV) error {
	err := ring.AtomicBatch(ctx, t.ops)
	failed, ok := errors.AsType[*node.OpError](err)
	if !ok {
		return err
	}
	failure := &Failure{List: listThen, Index: failed.Index - len(t.expectations), Key: backup.NewKey(failed.Key)}
	cause := fmt.Errorf("key %.100q: %w", failed.Key, failed.Err)
	if failure.Index < 0 {
		failure.List, failure.Index = listIf, failed.Index
		cause = fmt.Errorf("%w: expected key %.100q %s", failed.Err, failed.Key, t.expectations[failed.Index])
	}
	failure.err = fmt.Errorf("%s[%d]: %w; nothing was changed", failure.List, failure.Index, cause)
	return failure
}

// A Failure identifies the condition or the operation that has made a transaction fail.
type Failure struct {
	List  string `json:"list"` // "if" or "then"
	Index int    `json:"index"`
	backup.Key
	err error
}

func (f *Failure) Error() string { return f.err.Error() }
func (f *Failure) Unwrap() error { return f.err }
