package admin_test

import (
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func TestReportsAreConsistent(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 4)
	keys := r.PreloadKeys(r.Peers[0], "key", 40)
	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, _ string) {
		var last node.Progress
		r.AssertNoError(n.Wait(r.Ctx, 4, func(p node.Progress) { last = p }))
		if expected := (node.Progress{Settled: true, PeerCount: 4, Done: 1}); last != expected {
			r.Errorf("the last progress is %+v", last)
		}
		r.AssertErrorIs(n.Wait(r.NewShortContext(), 5, nil), node.ErrUnavailable)
		if !slices.Equal(n.Addrs(), r.Peers[0].Addrs()) || r.GetStatus(n).Peer != r.GetStatus(r.Peers[0]).Peer {
			r.Errorf("the node is %v, at %v", r.GetStatus(n).Peer, n.Addrs())
		}

		ringReport, err := n.Ring(r.Ctx)
		r.AssertNoError(err)
		var positions []keyspace.Position
		var owned, held int
		for _, p := range ringReport.Peers {
			status, err := n.StatusOf(r.Ctx, p.Peer)
			r.AssertNoError(err)
			if status.Peer != p.Peer || !status.Ready || status.ID != keyspace.PointOf(string(p.Peer)) {
				r.Errorf("the status of %v is %+v", p.Peer, status)
			}
			owned, held = owned+int(p.KeysOwned), held+int(p.KeysHeld)
			for _, point := range p.Positions {
				positions = append(positions, keyspace.Position{Point: point, Peer: p.Peer})
			}
		}
		if owned != len(keys) || held != 3*len(keys) {
			r.Errorf("%d keys are owned %d times, and held %d times", len(keys), owned, held)
		}
		for _, key := range keys {
			point := keyspace.PointOf(key)
			successor := slices.MinFunc(positions, func(a, b keyspace.Position) int { return a.Point.Sub(point).Compare(b.Point.Sub(point)) })
			lookup, err := n.Lookup(r.Ctx, key)
			r.AssertNoError(err)
			if lookup.Point != point || lookup.Owner != successor.Peer || len(lookup.Holders) != 3 ||
				lookup.Holders[0] != successor.Peer || lookup.Path[len(lookup.Path)-1] != successor {
				r.Errorf("%q belongs to %v, but its lookup is %+v", key, successor, lookup)
			}
		}
		r.AssertErrorIs(nodetest.ExtractError(n.StatusOf(r.Ctx, "nobody")), node.ErrUnavailable)
	})
}

func TestLastPeerReportsWritesAwait(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	last := r.StartPeer(node.Config{Data: t.TempDir()})
	stopped := []keyspace.PeerID{r.StartPeer(node.Config{Data: t.TempDir()}).ID()}
	r.WaitUntilSettled()
	r.PutValue(last, "key", "value")
	r.StopLastPeer(node.Node.Close)

	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, _ string) {
		r.AssertValue(n, "key", "value")
		err := n.Delete(node.WithPatience(r.Ctx, 1), "key")
		r.AssertErrorIs(err, node.ErrUnavailable)
		r.AssertMentions(err, "--min-copies", stopped[0].String())
		if awaited := r.GetStatus(n).WritesAwait; !slices.Equal(awaited, stopped) {
			r.Errorf("WritesAwait = %v, expected %v", awaited, stopped)
		}
	})
	r.AssertNoError(nodetest.ExtractError(last.Forget(r.Ctx, stopped, false)))
	r.PutValue(last, "key", "new")
}
