package server

import (
	"runtime"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/memstore"
)

const (
	// readWorkerCount is large enough that a long scan or a disk wait blocks no other read.
	readWorkerCount = 4
	// A worker completes up to maxReadsPerStep reads in one step of the loop.
	maxReadsPerStep = 64
	// It stops earlier after maxReadTimePerStep, which bounds the memory that large values use.
	maxReadTimePerStep = time.Millisecond
)

// An inlineStorage accesses a memory store within the step, because that never blocks.
type inlineStorage struct {
	store  *memstore.Store
	driver *driver
	full   bool // as last reported to the core
}

func (d *inlineStorage) Commit(batch *store.Batch, done func()) {
	_ = d.store.Commit(batch) // it cannot fail
	// Report a change before the completion, so that it applies to the client's next write.
	if full := d.store.Full(); full != d.full {
		d.full = full
		d.driver.stepNext(peer.DiskSpace{Full: full})
	}
	d.driver.stepNext(peer.Completion(done))
}

func (d *inlineStorage) Read(work func(store.Reader) error, done func()) {
	_ = work(d.store) // it cannot fail
	d.driver.stepNext(peer.Completion(done))
}

func (d *inlineStorage) Peek(point keyspace.Point, key string) (store.Entry, bool, bool) {
	return d.store.Peek(point, key)
}

// A diskStorage accesses a store from worker goroutines, outside the event loop.
type diskStorage struct {
	store        store.Store
	driver       *driver
	written      wake.Signal
	onFatalError func(error)
	metrics      Metrics // may be nil

	commits     chan commitJob
	readsQueued wake.Signal
	workers     sync.WaitGroup

	mu    sync.Mutex
	reads []readJob // bounded by the requesters' flow-control windows
}

type commitJob struct {
	batch *store.Batch
	done  func()
}

type readJob struct {
	work func(store.Reader) error
	done func()
}

func newDiskStorage(s store.Store, written wake.Signal, onFatalError func(error), metrics Metrics) *diskStorage {
	return &diskStorage{store: s, written: written, onFatalError: onFatalError, metrics: metrics, commits: make(chan commitJob, 1), readsQueued: make(wake.Signal, readWorkerCount)}
}

func (d *diskStorage) start(driver *driver) {
	d.driver = driver
	d.workers.Go(d.commitLoop)
	for range readWorkerCount {
		d.workers.Go(newReadWorker(d).readLoop)
	}
}

// stop waits for the jobs in progress. The driver must have stopped.
func (d *diskStorage) stop() {
	close(d.commits)
	close(d.readsQueued)
	d.workers.Wait()
}

// Commit never blocks, because the loop has at most one commit in flight.
func (d *diskStorage) Commit(batch *store.Batch, done func()) { d.commits <- commitJob{batch, done} }

func (d *diskStorage) commitLoop() {
	for job := range d.commits {
		// The other data replicas' fsyncs finish last, so let the link writers send first.
		// Yield twice, because the writers yield once themselves.
		runtime.Gosched()
		runtime.Gosched()
		startTime := time.Now()
		if err := d.store.Commit(job.batch); err != nil {
			d.onFatalError(err)
			return
		}
		if d.metrics != nil {
			d.metrics.ObserveSync(time.Since(startTime))
		}
		d.written.Notify()
		d.driver.step(peer.Completion(job.done))
	}
}

func (d *diskStorage) Read(work func(store.Reader) error, done func()) {
	d.mu.Lock()
	d.reads = append(d.reads, readJob{work, done})
	needsWorker := len(d.reads)%maxReadsPerStep == 1
	d.mu.Unlock()
	if needsWorker {
		d.readsQueued.Notify()
	}
}

func (d *diskStorage) Peek(point keyspace.Point, key string) (store.Entry, bool, bool) {
	return d.store.Peek(point, key)
}

func (d *diskStorage) dequeueReads() []readJob {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := min(len(d.reads), maxReadsPerStep)
	jobs := d.reads[:n:n]
	d.reads = d.reads[n:]
	return jobs
}

// A readWorker runs the reads of a diskStorage on one goroutine.
type readWorker struct {
	storage    *diskStorage
	finished   []readJob
	completion peer.Completion // completes the finished jobs; allocated once
}

func newReadWorker(storage *diskStorage) *readWorker {
	w := &readWorker{storage: storage}
	w.completion = func() {
		for _, job := range w.finished {
			job.done()
		}
	}
	return w
}

func (w *readWorker) readLoop() {
	for range w.storage.readsQueued {
		for jobs := w.storage.dequeueReads(); len(jobs) > 0; jobs = w.storage.dequeueReads() {
			if err := w.runReads(jobs); err != nil {
				w.storage.onFatalError(err)
				return
			}
		}
	}
}

func (w *readWorker) runReads(jobs []readJob) error {
	for len(jobs) > 0 {
		count := 0
		for startTime := time.Now(); count < len(jobs) && (count == 0 || time.Since(startTime) < maxReadTimePerStep); count++ {
			if err := jobs[count].work(w.storage.store); err != nil {
				return err
			}
		}
		w.finished, jobs = jobs[:count], jobs[count:]
		w.storage.driver.step(w.completion)
		clear(w.finished)
	}
	return nil
}
