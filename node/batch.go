package node

import (
	"context"
	"time"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/keyspace"
)

func (k *kvClient) Batch(ctx context.Context, ops []Op) {
	if k.metrics != nil {
		defer k.observeBatch(ops, time.Now())
	}
	for i := range ops {
		op := &ops[i]
		op.Item, op.Sum, op.Err = Item{}, 0, op.validate()
	}
	batch := k.batches.NewBatch(len(ops))
	defer batch.Release()
	for index := 0; index < len(ops); {
		op, getCount := &ops[index], k.countLocalGets(ops[index:])
		if getCount > 0 {
			k.readGroup(batch, ops[index:index+getCount], index)
		} else if op.Err == nil {
			op.addRequest(batch, qualifyKey(op.Key), keyspace.PointOf(op.Key), index)
		}
		index += max(getCount, 1)
	}
	err := batch.Run(ctx, kv.OptionsFrom(ctx).FailedPeerTimeout)
	for i := range batch.Len() {
		opIndex, reply := batch.Result(i)
		switch op := &ops[opIndex]; {
		case err != nil:
			op.Err = err
		case reply.Status != replica.StatusOK:
			op.Err = kv.NewReplyError(reply, k.client.Peers)
		default:
			op.setResult(&reply.Results.First)
		}
	}
}

var getCommand = command.Command{Kind: command.KindGet}

// countLocalGets returns the number of leading ops that can form a group of leased reads.
func (k *kvClient) countLocalGets(ops []Op) (count int) {
	if k.client.Reader == nil {
		return 0
	}
	for count < min(len(ops), server.MaxReadGroupSize) && ops[count].Kind == OpGet && ops[count].Err == nil {
		count++
	}
	return count
}

// readGroup serves the gets that a read lease covers, and adds the others to batch.
// firstIndex is the index of gets[0] among the batch's ops.
func (k *kvClient) readGroup(batch *server.Batch, gets []Op, firstIndex int) {
	points, reads := batch.ReadBuffers(len(gets))
	defer clear(reads)
	for i := range gets {
		points[i] = keyspace.PointOf(gets[i].Key)
		reads[i].Key, reads[i].Command, reads[i].Limit = qualifyKey(gets[i].Key), &getCommand, gets[i].MaxSize
	}
	k.client.Reader.ReadGroup(points, reads)
	for i := range gets {
		switch op, read := &gets[i], &reads[i]; {
		case !read.Valid || batch.HasKey(read.Key):
			op.addRequest(batch, read.Key, points[i], firstIndex+i)
		case read.RequiredLimit > 0:
			op.Err = ErrTooLarge
		default:
			op.setResult(&read.Result)
		}
	}
}
