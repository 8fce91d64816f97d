package admission

import (
	"cmp"
	"slices"
	"time"
)

const (
	evictionInterval = 50 * time.Millisecond
	// A client that has stalled this long is evicted for a small waiter, or for a large one. The
	// former exceeds TCP's minimum retransmission timeout of 200 ms.
	smallStallTimeout = 400 * time.Millisecond
	largeStallTimeout = time.Second
	// overdraftTimeout bounds how long a client that never stalls can keep the overdraft from waiters.
	overdraftTimeout = 30 * time.Second
)

func (c *Controller) scheduleEviction() {
	dueAt := c.now() + evictionInterval
	c.memory.evictionTimer = time.AfterFunc(evictionInterval, func() {
		for _, victim := range c.selectVictims(dueAt) {
			c.evictions[victim.gateway][resourceMemory].Add(1)
			c.log.Warn().Stringer("gateway", victim.gateway).Msg("disconnected a slow client, because others were waiting for its memory")
			victim.disconnect()
		}
	})
}

// selectVictims marks the clients to evict for the current waiters, and schedules the next round.
func (c *Controller) selectVictims(dueAt time.Duration) (victims []*Client) {
	pool, now := &c.memory, c.now()
	pool.mu.Lock()
	defer pool.mu.Unlock()
	smallDemand, largeDemand := pool.sumDemand(now - evictionInterval)
	// If this timer was late, a connection's goroutine may be late too, through no fault of its client.
	lateness := now - dueAt
	if smallDemand > 0 {
		victims = c.markStalled(victims, smallStallTimeout+lateness, c.config.SharedBytes-smallDemand)
		c.rejectWaitingHolders(now)
	}
	if largeDemand > 0 {
		victims = c.markStalled(victims, largeStallTimeout+lateness, c.config.SharedBytes/2-largeDemand)
	}
	if holder := pool.overdraft.Load(); holder != nil && !holder.isEvicted && smallDemand+largeDemand > 0 {
		isOverdue := now-pool.overdraftSince > overdraftTimeout && now-pool.waiters[0].since > largeStallTimeout
		if isOverdue || holder.measureStall() > largeStallTimeout+lateness {
			holder.isEvicted = true
			victims = append(victims, holder)
		}
	}
	pool.rejectWaiters(func(w *waiter) bool { return w.client.isEvicted })
	pool.evictionTimer = nil
	c.grantWaiters()
	return victims
}

// sumDemand returns the additional bytes for the waiters that arrived before cutoff.
func (pool *memoryPool) sumDemand(cutoff time.Duration) (small, large int) {
	for _, w := range pool.waiters {
		switch {
		case w.since > cutoff:
		case w.isSmall():
			small += w.targetBytes - w.client.chargedBytes
		default:
			large += w.targetBytes - w.client.chargedBytes
		}
	}
	return small, large
}

// markStalled appends the clients that have stalled for timeout to victims, longest stall first, until the
// others hold at most targetBytes of the pool.
func (c *Controller) markStalled(victims []*Client, timeout time.Duration, targetBytes int) []*Client {
	type candidate struct {
		client *Client
		stall  time.Duration
	}
	var candidates []candidate
	remainingBytes := 0
	for client := range c.memory.holders {
		if client.isEvicted || client.HasOverdraft() {
			continue
		}
		remainingBytes += client.chargedBytes
		if stall := client.measureStall(); stall > timeout {
			candidates = append(candidates, candidate{client, stall})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.stall, a.stall) })
	for _, next := range candidates {
		if remainingBytes <= targetBytes {
			break
		}
		next.client.isEvicted = true
		remainingBytes -= next.client.chargedBytes
		victims = append(victims, next.client)
	}
	return victims
}

// rejectWaitingHolders frees the half of the pool that is for small charges. Clients that grew there and
// now wait for a large charge can fill it without stalling. The latest arrivals are rejected.
func (c *Controller) rejectWaitingHolders(now time.Duration) {
	pool := &c.memory
	if !slices.ContainsFunc(pool.waiters, func(w *waiter) bool { return w.isSmall() && now-w.since > smallStallTimeout/2 }) {
		return
	}
	largeBytes := 0
	for client := range pool.holders {
		if client.chargedBytes > smallBytes && !client.HasOverdraft() {
			largeBytes += client.chargedBytes
		}
	}
	pool.rejectWaiters(func(w *waiter) bool {
		heldBytes := w.client.chargedBytes
		if w.isSmall() || heldBytes == 0 || heldBytes > smallBytes {
			return false
		}
		largeBytes += heldBytes
		return largeBytes > c.config.SharedBytes/2
	})
}
