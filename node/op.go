package node

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// An OpKind selects an Op's operation. Each kind but OpCheck corresponds to a method of Node.
type OpKind uint8

// The kinds of Op.
const (
	OpGet OpKind = iota
	OpGetStale
	OpPut
	OpDelete
	OpIncrement
	OpExpire
	OpCheck // tests the conditions in Options, and changes nothing
)

// An Op holds one operation of a Batch or an AtomicBatch, and its result.
type Op struct {
	Kind    OpKind
	Key     string
	Value   []byte // for OpPut
	By      int64  // for OpIncrement
	Options []WriteOption
	// MaxSize, if not zero, makes a get of a larger value fail with ErrTooLarge. That
	// bounds the memory of a Batch. AtomicBatch ignores it.
	MaxSize int
	// Borrow lets a get skip copying the value, which may then alias the store's memory
	// and must not be modified.
	Borrow bool

	Item Item  // the result of a get; a write sets only Key and Version
	Sum  int64 // the result of OpIncrement
	Err  error
}

var commandKinds = [...]command.Kind{
	OpGet: command.KindGet, OpGetStale: command.KindGet, OpPut: command.KindPut, OpDelete: command.KindDelete,
	OpIncrement: command.KindIncrement, OpExpire: command.KindExpire, OpCheck: command.KindStat,
}

func (op *Op) validate() error {
	switch {
	case int(op.Kind) >= len(commandKinds):
		return apierror.Invalidf("unknown Op.Kind %d", op.Kind)
	case len(op.Key) > MaxKeySize:
		return server.CheckKeySize("key", op.Key)
	case len(op.Value) > MaxValueSize:
		return fmt.Errorf("the value is %w: %d bytes, and the limit is 16 MiB", ErrTooLarge, len(op.Value))
	default:
		return nil
	}
}

// buildCommand translates a validated op.
func (op *Op) buildCommand() (c command.Command, err error) {
	c.Kind = commandKinds[op.Kind]
	switch op.Kind {
	case OpGet, OpGetStale:
		return c, nil
	case OpPut:
		c.Value, c.Expiry.Mode = bytes.Clone(op.Value), command.ExpiryNever
	case OpExpire:
		c.Expiry.Mode = command.ExpiryNever
	case OpIncrement:
		c.Number = op.By
	}
	if len(op.Options) > 0 {
		err = collectOptions(op.Options).apply(&c)
	}
	return c, err
}

// addRequest adds the request of a validated op to batch, or sets op.Err. key is the stored form of op.Key.
func (op *Op) addRequest(batch *server.Batch, key string, point keyspace.Point, opIndex int) {
	var commands command.List
	commands.First, op.Err = op.buildCommand()
	if op.Err != nil {
		return
	}
	request := replica.NewRequest(key, point, &commands)
	request.Limit = op.MaxSize
	if op.Kind == OpGetStale {
		request.Op = replica.OpGetStale
	}
	batch.Add(&request, opIndex)
}

// qualifyKey returns the stored form of a key of the API.
func qualifyKey(key string) string { return store.QualifyKey(0, key) }

func newItem(key string, result *command.Result, borrow bool) Item {
	item := Item{Key: key, Value: slices.Clip(result.Value), Version: result.Version}
	if !borrow {
		item.Value = append([]byte{}, result.Value...)
	}
	if result.Expires != 0 {
		item.Expires = time.UnixMilli(result.Expires)
	}
	return item
}

func (op *Op) setResult(result *command.Result) {
	op.Err = kv.NewStatusError(result.Status)
	switch {
	case op.Err != nil:
	case op.Kind <= OpGetStale:
		op.Item = newItem(op.Key, result, op.Borrow)
	case op.Kind == OpCheck:
		op.Item = Item{Key: op.Key}
	default:
		op.Item, op.Sum = Item{Key: op.Key, Version: result.Version}, result.Number
	}
}
