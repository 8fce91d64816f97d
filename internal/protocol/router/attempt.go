package router

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const (
	// A rejected write is not retried this close to its deadline. The next rejection could arrive too
	// late, turning "unavailable" into "outcome unknown".
	minRetryBudget = 200 * time.Millisecond
	// After this many calls, a client is assumed to be long-lived and connects to every holder.
	warmupCallCount = 8
	// This many attempts of a call only wait for a connection or a view. Later ones also search and probe.
	passiveAttemptCount = 2
)

// startAttempt sends the next attempt of c, or schedules a retry if no target is reachable.
func (r *Router) startAttempt(c *Call) {
	c.attemptCount++
	v := r.table.Known(c.Request.Point)
	if c.Request.Op == replica.OpPrepare && c.inDoubtSeq == 0 && view.EpochOf(v) > c.Request.Epoch {
		r.finishCall(c, &replica.Reply{Status: replica.StatusOutdated})
		return
	}
	var target keyspace.PeerID
	if v != nil && v.Epoch >= c.epoch {
		target = r.chooseTarget(c, v)
	}
	if target == "" {
		if v == nil || c.attemptCount > passiveAttemptCount {
			r.locator.Find(c.Request.Point)
		}
		r.scheduleRetry(c)
		return
	}
	now := r.loop.Now()
	isNewWrite := c.Request.Op.IsWrite() && c.inDoubtSeq == 0
	if isNewWrite && len(c.awaited) > 0 && v.Epoch == c.epoch && c.Deadline-now.Mono < minRetryBudget+r.health.RoundTrip(target) {
		r.scheduleRetry(c)
		return
	}

	if v.Epoch > c.epoch {
		c.awaited, c.minCopies = nil, 0 // they applied to an earlier view
	}
	c.seq, c.target, c.sentAt, c.view, c.epoch = r.nextSeq(), target, now, v, v.Epoch
	r.attempts[c.seq] = c
	r.loads.add(target, now.Mono)
	r.loop.Send(target, r.buildRequest(c))
}

func (r *Router) buildRequest(c *Call) *replica.Request {
	q := c.Request
	switch {
	case c.inDoubtSeq != 0:
		q = replica.Request{Op: replica.OpQueryOutcome, Point: q.Point, Key: q.Key, QueriedSeq: c.inDoubtSeq}
	case c.redirectToOwner:
		q.Op = replica.OpGetAtOwner
	case q.Op.IsWrite():
		q.BootID = r.health.BootID(c.target)
	}
	q.Session, q.Seq, q.Epoch = r.session, c.seq, c.epoch
	return &q
}

// chooseTarget returns the peer for the next attempt of c, or "" if no candidate is reachable. It
// probes candidates of unknown health, and updates c.awaited if it returns "".
func (r *Router) chooseTarget(c *Call, v *view.View) keyspace.PeerID {
	candidates := v.Holders[:1]
	switch op := c.Request.Op; {
	case op == replica.OpGetStale && c.rejectionCount > 0:
		// Any former holder may still have a copy.
		all := v.Participants()
		candidates = all[c.attemptCount%len(all):][:1]
	case op.IsServedByAnyHolder() && !c.redirectToOwner:
		candidates = v.Holders
	}
	best := r.pickLeastLoaded(candidates, r.CallCount >= warmupCallCount)
	if best == "" {
		best = r.pickLeastLoaded(candidates, true)
	}
	if best == "" && c.attemptCount == 1 && !c.Request.Op.IsWrite() && r.table.Self.Store != 0 {
		// A peer's views, unlike a client's, are fresh, so a holder that it has never contacted is very likely
		// up.
		if m := candidates[int(r.CallCount)%len(candidates)]; m.State(r.health) == health.StateUnknown {
			best = m.Peer
		}
	}
	if best == "" {
		r.updateAwaited(c, v)
	}
	return best
}

// pickLeastLoaded prefers this peer, and then the reachable candidate with the lowest cost, which spreads a
// hot key over its holders. It has the failure detector track the candidates that it considers.
func (r *Router) pickLeastLoaded(candidates []view.ReplicaID, allowUnknownPeers bool) (best keyspace.PeerID) {
	now := r.loop.Now().Mono
	for i := range candidates {
		m := candidates[(i+int(r.CallCount))%len(candidates)]
		if m == r.table.Self {
			return m.Peer
		}
		state := m.State(r.health)
		if state == health.StateUnknown && !allowUnknownPeers {
			continue
		}
		r.health.Track(m.Peer)
		if state == health.StateSuspected || !r.health.IsReachable(m.Peer) {
			continue
		}
		if best == "" || r.loads.cost(m.Peer, now) < r.loads.cost(best, now) {
			best = m.Peer
		}
	}
	return best
}

func (r *Router) updateAwaited(c *Call, v *view.View) {
	c.awaited, c.minCopies = nil, 0
	for _, m := range v.DataReplicas() {
		if m.IsDown(r.health) {
			c.awaited = append(c.awaited, m.Peer)
		} else if c.attemptCount > passiveAttemptCount {
			r.health.Probe(m.Peer)
		}
	}
}

func (r *Router) endAttempt(c *Call) {
	if c.seq == 0 {
		return
	}
	delete(r.attempts, c.seq)
	if c.Request.Op.IsWrite() {
		r.writtenViews[c.view] = true
	}
	r.loads.remove(c.target)
	c.seq = 0
}

// abandonAttempt stops waiting for the current attempt of c and schedules a retry. A write is then
// in doubt, so its next attempt is an OpQueryOutcome.
func (r *Router) abandonAttempt(c *Call) {
	if c.inDoubtSeq == 0 {
		c.inDoubtSeq, c.inDoubtSince = c.unresolvedWriteSeq(), c.sentAt
	}
	seq := c.seq
	r.endAttempt(c)
	c.redirectToOwner = false
	if !c.Request.Op.IsWrite() {
		c.abandonedSeqs, r.attempts[seq] = append(c.abandonedSeqs, seq), c
	}
	r.scheduleRetry(c)
}
