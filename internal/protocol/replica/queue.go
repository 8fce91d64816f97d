package replica

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
)

const (
	// A request waits this long for a repair or for in-flight capacity. It is then rejected, so that its
	// sender knows that it had no effect.
	maxQueueDelay = 100 * time.Millisecond
	// Above this queue size, requests are rejected immediately.
	maxQueueBytes = maxInFlightBytes
)

// A pendingQueue is a FIFO of the requests that the owner cannot execute yet.
type pendingQueue struct {
	calls       []queuedCall
	sizeBytes   int
	retryTask   *eventloop.Task
	timeoutTask *eventloop.Task
}

type queuedCall struct {
	call
	enqueuedAt time.Duration
}

func (o *Owner) enqueueCall(c call) {
	if o.queue.sizeBytes > maxQueueBytes {
		o.rejectCall(c)
		return
	}
	o.queue.calls = append(o.queue.calls, queuedCall{c, o.loop.Now().Mono})
	o.queue.sizeBytes += c.Size()
	o.queue.timeoutTask.ScheduleAfter(maxQueueDelay)
}

func (o *Owner) retryQueuedCalls() {
	calls := o.queue.calls
	o.queue.calls, o.queue.sizeBytes = nil, 0
	for _, c := range calls {
		before := len(o.queue.calls)
		o.dispatchCall(c.call)
		if len(o.queue.calls) > before {
			o.queue.calls[before].enqueuedAt = c.enqueuedAt
		}
	}
}

func (o *Owner) rejectTimedOutCalls() {
	hasTimedOut := func(c queuedCall) bool { return o.loop.Since(c.enqueuedAt) >= maxQueueDelay }
	for _, c := range o.queue.calls {
		if hasTimedOut(c) {
			o.rejectCall(c.call)
		} else {
			o.queue.timeoutTask.ScheduleAfter(max(maxQueueDelay-o.loop.Since(c.enqueuedAt), maxQueueDelay/4))
		}
	}
	o.queue.remove(hasTimedOut)
}

// cancel removes the attempt (session, seq), so that it cannot execute after an OpQueryOutcome for it.
func (q *pendingQueue) cancel(session, seq uint64) {
	q.remove(func(c queuedCall) bool { return c.Session == session && c.Seq == seq })
}

func (q *pendingQueue) remove(match func(queuedCall) bool) {
	q.calls, q.sizeBytes = slices.DeleteFunc(q.calls, match), 0
	for _, c := range q.calls {
		q.sizeBytes += c.Size()
	}
}
