package workload

import (
	"context"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/node"
)

// A Transport sends an operation to a ring, and fills in its result. Its errors are those of a node.Node.
type Transport func(context.Context, *history.Op) error

// NewNodeTransport uses the Go API.
func NewNodeTransport(n node.Node) Transport {
	return func(ctx context.Context, op *history.Op) error { return sendToNode(ctx, n, op) }
}

func sendToNode(ctx context.Context, n node.Node, op *history.Op) (err error) {
	switch op.Kind {
	case history.Get:
		var item node.Item
		item, err = n.Get(ctx, op.Key)
		op.Value, op.Version = string(item.Value), item.Version
	case history.Put:
		op.Version, err = n.Put(ctx, op.Key, []byte(op.Value))
	case history.PutIfAbsent:
		op.Version, err = n.Put(ctx, op.Key, []byte(op.Value), node.IfAbsent())
	case history.PutIfVersion:
		op.Version, err = n.Put(ctx, op.Key, []byte(op.Value), node.IfVersion(op.IfVersion))
	case history.Delete:
		err = n.Delete(ctx, op.Key)
	case history.Increment:
		op.Sum, err = n.Increment(ctx, op.Key, op.By)
	}
	return err
}
