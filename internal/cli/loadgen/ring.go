package loadgen

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rondo/rondo/node"
)

// These limits keep enough requests in flight to saturate a ring, without overloading a slow one.
const (
	batchWorkerCount = 4
	maxBatchKeys     = 256
	maxBatchBytes    = 1 << 20
)

// A Ring adapts a Rondo ring to Store.
type Ring struct {
	Node node.Node
	// Timeout bounds each batch of Fill and Clear, or is zero for the default.
	Timeout time.Duration
}

// Get reads a key.
func (r Ring) Get(ctx context.Context, key string) error {
	_, err := r.Node.Get(ctx, key)
	return err
}

// Put writes a key.
func (r Ring) Put(ctx context.Context, key string, value []byte) error {
	_, err := r.Node.Put(ctx, key, value)
	return err
}

// Fill puts every key of w. Even on failure, it returns a count such that only keys
// with a lower index may exist.
func (r Ring) Fill(ctx context.Context, w Workload) (int, error) {
	value := w.newValueGenerator()
	size := min(maxBatchKeys, 1+maxBatchBytes/(w.ValueSize+1))
	return r.runBatches(ctx, w, size, func(key string) node.Op { return node.Op{Kind: node.OpPut, Key: key, Value: value()} })
}

// Clear deletes every key of w.
func (r Ring) Clear(ctx context.Context, w Workload) error {
	_, err := r.runBatches(ctx, w, maxBatchKeys, func(key string) node.Op { return node.Op{Kind: node.OpDelete, Key: key} })
	return err
}

func (r Ring) runBatches(ctx context.Context, w Workload, size int, newOp func(key string) node.Op) (int, error) {
	return w.forEachChunk(ctx, batchWorkerCount, size, func(from, to int) error {
		ops := make([]node.Op, to-from)
		for i := range ops {
			ops[i] = newOp(w.Key(from + i))
		}
		// A canceled put could still be applied after Clear.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cmp.Or(r.Timeout, node.DefaultTimeout))
		defer cancel()
		r.Node.Batch(ctx, ops)
		for i := range ops {
			if err := ops[i].Err; err != nil && !errors.Is(err, node.ErrNotFound) {
				return err
			}
		}
		return nil
	})
}
