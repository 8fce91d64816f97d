package server

import (
	"context"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/keyspace"
)

const (
	// While a call to a seed is pending, the seed is probed every callProbeInterval.
	callProbeInterval = 100 * time.Millisecond
	// exitTimeout bounds the wait for a peer that has left to exit and unlock its data directory.
	exitTimeout = 3 * time.Second
)

// CallAnySeed calls method on the first seed that responds. The method must be idempotent.
func (c *Client) CallAnySeed[A, R any](ctx context.Context, method rpc.Method[A, R], args A) (R, error) {
	return c.CallSeeds(ctx, method, args, rpc.IsNoResponse)
}

// CallSeeds calls method on each seed in turn while shouldRetry accepts the error.
// It then probes the addresses again, because other peers may now listen there.
func (c *Client) CallSeeds[A, R any](ctx context.Context, method rpc.Method[A, R], args A, shouldRetry func(error) bool) (result R, err error) {
	err = apierror.ErrClosed
	var tried []keyspace.PeerID
	for round := range 2 {
		if round > 0 {
			c.probeSeeds(ctx)
		}
		for _, seed := range c.rankSeeds() {
			if slices.Contains(tried, seed) {
				continue
			}
			tried = append(tried, seed)
			callCtx, stop := c.cancelOnSuspicion(ctx, seed)
			result, err = method.Call(callCtx, c.network, seed, args)
			stop()
			if !shouldRetry(err) {
				return result, err
			}
		}
	}
	return result, err
}

// cancelOnSuspicion returns a context that is canceled once seed is suspected,
// if the client has another address, or its one address now leads to another peer.
func (c *Client) cancelOnSuspicion(ctx context.Context, seed keyspace.PeerID) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for range wake.Every(ctx, callProbeInterval) {
			if len(c.addresses) > 1 {
				c.driver.step(peer.Probe{Peer: seed})
			}
			shouldCancel := false
			c.driver.withLock(func() {
				shouldCancel = c.client.Health.IsSuspected(seed) && (len(c.addresses) > 1 || c.seeds[0] != seed)
			})
			if shouldCancel {
				return
			}
		}
	}()
	return ctx, cancel
}

// WaitForExit blocks until seed no longer responds, for at most exitTimeout.
func (c *Client) WaitForExit(ctx context.Context, seed keyspace.PeerID) {
	ctx, cancel := context.WithTimeout(ctx, exitTimeout)
	defer cancel()
	for range wake.Every(ctx, bootstrap.MinRetryDelay) {
		if _, err := helloMethod.Call(ctx, c.network, seed, bootstrap.Hello{}); err != nil {
			return
		}
	}
}
