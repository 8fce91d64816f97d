package eventloop

import (
	"container/heap"
	"time"
)

// A TimerQueue orders callbacks by deadline, then by insertion order. The zero value is empty.
type TimerQueue struct {
	timers  timerHeap
	lastSeq uint64
}

// Add inserts f with the deadline at.
func (q *TimerQueue) Add(at time.Duration, f func()) {
	q.lastSeq++
	heap.Push(&q.timers, timer{at, q.lastSeq, f})
}

// Next returns the earliest deadline. ok is false if the queue is empty.
func (q *TimerQueue) Next() (at time.Duration, ok bool) {
	if len(q.timers) == 0 {
		return 0, false
	}
	return q.timers[0].at, true
}

// Pop removes and returns the earliest callback. The queue must not be empty.
func (q *TimerQueue) Pop() func() { return heap.Pop(&q.timers).(timer).run }

type timer struct {
	at  time.Duration
	seq uint64
	run func()
}

type timerHeap []timer

func (h timerHeap) Len() int      { return len(h) }
func (h timerHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h timerHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].seq < h[j].seq
}
func (h *timerHeap) Push(x any) { *h = append(*h, x.(timer)) }
func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	x := (*h)[last]
	(*h)[last] = timer{}
	*h = (*h)[:last]
	return x
}
