package admission

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/internal/resources"
)

// A charge of up to smallBytes is small. That fits any request with a value of 1 MiB, and its copies.
const smallBytes = 4 << 20

// The errors of Reserve.
var (
	ErrNoMemory    = errors.New("the peer's memory for client requests is in use by other clients")
	ErrClientLimit = errors.New("the connection would exceed the peer's memory limit for one client")
)

// A memoryPool holds the charges of all clients.
//
// Large charges are granted only while half of Config.SharedBytes remains, so small ones are not queued
// behind them. Clients may wait while they hold memory, which alone could deadlock. One client at a time
// therefore gets the overdraft: its charge leaves the pool, and may grow to Config.ClientBytes.
type memoryPool struct {
	mu             sync.Mutex
	usedBytes      int // excludes the overdraft
	holders        clientSet
	waiters        []*waiter // in order of arrival
	overdraftSince time.Duration
	evictionTimer  *time.Timer // nil without waiters

	// Written under mu.
	overdraft  atomic.Pointer[Client]
	hasWaiters atomic.Bool
}

type waiter struct {
	client      *Client
	targetBytes int
	since       time.Duration
	result      chan error
}

func (w *waiter) isSmall() bool { return w.targetBytes <= smallBytes }

func computeCharge(sizeBytes int) int { return max(0, sizeBytes-resources.ExemptBytes) }

// ReservedBytes returns how much the client may use without another call of Reserve.
func (client *Client) ReservedBytes() int { return resources.ExemptBytes + client.chargedBytes }

// IsCharged reports whether the client holds shared memory. It is evicted for a stall only then.
func (client *Client) IsCharged() bool { return client.chargedBytes > 0 }

// Reserve raises the client's reservation to sizeBytes in total. It waits until ctx ends or for timeout,
// and then returns ErrNoMemory. Up to resources.ExemptBytes, it takes no lock and cannot fail.
func (client *Client) Reserve(ctx context.Context, sizeBytes int, timeout time.Duration) error {
	target := computeCharge(sizeBytes)
	if target <= client.chargedBytes {
		return nil
	}
	err := client.raiseCharge(ctx, target, timeout)
	if err != nil {
		c := client.controller
		c.rejections[client.gateway][resourceMemory].Add(1)
		c.log.Warn().Err(err).Stringer("gateway", client.gateway).Int("bytes", sizeBytes).Msg("rejected a client's request")
	}
	return err
}

// ExceedsLimit reports whether Reserve would return ErrClientLimit for sizeBytes.
func (client *Client) ExceedsLimit(sizeBytes int) bool {
	return computeCharge(sizeBytes) > client.controller.config.ClientBytes
}

func (client *Client) raiseCharge(ctx context.Context, target int, timeout time.Duration) error {
	c, pool := client.controller, &client.controller.memory
	if target > c.config.ClientBytes {
		return ErrClientLimit
	}
	w, err := c.chargeOrEnqueue(client, target)
	if w == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		pool.rejectWaiters(func(other *waiter) bool { return other == w })
		c.grantWaiters()
	})()
	return <-w.result
}

// chargeOrEnqueue returns a nil waiter if the outcome is immediate.
func (c *Controller) chargeOrEnqueue(client *Client, target int) (*waiter, error) {
	pool := &c.memory
	pool.mu.Lock()
	defer pool.mu.Unlock()
	switch {
	case client.isEvicted:
		return nil, ErrNoMemory
	case pool.overdraft.Load() == client, len(pool.waiters) == 0 && c.fitsInPool(client, target):
		pool.setCharge(client, target)
		return nil, nil
	}
	w := &waiter{client: client, targetBytes: target, since: c.now(), result: make(chan error, 1)}
	pool.waiters = append(pool.waiters, w)
	c.grantWaiters()
	return w, nil
}

// TryReserve is Reserve for memory that the client can do without. It never waits, and succeeds only
// while memory is plentiful.
func (client *Client) TryReserve(sizeBytes int) bool {
	target := computeCharge(sizeBytes)
	if target <= client.chargedBytes {
		return true
	}
	c, pool := client.controller, &client.controller.memory
	if pool.hasWaiters.Load() || target > c.config.ClientBytes {
		return false
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	fits := pool.usedBytes+target-client.chargedBytes <= c.config.SharedBytes/2
	if fits {
		pool.setCharge(client, target)
	}
	return fits
}

// Shrink lowers the client's reservation to sizeBytes. Call Shrink(0) when the connection ends.
func (client *Client) Shrink(sizeBytes int) {
	target := computeCharge(sizeBytes)
	if target >= client.chargedBytes {
		return
	}
	if target == 0 {
		client.In.Reset()
		client.Out.Reset()
	}
	c, pool := client.controller, &client.controller.memory
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.setCharge(client, target)
	c.grantWaiters()
}

// IsUnderPressure reports whether any client waits for memory.
func (client *Client) IsUnderPressure() bool { return client.controller.memory.hasWaiters.Load() }

// HasOverdraft reports whether the client holds the overdraft, which others may be waiting for.
func (client *Client) HasOverdraft() bool { return client.controller.memory.overdraft.Load() == client }

func (c *Controller) computeLimit(chargeBytes int) int {
	if chargeBytes <= smallBytes {
		return c.config.SharedBytes
	}
	return c.config.SharedBytes / 2
}

func (c *Controller) fitsInPool(client *Client, target int) bool {
	return c.memory.usedBytes+target-client.chargedBytes <= c.computeLimit(target)
}

func (pool *memoryPool) setCharge(client *Client, target int) {
	if pool.overdraft.Load() != client {
		pool.usedBytes += target - client.chargedBytes
	}
	client.chargedBytes = target
	if target > 0 {
		pool.holders[client] = struct{}{}
	} else {
		delete(pool.holders, client)
	}
}

// grantWaiters serves the small and the large waiters each in order of arrival.
func (c *Controller) grantWaiters() {
	pool := &c.memory
	if holder := pool.overdraft.Load(); holder != nil && (holder.chargedBytes == 0 || pool.usedBytes+holder.chargedBytes <= c.computeLimit(holder.chargedBytes)) {
		pool.usedBytes += holder.chargedBytes
		pool.overdraft.Store(nil)
	}
	var smallBlocked, largeBlocked bool
	pool.waiters = slices.DeleteFunc(pool.waiters, func(w *waiter) bool {
		blocked := &largeBlocked
		if w.isSmall() {
			blocked = &smallBlocked
		}
		*blocked = *blocked || !c.tryGrant(w)
		return !*blocked
	})
	pool.hasWaiters.Store(len(pool.waiters) > 0)
	if len(pool.waiters) > 0 && pool.evictionTimer == nil {
		c.scheduleEviction()
	}
}

func (c *Controller) tryGrant(w *waiter) bool {
	pool := &c.memory
	if !c.fitsInPool(w.client, w.targetBytes) {
		if pool.overdraft.Load() != nil {
			return false
		}
		pool.usedBytes -= w.client.chargedBytes
		pool.overdraft.Store(w.client)
		pool.overdraftSince = c.now()
	}
	pool.setCharge(w.client, w.targetBytes)
	w.result <- nil
	return true
}

func (pool *memoryPool) rejectWaiters(matches func(*waiter) bool) {
	pool.waiters = slices.DeleteFunc(pool.waiters, func(w *waiter) bool {
		rejected := matches(w)
		if rejected {
			w.result <- ErrNoMemory
		}
		return rejected
	})
}
