package server_test

import (
	"net"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func TestDialWaitsForItsRing(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	// The placeholder listener detects Dial's first attempt, and makes it fail.
	placeholder, err := net.Listen("tcp", testutil.FreeAddress())
	r.AssertNoError(err)
	addresses := []string{placeholder.Addr().String()}
	dialed := make(chan error, 1)
	go func() {
		client, err := node.Dial(r.Ctx, node.DialConfig{Peers: addresses, Wait: true})
		if err == nil {
			err = client.Close()
		}
		dialed <- err
	}()
	conn, err := placeholder.Accept()
	r.AssertNoError(err)
	r.AssertNoError(conn.Close())
	r.AssertNoError(placeholder.Close())
	r.StartPeer(node.Config{Listen: addresses})
	r.AssertNoError(<-dialed)

	key, err := node.ParseRingKey([]byte(node.NewRingKey()))
	r.AssertNoError(err)
	r.AssertErrorIs(nodetest.ExtractError(node.Dial(r.Ctx, node.DialConfig{Peers: addresses, Wait: true, RingKey: key})), node.ErrInvalid)
	r.AssertNoError(r.Ctx.Err()) // a wrong ring key fails without waiting
	r.StopLastPeer(nodetest.Crash)
	r.AssertErrorIs(nodetest.ExtractError(node.Dial(r.NewShortContext(), node.DialConfig{Peers: addresses, Wait: true})), node.ErrUnavailable)
}
