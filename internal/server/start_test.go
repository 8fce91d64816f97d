package server_test

import (
	"net"
	"testing"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func TestFailedStartUnlocksDataDirectory(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	unresponsive, err := net.Listen("tcp", nodetest.AnyPort)
	r.AssertNoError(err)
	defer unresponsive.Close()
	dataDir, address := t.TempDir(), []string{unresponsive.Addr().String()}

	r.AssertErrorIs(nodetest.ExtractError(node.Dial(r.NewShortContext(), node.DialConfig{Peers: address})), node.ErrUnavailable)
	r.AssertErrorIs(nodetest.ExtractError(node.Start(r.NewShortContext(), r.CompleteConfig(node.Config{Data: dataDir, Bootstrap: address}))), node.ErrUnavailable)
	r.AssertErrorIs(nodetest.ExtractError(node.Start(r.Ctx, r.CompleteConfig(node.Config{Data: dataDir, Listen: address}))), node.ErrInvalid)
	r.StartPeer(node.Config{Data: dataDir})
	r.AssertErrorIs(nodetest.ExtractError(node.Start(r.Ctx, r.CompleteConfig(node.Config{Data: dataDir}))), node.ErrInvalid)
}

func TestFoundingPeerSetsCopies(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	founder := r.StartPeer(node.Config{Copies: 2})
	r.AssertErrorIs(nodetest.ExtractError(node.Start(r.Ctx, r.CompleteConfig(node.Config{Copies: 3}))), node.ErrInvalid)
	r.StartPeer(node.Config{})
	r.StartPeer(node.Config{Copies: 2})
	keys := r.PreloadKeys(founder, "key", 50)
	r.WaitUntilSettled()
	held := 0
	for _, peer := range r.Peers {
		status := r.GetStatus(peer)
		held += int(status.KeysHeld)
		if status.Copies != 2 {
			t.Errorf("a peer keeps %d copies", status.Copies)
		}
	}
	if held != 2*len(keys) {
		t.Errorf("%d keys have %d copies", len(keys), held)
	}
}

// Each peer runs in its own ring, because in a larger one the balancer may add or remove positions.
func TestPositionsAreVNodesTimesWeight(t *testing.T) {
	t.Parallel()
	for expected, config := range map[int]node.Config{1: {VNodes: 1}, 3: {VNodes: 3}, 5: {VNodes: 2, Weight: 2.5}} {
		r := nodetest.NewRing(t, 0)
		n := r.StartPeer(config)
		r.WaitUntilSettled()
		if got := len(r.GetStatus(n).Positions); got != expected {
			t.Errorf("%d vnodes and a weight of %g give %d positions", config.VNodes, config.Weight, got)
		}
	}
}

func TestRingKey(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	correctKey, err := node.ParseRingKey([]byte(node.NewRingKey()))
	r.AssertNoError(err)
	wrongKey, err := node.ParseRingKey([]byte(node.NewRingKey()))
	r.AssertNoError(err)
	addrs := r.StartPeer(node.Config{RingKey: correctKey}).Addrs()
	for _, key := range [][]byte{nil, wrongKey} {
		r.AssertErrorIs(nodetest.ExtractError(node.Start(r.Ctx, r.CompleteConfig(node.Config{RingKey: key}))), node.ErrInvalid)
		r.AssertErrorIs(nodetest.ExtractError(node.Dial(r.Ctx, node.DialConfig{Peers: addrs, RingKey: key})), node.ErrInvalid)
	}
	client, err := node.Dial(r.Ctx, node.DialConfig{Peers: addrs, RingKey: correctKey})
	r.AssertNoError(err)
	defer client.Close()
	r.PutValue(client, "key", "value")
	r.AssertValue(r.StartPeer(node.Config{RingKey: correctKey}), "key", "value")
}

func TestMinCopiesAboveCopiesIsRejected(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 1)
	_, err := node.Start(r.Ctx, r.CompleteConfig(node.Config{MinCopies: 4}))
	r.AssertErrorIs(err, node.ErrInvalid)
	r.AssertMentions(err, "--min-copies is 4", "3 copies")
}
