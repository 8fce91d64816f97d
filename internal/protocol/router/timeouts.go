package router

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const (
	tickInterval = 50 * time.Millisecond
	// Timeout of an attempt at a live peer. It doubles with each timeout of the call, so that retries do
	// not amplify overload.
	attemptTimeout     = 500 * time.Millisecond
	maxBackoffExponent = 4
)

func (r *Router) checkTimeouts() {
	now := r.loop.Now().Mono
	expire := func(c *Call) {
		if now >= c.Deadline {
			r.Cancel(c)
		}
	}
	r.forEachCall(&r.queued, expire)
	r.forEachCall(&r.active, expire)
	r.forEachCall(&r.active, r.checkAttemptTimeout)
	r.ReleaseDedupRecords()
	if r.queued.Len() > 0 {
		r.health.AnnounceOverload()
	}
	if r.PendingCount() > 0 {
		r.timeoutTask.ScheduleAfter(tickInterval)
	}
}

func (r *Router) checkAttemptTimeout(c *Call) {
	if c.seq == 0 {
		return
	}
	overdue := r.loop.Since(c.sentAt.Mono) - 2*r.health.RoundTrip(c.target)
	if overdue < tickInterval {
		return
	}
	r.health.Probe(c.target)
	if overdue > attemptTimeout<<min(c.timeoutCount, maxBackoffExponent) {
		c.timeoutCount++
		r.locator.Find(c.Request.Point)
		r.abandonAttempt(c)
	}
}

// abandonStaleAttempts abandons attempts whose target is suspected, or is not a holder in a newer
// view.
func (r *Router) abandonStaleAttempts() {
	r.forEachCall(&r.active, func(c *Call) {
		if c.seq == 0 {
			return
		}
		v := r.table.Known(c.Request.Point)
		replaced := view.EpochOf(v) > c.epoch && !slices.Contains(view.PeerIDs(v.Holders), c.target)
		if replaced || r.health.IsSuspected(c.target) {
			r.abandonAttempt(c)
		}
	})
}

// AbandonAttemptsAt abandons the attempts in flight to peer, after a restart or a link failure.
func (r *Router) AbandonAttemptsAt(peer keyspace.PeerID) {
	if r.loads[peer].attempts > 0 {
		r.forEachCall(&r.active, func(c *Call) {
			if c.seq != 0 && c.target == peer {
				r.abandonAttempt(c)
			}
		})
	}
}

// ReleaseDedupRecords notifies data replicas that they can drop the dedup records of completed writes.
func (r *Router) ReleaseDedupRecords() {
	if len(r.writtenViews) == 0 {
		return
	}
	release := &replica.Release{Session: r.session, Below: r.seq + 1}
	r.forEachCall(&r.active, func(c *Call) {
		if seq := c.unresolvedWriteSeq(); seq != 0 {
			release.Except = append(release.Except, seq)
		}
	})
	slices.Sort(release.Except)
	var dataReplicas []keyspace.PeerID
	for v := range r.writtenViews {
		dataReplicas = append(dataReplicas, view.PeerIDs(v.DataReplicas())...)
	}
	clear(r.writtenViews)
	slices.Sort(dataReplicas)
	for _, peer := range slices.Compact(dataReplicas) {
		// Dedup records also expire, so do not open a connection for this.
		if r.health.StoreID(peer) != 0 && !r.health.IsSuspected(peer) {
			r.loop.Send(peer, release)
		}
	}
}
