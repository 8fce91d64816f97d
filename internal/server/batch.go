package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/keyspace"
)

// A Batch whose jobs capacity exceeds maxPooledJobs is not returned to the pool.
const maxPooledJobs = 1024

// A Batch runs the requests of several operations concurrently, and those on the same key sequentially.
type Batch struct {
	driver       *driver
	jobs         []batchJob
	opCount      int
	lastJobByKey map[string]*batchJob // the most recently added job of each key
	start        peer.StartCalls      // the first job of each key
	pendingCount int
	done         chan struct{}

	// Scratch buffers for LeasedReader.ReadGroup.
	points [MaxReadGroupSize]keyspace.Point
	reads  [MaxReadGroupSize]LeasedRead
}

// CheckKeySize returns ErrTooLarge if key exceeds command.MaxKeySize. name is its label in the error text.
func CheckKeySize(name, key string) error {
	if len(key) > command.MaxKeySize {
		return fmt.Errorf("the %s is %w: %d bytes, and the limit is 64 KiB", name, apierror.ErrTooLarge, len(key))
	}
	return nil
}

// A batchJob is the router call for one operation.
type batchJob struct {
	router.Call
	opIndex int
	reply   *replica.Reply
}

var batchPool = sync.Pool{New: func() any { return &Batch{lastJobByKey: map[string]*batchJob{}, done: make(chan struct{}, 1)} }}

func newBatch(driver *driver, opCount int) *Batch {
	b := batchPool.Get().(*Batch)
	b.driver, b.opCount = driver, opCount
	return b
}

// Release ends the use of b.
func (b *Batch) Release() {
	if cap(b.jobs) > maxPooledJobs {
		return
	}
	for i := range b.jobs {
		b.jobs[i] = batchJob{Done: b.jobs[i].Done}
	}
	clear(b.lastJobByKey)
	b.start.Calls = b.start.Calls[:0]
	b.driver, b.jobs = nil, b.jobs[:0]
	batchPool.Put(b)
}

// ReadBuffers returns the arguments of a ReadGroup of count gets. The caller must clear reads afterwards.
func (b *Batch) ReadBuffers(count int) (points []keyspace.Point, reads []LeasedRead) {
	return b.points[:count], b.reads[:count]
}

// HasKey reports whether an earlier operation of b has a request for key.
func (b *Batch) HasKey(key string) bool { return b.lastJobByKey[key] != nil }

// Len returns the number of requests.
func (b *Batch) Len() int { return len(b.jobs) }

// Result returns the operation of the request at index, and its reply once Run has succeeded.
func (b *Batch) Result(index int) (opIndex int, reply *replica.Reply) {
	return b.jobs[index].opIndex, b.jobs[index].reply
}

// Add adds the request for the operation at opIndex, which must increase with each call.
func (b *Batch) Add(request *replica.Request, opIndex int) {
	if len(b.jobs) == 0 && cap(b.jobs) < b.opCount-opIndex {
		b.jobs = make([]batchJob, 0, b.opCount-opIndex) // allocated once, because pointers to jobs must stay valid
	}
	b.jobs = b.jobs[:len(b.jobs)+1]
	j := &b.jobs[len(b.jobs)-1]
	j.Request, j.opIndex = *request, opIndex
	if j.Done == nil {
		j.Done = func(reply *replica.Reply) { b.completeJob(j, reply) }
	}
	if previous := b.lastJobByKey[request.Key]; previous != nil {
		previous.Next = &j.Call
	} else {
		b.start.Calls = append(b.start.Calls, &j.Call)
	}
	if opIndex+1 < b.opCount {
		b.lastJobByKey[request.Key] = j
	}
}

// Run waits for the reply to every request, or returns an error before any has started.
// See router.Call for failedPeerTimeout.
func (b *Batch) Run(ctx context.Context, failedPeerTimeout time.Duration) error {
	b.pendingCount = len(b.jobs)
	if b.pendingCount == 0 {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", apierror.ErrUnavailable, err)
	}
	driver := b.driver
	var deadline time.Duration
	if at, ok := ctx.Deadline(); ok {
		deadline = at.Sub(driver.startTime)
	}
	for i := range b.jobs {
		b.jobs[i].Deadline, b.jobs[i].FailedPeerTimeout = deadline, failedPeerTimeout
	}
	running := driver.stepForClient(&b.start)
	if !running {
		return apierror.ErrClosed
	}
	select {
	case <-b.done:
	case <-ctx.Done():
		calls := make([]*router.Call, len(b.jobs))
		for i := range b.jobs {
			calls[i] = &b.jobs[i].Call
		}
		driver.step(peer.CancelCalls{Calls: calls})
		<-b.done
	}
	return nil
}

func (b *Batch) completeJob(j *batchJob, reply *replica.Reply) {
	j.reply = reply
	b.pendingCount--
	if b.pendingCount == 0 {
		b.done <- struct{}{}
	}
}
