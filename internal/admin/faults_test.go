package admin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func TestMissingPeerIsNamedAfterRestartsAndJoins(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	r.StartPeer(node.Config{Data: t.TempDir()})
	observerConfig := node.Config{Data: t.TempDir()}
	r.StartPeer(observerConfig)
	target := r.StartPeer(node.Config{Data: t.TempDir()})
	id, addrs := target.ID(), target.Addrs()
	r.WaitUntilSettled()
	r.StopLastPeer(node.Node.Close)
	r.WaitUntilMissing(r.Peers[1], 1)
	first := testutil.Must(r.Peers[0].Ring(r.Ctx))(t)
	if !first.Degraded || len(first.Missing) != 1 {
		t.Fatalf("Degraded = %v and Missing = %v, expected a degraded ring without %v", first.Degraded, first.Missing, id)
	}

	r.StopLastPeer(node.Node.Close)
	r.StartPeer(observerConfig)
	joiner := r.StartPeer(node.Config{Data: t.TempDir()})
	r.WaitUntilSettled()
	ring := testutil.Must(joiner.Ring(r.Ctx))(t)
	if ring.Degraded || len(ring.Missing) != 1 || ring.Missing[0].Since.After(first.Missing[0].Since) {
		t.Fatalf("Degraded = %v and Missing = %v, expected only %v", ring.Degraded, ring.Missing, first.Missing)
	}
	for _, missing := range []node.MissingPeer{ring.Missing[0], r.WaitUntilMissing(joiner, 1).Missing[0], r.WaitUntilMissing(r.Peers[1], 1).Missing[0]} {
		if missing.Peer != id || !slices.Equal(missing.Addrs, addrs) {
			t.Errorf("the missing peer is %v, expected %v", missing, addrs)
		}
	}
}

func TestExactKeyCountIsTrueThroughAJoinAndACrash(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 3)
	expected, unsettledCount := int64(len(r.PreloadKeys(r.Peers[0], "key", 500))), 0
	pollUntilSettled := func() {
		for settled := false; !settled; {
			ring := testutil.Must(r.Peers[0].Ring(r.Ctx))(t)
			if ring.KeysExact && ring.Keys != expected {
				t.Fatalf("Keys = %d while %q, expected %d", ring.Keys, ring.Waiting, expected)
			}
			if ring.KeysExact && !ring.Settled {
				unsettledCount++
			}
			settled = ring.Settled && ring.PeerCount == len(r.Peers)
		}
	}
	// A change may end before the first poll.
	for round := 0; round == 0 || unsettledCount == 0; round++ {
		r.StartPeer(node.Config{})
		pollUntilSettled()
		r.StopLastPeer(nodetest.Crash)
		pollUntilSettled()
	}
}

// A blockedPeer is a connection gater that rejects one peer in both directions.
type blockedPeer peer.ID

func (b blockedPeer) InterceptPeerDial(id peer.ID) bool                             { return id != peer.ID(b) }
func (blockedPeer) InterceptAddrDial(peer.ID, ma.Multiaddr) bool                    { return true }
func (blockedPeer) InterceptAccept(network.ConnMultiaddrs) bool                     { return true }
func (blockedPeer) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }
func (b blockedPeer) InterceptSecured(_ network.Direction, id peer.ID, _ network.ConnMultiaddrs) bool {
	return id != peer.ID(b)
}

func TestRingNamesTheOnlyRelay(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 1)
	relay, other := r.Peers[0].ID(), r.StartPeer(node.Config{}).ID()
	isolated := r.StartPeer(node.Config{Host: r.NewHost(libp2p.ConnectionGater(blockedPeer(other)))})
	r.AssertNoError(isolated.Wait(r.Ctx, 3, nil))
	r.AssertNoError(nodetest.ExtractError(isolated.StatusOf(r.Ctx, other)))

	pair := [2]keyspace.PeerID{min(other, isolated.ID()), max(other, isolated.ID())}
	for _, n := range r.Peers {
		r.AssertNoError(testutil.Poll(r.Ctx, func() error {
			ring := testutil.Must(n.Ring(r.Ctx))(t)
			if len(ring.Peers) != 3 || len(ring.Relays) != 1 || ring.Relays[0].Peer != relay || !slices.Equal(ring.Relays[0].Between, [][2]keyspace.PeerID{pair}) {
				return fmt.Errorf("%v finds %d peers and the relays %v, expected %v between %v", n.ID(), len(ring.Peers), ring.Relays, relay, pair)
			}
			if !strings.Contains(strings.Join(ring.Advice, " "), "single point of failure") {
				return fmt.Errorf("the advice is %q", ring.Advice)
			}
			return nil
		}))
	}
}
