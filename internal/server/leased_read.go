package server

import (
	"slices"
	"sync/atomic"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/memstore"
)

// MaxReadGroupSize is the number of gets that share one clock read and each lock acquisition.
const MaxReadGroupSize = 32

// A LeasedReader serves gets from the local store under a read lease, without a step of the loop.
type LeasedReader struct {
	driver      *driver
	store       store.Store
	servedCount atomic.Int64
}

// A LeasedRead is one get of a group.
type LeasedRead struct {
	Key string
	// Valid says that Result has the result. Otherwise the get needs a request.
	Valid bool
	replica.LeasedRead
}

// ReadGroup tries to serve each of reads. points has the points of their keys.
func (r *LeasedReader) ReadGroup(points []keyspace.Point, reads []LeasedRead) {
	d, now := r.driver, r.driver.now()
	d.mu.RLock()
	reader := d.core.Peer().Replica.Reader
	if !d.stopped {
		for i := range reads {
			reader.Begin(&reads[i].LeasedRead, points[i], reads[i].Key, now)
		}
	}
	d.mu.RUnlock()

	if memory, ok := r.store.(*memstore.Store); ok {
		memory.Prefetch(points)
	}
	for i := range reads {
		if reads[i].NeedsRenewal {
			d.renewLease(points[i])
		}
		_ = reads[i].Load(r.store) // the read is then invalid, and the loop reports the error
	}

	servedCount := 0
	d.mu.RLock()
	reader = d.core.Peer().Replica.Reader
	for i := range reads {
		reads[i].Valid = reader.Validate(&reads[i].LeasedRead, now)
		if reads[i].Valid {
			servedCount++
		}
	}
	d.mu.RUnlock()
	r.servedCount.Add(int64(servedCount))
}

// ReadSnapshot tries to serve all of reads as of one moment, and reports whether it has.
func (r *LeasedReader) ReadSnapshot(points []keyspace.Point, reads []LeasedRead) bool {
	for start := 0; start < len(reads); start += MaxReadGroupSize {
		end := min(start+MaxReadGroupSize, len(reads))
		r.ReadGroup(points[start:end], reads[start:end])
		for i := start; i < end; i++ {
			if !reads[i].Valid {
				return false
			}
		}
	}
	if len(reads) == 1 {
		return true
	}
	now := r.driver.now()
	for group := range slices.Chunk(reads, MaxReadGroupSize) {
		if !r.areUnchanged(group, now) {
			return false
		}
	}
	return true
}

func (r *LeasedReader) areUnchanged(reads []LeasedRead, now eventloop.Time) bool {
	r.driver.mu.RLock()
	defer r.driver.mu.RUnlock()
	reader := r.driver.core.Peer().Replica.Reader
	for i := range reads {
		if !reader.IsUnchanged(&reads[i].LeasedRead, now) {
			return false
		}
	}
	return true
}

// ServedCount returns the number of gets that r has served.
func (r *LeasedReader) ServedCount() int64 { return r.servedCount.Load() }
