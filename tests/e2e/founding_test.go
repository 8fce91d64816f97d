//go:build unix

package e2e

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
)

// foundingObservationTime exceeds the 1.3 s for which an empty peer listens before it founds.
const foundingObservationTime = 2 * time.Second

// The first peer has no --bootstrap, so only an invitation tells it that a ring exists.
func TestFirstPeerRejoinsAfterLosingItsData(t *testing.T) {
	for _, c := range []struct {
		name     string
		inMemory bool
		stopPeer func(*ring, ...*cluster.Peer)
	}{
		{"disk, kill -9", false, (*ring).killPeers},
		{"memory, kill -9", true, (*ring).killPeers},
		{"memory, SIGTERM", true, (*ring).terminateInOrder},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newLoopbackRing(t)
			peers, keys := r.addWithSeedPeer(3, c.inMemory), makeContents(100, "value")
			first := peers[0]
			r.startPeers(peers...)
			r.waitForConvergence()
			r.putKeys(first, keys)
			ringID := r.getRingID(first)

			// After a late invitation the peer founds and then joins. Every attempt must
			// end in one ring, and at least one must not found at all.
			for range maxTimingAttempts {
				c.stopPeer(r, first)
				r.requireNoError(os.RemoveAll(first.Data))
				r.waitForConvergence()
				logOffset := len(first.Log())
				r.startPeers(first)
				r.waitForRing(ringID)
				r.expectExactContents(first, keys)
				r.verifyRing(keys)
				if !strings.Contains(first.Log()[logOffset:], foundingMessage) {
					return
				}
			}
			t.Errorf("%s founded a ring in each of %d restarts, although its neighbours were running", first.Name, maxTimingAttempts)
		})
	}
}

func TestEmptyFounderJoinsInProcessWhenItsRingReturns(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.growRing(3), makeContents(100, "value")
	first := peers[0]
	r.putKeys(first, keys)
	ringID := r.getRingID(first)
	r.killSimultaneously(peers...)
	r.requireNoError(os.RemoveAll(first.Data))
	r.startPeers(first)
	if r.getRingID(first) == ringID {
		t.Fatalf("%s reports ring ID %s with an empty data directory and no running neighbour", first.Name, ringID)
	}

	r.startPeers(peers[1:]...) // their only bootstrap address now belongs to another ring
	r.waitForRing(ringID)
	r.expectExactContents(first, keys)
	r.verifyRing(keys)
	for _, p := range peers {
		r.expectNoDiscardAdvice(p)
	}
}

// resolveNameToPeers makes name resolve to the host of each peer.
func (r *ring) resolveNameToPeers(name string, peers ...*cluster.Peer) {
	r.t.Helper()
	var addresses []netip.Addr
	for _, p := range peers {
		addresses = append(addresses, p.Host.IPv4)
	}
	r.requireNoError(cluster.SetHostName(name, addresses...))
}

func TestWipedPeerWaitsForEveryAddressOfBootstrapName(t *testing.T) {
	const name = "outage.rondo.test"
	r := newNetworkRing(t)
	peers, keys := r.growRing(3), makeContents(50, "value")
	wiped := peers[0]
	r.putKeys(wiped, keys)
	ringID := r.getRingID(wiped)
	r.killSimultaneously(peers...)
	r.requireNoError(os.RemoveAll(wiped.Data))
	r.resolveNameToPeers(name, peers...)
	for _, p := range peers {
		p.Bootstrap = []string{name + ":7400"}
	}

	r.requireNoError(wiped.Start())
	ctx, cancel := context.WithTimeout(r.ctx, foundingObservationTime)
	defer cancel()
	if err := wiped.WaitUntilReady(ctx); err == nil {
		t.Fatalf("%s founded a ring while two addresses of %s were down", wiped.Name, name)
	} else if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	r.startPeers(peers[1:]...)
	r.waitUntilReady(wiped)
	r.waitForRing(ringID)
	r.verifyRing(keys)
	r.expectOneFounding()
}

func TestPeersListeningBeforeBootstrapNameResolvesFormOneRing(t *testing.T) {
	const name = "late.rondo.test"
	r := newNetworkRing(t)
	peers := r.addPeers(3)
	r.resolveNameToPeers(name) // no address yet
	for _, p := range peers {
		p.Bootstrap = []string{name + ":7400"}
		r.startWaitingPeer(p)
	}
	r.resolveNameToPeers(name, peers...)
	r.waitUntilReady(peers...)
	r.expectLowestIDFounded()
	r.waitForRing(r.getRingID(peers[0]))
}

func TestPeersListingThemselvesFirstFormOneRing(t *testing.T) {
	const (
		// The delay keeps each "no ring" answer in flight until every peer has asked.
		oneWayDelay = 50 * time.Millisecond
		// Pausing for the longest bootstrap backoff makes all peers retry at the same time.
		maxBootstrapBackoff = 500 * time.Millisecond
	)
	r := newLoopbackRing(t)
	peers := r.addPeers(3)
	proxyAddresses := []string{testutil.FreeAddress(), testutil.FreeAddress(), testutil.FreeAddress()}
	for i, p := range peers {
		p.Bootstrap = slices.Concat(proxyAddresses[i:], proxyAddresses[:i])
		p.Flags = []string{"--announce", proxyAddresses[i]}
		r.startWaitingPeer(p)
	}
	r.requireNoError(cluster.ForEach(peers, (*cluster.Peer).Pause))
	for i, p := range peers {
		proxy, err := cluster.NewProxy(proxyAddresses[i], p.Listen, oneWayDelay)
		r.requireNoError(err)
		t.Cleanup(func() { _ = proxy.Close() })
	}
	r.requireNoError(testutil.Sleep(r.ctx, maxBootstrapBackoff))
	r.requireNoError(cluster.ForEach(peers, (*cluster.Peer).Resume))
	r.waitUntilReady(peers...)
	r.expectLowestIDFounded()
	r.requireNoError(r.CheckRingID(r.ctx, r.getRingID(peers[0]), peers...))
}
