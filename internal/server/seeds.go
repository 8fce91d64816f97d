package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/collections"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/transport"
)

const (
	// maxSeedProbeInterval caps the backoff between probes while a seed is unknown or suspected.
	maxSeedProbeInterval = time.Second
	// With half of a random load balancer's backends down, 16 attempts fail once in 65,536 probes.
	maxProbeAttempts = 16
	// probeRetryWindow bounds how long retries delay the error for an address at which nothing listens.
	probeRetryWindow = time.Second
	// probeHedgeDelay is the wait for a response before another attempt starts beside the pending ones.
	probeHedgeDelay = 500 * time.Millisecond
)

// probeSeed is a client's sendHello. An address without a peer ID may be a load balancer's, whose
// next connection reaches another backend, so a failed or slow attempt is followed by another.
func (n *network) probeSeed(ctx context.Context, address transport.Address) (result bootstrap.Response) {
	if address.HasPeerID() {
		return n.sendHello(ctx, address, bootstrap.Hello{})
	}
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithTimeout(ctx, bootstrap.HelloTimeout)
	defer cancel()

	responses, startedAt := make(chan bootstrap.Response, maxProbeAttempts), time.Now()
	startedCount, finishedCount := 0, 0
	startAttempt := func() {
		if startedCount == 0 || startedCount < maxProbeAttempts && ctx.Err() == nil {
			startedCount++
			attempts.Go(func() { responses <- n.sendHello(ctx, address, bootstrap.Hello{}) })
		}
	}
	for startAttempt(); finishedCount < startedCount; {
		select {
		case response := <-responses:
			if response.HasRing() || response.Permanent {
				return response
			}
			if finishedCount == 0 || response.Err == nil {
				result = response
			}
			finishedCount++
			if finishedCount < startedCount || time.Since(startedAt) < probeRetryWindow {
				startAttempt()
			}
		case <-time.After(probeHedgeDelay):
			startAttempt()
		}
	}
	return result
}

// listKnownSeeds needs the driver's lock.
func (c *Client) listKnownSeeds() []keyspace.PeerID {
	return slices.DeleteFunc(slices.Clone(c.seeds), func(id keyspace.PeerID) bool { return id == "" })
}

// updateSeeds needs the driver's lock.
func (c *Client) updateSeeds(responses []bootstrap.Response) {
	ring := c.network.binding.Load().ring
	for i, response := range responses {
		if response.Ring.ID == ring.ID {
			c.seeds[i] = response.Peer
		}
	}
	c.driver.stepLocked(peer.SetSeeds{Peers: c.listKnownSeeds()})
}

// seedProbeLoop keeps seeds up to date with the ring members that listen at addresses.
func (c *Client) seedProbeLoop() {
	for backoff := bootstrap.MinRetryDelay; ; backoff = min(4*backoff, maxSeedProbeInterval) {
		if err := wake.Sleep(c.running, backoff); err != nil {
			return
		}
		needsProbe := false
		c.driver.withLock(func() {
			needsProbe = slices.ContainsFunc(c.seeds, func(id keyspace.PeerID) bool { return id == "" || c.client.Health.IsSuspected(id) })
		})
		if needsProbe {
			c.probeSeeds(c.running)
		}
	}
}

func (c *Client) probeSeeds(ctx context.Context) {
	responses := c.network.sendHellos(ctx, c.addresses, bootstrap.GracePeriod)
	c.driver.withLock(func() { c.updateSeeds(responses) })
}

// rankSeeds returns the known seeds, with the suspected ones last.
func (c *Client) rankSeeds() (seeds []keyspace.PeerID) {
	c.driver.withLock(func() {
		seeds = c.listKnownSeeds()
		slices.SortStableFunc(seeds, func(a, b keyspace.PeerID) int {
			return collections.CompareBools(c.client.Health.IsSuspected(a), c.client.Health.IsSuspected(b))
		})
	})
	return seeds
}
