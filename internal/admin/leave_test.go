package admin_test

import (
	"context"
	"testing"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func TestLeave(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	r.StartPeer(node.Config{Copies: 1}) // so that a key that is not transferred is lost
	r.StartPeer(node.Config{})
	r.StartPeer(node.Config{})
	r.WaitUntilSettled()
	remaining, keys := r.Peers[0], r.PreloadKeys(r.Peers[0], "key", 100)
	for _, dialed := range []bool{false, true} {
		r.StopLastPeer(func(peer node.Node) error {
			n := peer
			if dialed {
				n = r.DialPeer(peer)
			}
			var last node.Progress
			r.AssertNoError(n.Leave(r.Ctx, func(p node.Progress) { last = p }))
			<-peer.Done()
			if !last.Settled {
				t.Errorf("the last progress is %+v", last)
			}
			return peer.Close()
		})
	}
	r.AssertErrorIs(remaining.Leave(r.Ctx, nil), node.ErrUnavailable) // no other peer can store its keys
	for _, key := range keys {
		r.AssertValue(remaining, key, key)
	}
	r.PutValue(remaining, "key", "value")
}

func TestLostLeaveResponseIsOutcomeUnknown(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 1)
	h := r.NewHost()
	leaver := r.StartPeer(node.Config{Host: h})
	r.WaitUntilSettled()
	client := r.DialPeer(leaver)

	canceledCtx, cancel := context.WithCancel(r.Ctx)
	cancel()
	r.AssertErrorIs(client.Leave(canceledCtx, nil), node.ErrUnavailable)

	h.DropReply.Store(new(`"Rejection"`))
	r.AssertErrorIs(client.Leave(r.Ctx, nil), node.ErrOutcomeUnknown)
	select {
	case <-leaver.Done():
	case <-r.Ctx.Done():
		t.Fatal("the peer did not leave")
	}
}
