package node_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func listKeys(r *nodetest.Ring, n node.Node, query node.Query) (keys []string) {
	r.Helper()
	for item, err := range n.Items(r.Ctx, query) {
		r.AssertNoError(err)
		keys = append(keys, item.Key)
	}
	return keys
}

func TestItemsOfAnArc(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 2)
	keys := sortByPoint(r.PreloadKeys(r.Peers[0], "key", 100))
	pointAt := func(i int) keyspace.Point { return keyspace.PointOf(keys[i]) }
	last := keyspace.Point{}.Previous()
	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, _ string) {
		for query, expected := range map[node.Query][]string{
			{}:                                keys,
			{Arc: keyspace.ArcAt(pointAt(7))}: keys[7:8],
			{Arc: keyspace.Arc{From: pointAt(10), To: pointAt(60)}}:                      keys[11:61],
			{Arc: keyspace.Arc{From: pointAt(10), To: pointAt(60)}, Cursor: pointAt(50)}: keys[50:61],
			{Arc: keyspace.Arc{From: pointAt(10), To: pointAt(60)}, Cursor: pointAt(61)}: nil,
			{Arc: keyspace.Arc{From: pointAt(60), To: pointAt(10)}, Limit: 3}:            slices.Concat(keys[:11], keys[61:]),
			{Arc: keyspace.Arc{From: pointAt(11), To: pointAt(10)}}:                      slices.Concat(keys[:11], keys[12:]),
			{Arc: keyspace.Arc{From: pointAt(90), To: last}}:                             keys[91:],
			{Arc: keyspace.Arc{From: last, To: pointAt(10)}}:                             keys[:11],
		} {
			if got := listKeys(r, n, query); !slices.Equal(got, expected) {
				r.Errorf("%+v returned %v, expected %v", query, got, expected)
			}
		}
	})
}

func TestItemsStopsAfterError(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 1)
	client, yields := r.DialPeer(r.Peers[0]), 0
	r.AssertNoError(client.Close())
	for _, err := range client.Items(r.Ctx, node.Query{}) {
		r.AssertErrorIs(err, node.ErrClosed)
		yields++
		if yields > 1 {
			break
		}
	}
	if yields != 1 {
		t.Errorf("%d errors, expected one", yields)
	}
}

func TestOwnedArcsPartitionKeys(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 3)
	keys := sortByPoint(r.PreloadKeys(r.Peers[0], "key", 100))
	testutil.WaitUntil(r, func() error {
		var all []string
		for _, peer := range r.Peers {
			before := len(all)
			for _, arc := range peer.Owned() {
				all = append(all, listKeys(r, peer, node.Query{Arc: arc})...)
			}
			if owned := r.GetStatus(peer).KeysOwned; int(owned) != len(all)-before {
				return fmt.Errorf("a peer owns %d keys, and its arcs have %d", owned, len(all)-before)
			}
		}
		if !slices.Equal(sortByPoint(all), keys) {
			return fmt.Errorf("the arcs have %v, expected %v", all, keys)
		}
		return nil
	})
	client := r.DialPeer(r.Peers[1])
	r.AssertNoError(nodetest.Crash(r.Peers[0]))
	if arcs := slices.Concat(client.Owned(), r.Peers[0].Owned()); len(arcs) > 0 {
		t.Errorf("a client and a stopped peer own %v", arcs)
	}
}
