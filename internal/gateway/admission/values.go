package admission

import (
	"context"
	"errors"

	"github.com/rondo/rondo/node"
)

// CopyFactor is the memory that a value in transit needs for each of its bytes: it exists once in a
// gateway's buffer, and once in the ring's request or reply.
const CopyFactor = 2

// valueSizes are the size limits of successive attempts to read a value of unknown size. The first needs
// no charge, and the second a small one.
var valueSizes = [...]int{8 << 10, 1 << 20, node.MaxValueSize}

// A valueRead is the state of a client's calls of ReadValue.
type valueRead struct {
	ops           [1]node.Op // a field, to avoid an allocation for each read
	lastValueSize int
}

// ReadValue runs the get op with memory reserved for its value, in addition to usedBytes. A MaxSize in op
// says that the value is known to be larger. reserve must call Reserve for usedBytes and extraBytes more.
func (client *Client) ReadValue(ctx context.Context, ring node.Node, op node.Op, usedBytes int, reserve func(extraBytes int) error) (node.Item, error) {
	read := &client.read
	defer clear(read.ops[:])
	for _, size := range valueSizes {
		if size <= op.MaxSize {
			continue
		}
		// Another attempt costs a disk read or a round trip, so use more memory while it is plentiful.
		generousSize := min(max(size, 4*read.lastValueSize), node.MaxValueSize)
		if client.TryReserve(usedBytes + CopyFactor*generousSize) {
			size = generousSize
		} else if err := reserve(CopyFactor * size); err != nil {
			return node.Item{}, err
		}
		op.MaxSize, op.Err = size, nil
		read.ops[0] = op
		ring.Batch(ctx, read.ops[:])
		if !errors.Is(read.ops[0].Err, node.ErrTooLarge) || len(op.Key) > node.MaxKeySize {
			break
		}
		client.Shrink(usedBytes) // so as not to hold memory while waiting for more
	}
	read.lastValueSize = len(read.ops[0].Item.Value)
	return read.ops[0].Item, read.ops[0].Err
}
