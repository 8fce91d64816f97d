package server_test

import (
	"io"
	"testing"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func TestCallerOwnedHost(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 1)
	h, other := r.NewHost(), r.NewHost()
	h.SetStreamHandler("/greeting", func(s network.Stream) {
		_, _ = io.WriteString(s, "hello") // a failure shows at the reader
		_ = s.Close()
	})
	for range 2 { // the host can be used again
		n := r.StartPeer(node.Config{Host: h})
		r.WaitUntilSettled()
		if r.GetStatus(n).Peer != keyspace.PeerID(h.ID()) {
			t.Errorf("the peer is %v, and its host is %v", r.GetStatus(n).Peer, h.ID())
		}
		r.AssertErrorIs(nodetest.ExtractError(node.Start(r.Ctx, r.CompleteConfig(node.Config{Host: h}))), node.ErrInvalid)
		r.PutValue(r.DialPeer(n), "key", "value")
		r.StopLastPeer(node.Node.Close)
		r.AssertValue(r.Peers[0], "key", "value")
	}

	r.AssertNoError(other.Connect(r.Ctx, *host.InfoFromHost(h)))
	s, err := other.NewStream(r.Ctx, h.ID(), "/greeting")
	r.AssertNoError(err)
	if got, err := io.ReadAll(s); string(got) != "hello" {
		t.Errorf("the program's own protocol returned %q, %v", got, err)
	}
}
