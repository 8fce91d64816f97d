package demo

import (
	"context"
	"fmt"

	"github.com/rondo/rondo/node"
)

// samplesPerLoad is large enough for each peer's key count to approximate its share.
const samplesPerLoad = 1000

// Load stores samplesPerLoad new sample keys.
func (r *Ring) Load(ctx context.Context) error {
	r.mu.Lock()
	first := r.sampleKeyCount
	r.sampleKeyCount += samplesPerLoad
	r.mu.Unlock()

	ops := make([]node.Op, samplesPerLoad)
	for i := range ops {
		n := first + i + 1
		ops[i] = node.Op{Kind: node.OpPut, Key: fmt.Sprintf("sample:%d", n), Value: fmt.Appendf(nil, "This is sample number %d.", n)}
	}
	r.first.Batch(ctx, ops)
	for _, op := range ops {
		if op.Err != nil {
			return fmt.Errorf("%s: %w", op.Key, op.Err)
		}
	}
	return nil
}
