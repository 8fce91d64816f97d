package node

import (
	"context"

	"github.com/rondo/rondo/internal/admin"
	"github.com/rondo/rondo/internal/server"
)

// A kvClient implements KV: it translates operations to requests, and replies to results.
type kvClient struct {
	batches interface {
		NewBatch(opCount int) *server.Batch
		peerDescriber
	}
	reader  *server.LeasedReader // nil after Dial
	metrics *admin.Metrics       // may be nil
}

func (k *kvClient) Get(ctx context.Context, key string) (Item, error) {
	op := k.executeOp(ctx, Op{Kind: OpGet, Key: key})
	return op.Item, op.Err
}

func (k *kvClient) GetStale(ctx context.Context, key string) (Item, error) {
	op := k.executeOp(ctx, Op{Kind: OpGetStale, Key: key})
	return op.Item, op.Err
}

func (k *kvClient) Put(ctx context.Context, key string, value []byte, options ...WriteOption) (Version, error) {
	op := k.executeOp(ctx, Op{Kind: OpPut, Key: key, Value: value, Options: options})
	return op.Item.Version, op.Err
}

func (k *kvClient) Delete(ctx context.Context, key string, options ...WriteOption) error {
	return k.executeOp(ctx, Op{Kind: OpDelete, Key: key, Options: options}).Err
}

func (k *kvClient) Increment(ctx context.Context, key string, by int64, options ...WriteOption) (int64, error) {
	op := k.executeOp(ctx, Op{Kind: OpIncrement, Key: key, By: by, Options: options})
	return op.Sum, op.Err
}

func (k *kvClient) Expire(ctx context.Context, key string, options ...WriteOption) (Version, error) {
	op := k.executeOp(ctx, Op{Kind: OpExpire, Key: key, Options: options})
	return op.Item.Version, op.Err
}

func (k *kvClient) executeOp(ctx context.Context, op Op) Op {
	ops := [1]Op{op}
	k.Batch(ctx, ops[:])
	return ops[0]
}
