package admin_test

import (
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func TestLostForgetResponseIsOutcomeUnknownAndNotRetried(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	h := r.NewHost()
	first, second := r.StartPeer(node.Config{Host: h}), r.StartPeer(node.Config{})
	crashed := []keyspace.PeerID{r.StartPeer(node.Config{}).ID()}
	r.WaitUntilSettled()
	r.StopLastPeer(nodetest.Crash)
	// Both addresses must be known, or the client would have nowhere to repeat the call.
	client, err := node.Dial(r.Ctx, node.DialConfig{Peers: slices.Concat(first.Addrs(), second.Addrs())})
	r.AssertNoError(err)
	defer client.Close()
	testutil.WaitUntil(r, func() error {
		if client.ID() != first.ID() {
			return node.ErrUnavailable
		}
		return nil
	})

	h.DropReply.Store(new(`"Result":[]`))
	r.AssertErrorIs(nodetest.ExtractError(client.Forget(r.Ctx, crashed, false)), node.ErrOutcomeUnknown)

	// A dry run changes nothing, so it may be repeated.
	h.DropReply.Store(new(`"Result":[]`))
	r.AssertNoError(nodetest.ExtractError(client.Forget(r.Ctx, crashed, true)))
}
