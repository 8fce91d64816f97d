package txnworkload

import (
	"context"
	"errors"

	"github.com/rondo/rondo/node"
)

// A StepKind is the operation of a Step.
type StepKind uint8

// The kinds of step.
const (
	StepRead   StepKind = iota // sets Value, which is empty if the key is absent
	StepAppend                 // appends Value
	StepAdd                    // adds Amount to an integer
)

// A Step is one operation of a transaction.
type Step struct {
	Kind       StepKind
	Key, Value string
	Amount     int64
}

// A Transport runs steps as one transaction. Its errors are those of a node.Node.
type Transport func(context.Context, []Step) error

// NewTxnTransport uses Txn, so that every step reads its key, and is validated at the commit.
func NewTxnTransport(ring node.KV) Transport {
	return func(ctx context.Context, steps []Step) error {
		return ring.Txn(ctx, func(tx *node.Tx) error {
			for i := range steps {
				if err := runStep(tx, &steps[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func runStep(tx *node.Tx, step *Step) error {
	if step.Kind == StepAdd {
		_, err := tx.Increment(step.Key, step.Amount)
		return err
	}
	item, err := tx.Get(step.Key)
	if err != nil && !errors.Is(err, node.ErrNotFound) {
		return err
	}
	if step.Kind == StepAppend {
		return tx.Put(step.Key, append(item.Value, step.Value...))
	}
	step.Value = string(item.Value)
	return nil
}

// NewBatchTransport uses AtomicBatch. That has no append, so a transaction with one uses Txn.
func NewBatchTransport(ring node.KV) Transport {
	return func(ctx context.Context, steps []Step) error {
		ops := make([]node.Op, len(steps))
		for i, step := range steps {
			switch step.Kind {
			case StepAppend:
				return NewTxnTransport(ring)(ctx, steps)
			case StepAdd:
				ops[i] = node.Op{Kind: node.OpIncrement, Key: step.Key, By: step.Amount}
			case StepRead:
				ops[i] = node.Op{Kind: node.OpGet, Key: step.Key}
			}
		}
		err := ring.AtomicBatch(ctx, ops)
		for i := range steps {
			steps[i].Value = string(ops[i].Item.Value)
		}
		return err
	}
}
