package node_test

import (
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// scanAllPages returns the keys of all pages, and calls betweenPages after each but the last.
func scanAllPages(r *nodetest.Ring, n node.Node, query node.Query, betweenPages func()) (keys []string) {
	r.Helper()
	for {
		page, err := n.Scan(r.Ctx, query)
		r.AssertNoError(err)
		for _, item := range page.Items {
			if query.Values && string(item.Value) != item.Key || !query.Values && len(item.Value) > 0 {
				r.Fatalf("%q comes with %q", item.Key, item.Value)
			}
			keys = append(keys, item.Key)
		}
		query.Cursor = page.Next
		if page.Done {
			return keys
		}
		betweenPages()
	}
}

func sortByPoint(keys []string) []string {
	return slices.SortedFunc(slices.Values(keys), func(a, b string) int { return keyspace.PointOf(a).Compare(keyspace.PointOf(b)) })
}

func TestScan(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 4)
	a, b := r.PreloadKeys(r.Peers[0], "a", 100), r.PreloadKeys(r.Peers[0], "b", 100)
	r.AssertNoError(r.Peers[0].Delete(r.Ctx, a[0]))
	a = a[1:]
	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, _ string) {
		for query, expected := range map[node.Query][]string{
			{}:                          slices.Concat(a, b),
			{Values: true, Limit: 7}:    slices.Concat(a, b),
			{Prefix: "b", Limit: 1}:     b,
			{Prefix: "a", Values: true}: a,
			{Prefix: "c"}:               nil,
			{Prefix: "b", Cursor: keyspace.PointOf(sortByPoint(b)[60])}: sortByPoint(b)[60:],
		} {
			if got := scanAllPages(r, n, query, func() {}); !slices.Equal(got, sortByPoint(expected)) {
				r.Errorf("%+v returned %v, expected %v", query, got, sortByPoint(expected))
			}
		}
	})
}

func TestScanYieldsEachKeyOnceDuringChurn(t *testing.T) {
	t.Parallel()
	for _, dialed := range []bool{false, true} {
		r := nodetest.NewRing(t, 2)
		n, expected := r.Peers[0], sortByPoint(r.PreloadKeys(r.Peers[0], "key", 600))
		if dialed {
			n = r.DialPeer(n)
		}
		pages := 0
		got := scanAllPages(r, n, node.Query{Limit: 10, Values: true}, func() {
			pages++
			switch pages {
			case 5, 15, 25:
				r.StartPeer(node.Config{})
			case 35:
				r.WaitUntilSettled()
			case 40, 50:
				r.StopLastPeer(node.Node.Close)
			}
		})
		if !slices.Equal(got, expected) || pages < 50 {
			t.Errorf("%d pages gave %v, expected %v", pages, got, expected)
		}
	}
}
