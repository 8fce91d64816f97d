package node

import (
	"cmp"
	"math"
	"time"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
)

// opNames has the metrics' label for each OpKind. Others count as OpGet.
var opNames = [...]string{OpGet: "get", OpGetStale: "get_stale", OpPut: "put", OpDelete: "delete", OpIncrement: "increment", OpExpire: "expire"}

// closestOpKinds has the OpKind under which each kind of write command counts.
var closestOpKinds = [math.MaxUint8 + 1]OpKind{
	command.KindPut: OpPut, command.KindAppend: OpPut, command.KindSetRange: OpPut, command.KindDelete: OpDelete,
	command.KindIncrement: OpIncrement, command.KindIncrementFloat: OpIncrement, command.KindExpire: OpExpire,
}

// observeBatch records the duration of the whole batch for each op: the latency that its caller saw.
func (k *kvClient) observeBatch(ops []Op, startTime time.Time) {
	seconds := time.Since(startTime).Seconds()
	for i := range ops {
		kind := ops[i].Kind
		if int(kind) >= len(opNames) {
			kind = OpGet
		}
		k.metrics.ObserveRequest(int(kind), ops[i].Err, seconds)
	}
}

// observeSteps is observeBatch for the commands of a transaction or pipeline.
func (k *kvClient) observeSteps(steps []kv.Step, startTime time.Time) {
	seconds := time.Since(startTime).Seconds()
	for i := range steps {
		step := &steps[i]
		k.metrics.ObserveRequest(int(closestOpKinds[step.Command.Kind]), cmp.Or(step.Err, kv.NewStatusError(step.Result.Status)), seconds)
	}
}
