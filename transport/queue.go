package transport

import "iter"

const (
	// batchSize is the target frame size. It is large enough to amortize a write, and small enough
	// that the reader works while the writer encodes.
	batchSize = 256 << 10
	// The queue limits exceed the protocol's flow-control windows, so only a link to a peer that has
	// stopped reading reaches them.
	maxQueuedBytes    = 160 << 20
	maxQueuedMessages = 1 << 20
)

// A queue holds messages that wait for a link's writer.
type queue struct {
	messages []any
	sizes    []int
	bytes    int
	dropped  int
}

// push adds a message, or drops it if the queue is full.
func (q *queue) push(message any, size int) {
	size = max(size, 0)
	if size > maxQueuedBytes-q.bytes || len(q.messages) == maxQueuedMessages {
		q.dropped++
		return
	}
	q.messages = append(q.messages, message)
	q.sizes = append(q.sizes, size)
	q.bytes += size
}

// drain empties the queue, yielding each frame's messages and estimated size. Only a
// single-message frame can exceed batchSize.
func (q *queue) drain() iter.Seq2[[]any, int] {
	return func(yield func([]any, int) bool) {
		messages, sizes := q.messages, q.sizes
		*q = queue{messages: messages[:0], sizes: sizes[:0]}
		for len(messages) > 0 {
			n, size := 1, sizes[0]
			for ; n < len(sizes) && size+sizes[n] <= batchSize; n++ {
				size += sizes[n]
			}
			if !yield(messages[:n], size) {
				return
			}
			clear(messages[:n]) // the slice is reused, so drop the references
			messages, sizes = messages[n:], sizes[n:]
		}
	}
}
