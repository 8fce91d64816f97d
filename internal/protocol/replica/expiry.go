package replica

import (
	"time"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const (
	// One batch is in flight at a time, so that a mass expiry does not starve requests.
	expiryBatchSize = 2048
	// After a batch of busyExpiryBatchSize keys, the next scan does not wait for runGC.
	busyExpiryBatchSize = expiryBatchSize / 8
	busyExpiryInterval  = 100 * time.Millisecond
	// A batch's keys are polled until their deletes commit. The wait is bounded, because a hot key may
	// always have an uncommitted write.
	expiryPollInterval = 2 * time.Millisecond
	maxExpiryBatchWait = 250 * time.Millisecond
	// Once the batches have been full for maxExpiryLag, each admits only writesPerExpiryBatch writes. Any
	// of those may add an expiring key, so the backlog shrinks at every write rate.
	maxExpiryLag         = 500 * time.Millisecond
	writesPerExpiryBatch = expiryBatchSize * 3 / 4
)

// An expiryState tracks an owner's deletion of expired keys.
type expiryState struct {
	running      bool // from a scan until its deletes have committed
	behind       bool // the last batch was full
	behindSince  time.Duration
	limitsWrites bool
	writeCredits int
}

// tryAdmitWrite reports whether a write may run now, and if so counts it.
func (x *expiryState) tryAdmitWrite() bool {
	x.writeCredits--
	return !x.limitsWrites || x.writeCredits >= 0
}

func (x *expiryState) recordBatch(keyCount int, now time.Duration) {
	if !x.behind {
		x.behindSince = now
	}
	x.behind = keyCount == expiryBatchSize
	x.limitsWrites, x.writeCredits = x.behind && now-x.behindSince >= maxExpiryLag, writesPerExpiryBatch
}

// expireKeys deletes expired keys by issuing internal reads, which turn into deletes at the owner.
func (o *Owner) expireKeys() {
	if o.expiry.running {
		return
	}
	var arcs []keyspace.Arc
	for arc, session := range o.sessions.All() {
		if session != nil && session.serving {
			arcs = append(arcs, arc)
		}
	}
	if len(arcs) == 0 {
		o.expiry = expiryState{}
		return
	}
	o.expiry.running = true
	var expired []store.Entry
	now := o.loop.Now().UnixMilli()
	o.loop.Disk.Read(func(reader store.Reader) (err error) {
		expired, err = reader.Expired(arcs, now, expiryBatchSize)
		return err
	}, func() { o.deleteExpired(expired) })
}

func (o *Owner) deleteExpired(expired []store.Entry) {
	if o.expiry.limitsWrites {
		o.queue.retryTask.Schedule()
	}
	o.expiry.recordBatch(len(expired), o.loop.Now().Mono)
	for _, e := range expired {
		o.dispatchCall(call{Request: &Request{Op: OpGetAtOwner, Point: e.Point, Key: e.Key}})
	}
	if len(expired) < busyExpiryBatchSize {
		o.expiry.running = false
		return
	}
	o.awaitExpiryBatch(expired, o.loop.Now().Mono+maxExpiryBatchWait)
}

// awaitExpiryBatch starts the next scan once the deletes of pending have left the store.
func (o *Owner) awaitExpiryBatch(pending []store.Entry, deadline time.Duration) {
	o.loop.After(expiryPollInterval, func() {
		for len(pending) > 0 && !o.hasPendingCall(&pending[0]) {
			pending = pending[1:]
		}
		// A queued delete is not in its session yet.
		if (len(pending) > 0 || o.inFlightBytes > maxInFlightBytes) && o.loop.Now().Mono < deadline {
			o.awaitExpiryBatch(pending, deadline)
			return
		}
		if o.expiry.running = false; o.expiry.behind {
			o.expireKeys()
		} else {
			o.loop.After(busyExpiryInterval, o.expireKeys)
		}
	})
}

func (o *Owner) hasPendingCall(e *store.Entry) bool {
	session := o.sessions.At(e.Point)
	return session != nil && (session.latestOps[e.Key] != nil || session.loading[e.Key] != nil)
}
