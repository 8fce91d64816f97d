package node_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func TestPutGetDelete(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 4).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, _ string) {
		for _, key := range []string{"plain", "", "\x00\xff\n", strings.Repeat("k", node.MaxKeySize)} {
			r.AssertErrorIs(nodetest.ExtractError(n.Get(r.Ctx, key)), node.ErrNotFound)
			r.AssertErrorIs(n.Delete(r.Ctx, key), node.ErrNotFound)
			var last node.Version
			for _, value := range []string{"value", "", "\x00\xff"} {
				version := r.PutValue(n, key, value)
				if version.Compare(last) <= 0 {
					r.Errorf("version %v follows %v across a delete", version, last)
				}
				for _, peer := range r.Peers {
					if item := r.AssertValue(peer, key, value); item.Version != version || !item.Expires.IsZero() {
						r.Errorf("got version %v and expiry %v, expected %v and none", item.Version, item.Expires, version)
					}
				}
				r.AssertNoError(n.Delete(r.Ctx, key))
				r.AssertErrorIs(nodetest.ExtractError(n.Get(r.Ctx, key)), node.ErrNotFound)
				last = version
			}
		}
	})
}

func TestValuesAreNotShared(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 1).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		value := []byte("value")
		r.AssertNoError(nodetest.ExtractError(n.Put(r.Ctx, key, value)))
		clear(value)
		for range 3 { // later reads use the lease
			clear(r.AssertValue(n, key, "value").Value)
		}
	})
}

func TestBorrowedLargeValueIsZeroCopyAndSurvivesOverwrite(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 1)
	n := r.Peers[0]
	first := strings.Repeat("first", 20_000)
	r.PutValue(n, "key", first)
	gets := []node.Op{{Key: "key", Borrow: true}, {Key: "key", Borrow: true}}
	n.Batch(r.Ctx, gets)
	r.AssertNoError(errors.Join(gets[0].Err, gets[1].Err))
	r.PutValue(n, "key", strings.Repeat("later", 20_000))
	if a, b := gets[0].Item.Value, gets[1].Item.Value; string(a) != first || &a[0] != &b[0] || cap(a) > len(a) {
		t.Errorf("got %.10q at %p with capacity %d, and then %.10q at %p", a, a, cap(a), b, b)
	}
}

func TestTooLarge(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 1).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		long := strings.Repeat("k", node.MaxKeySize+1)
		r.AssertErrorIs(nodetest.ExtractError(n.Put(r.Ctx, key, make([]byte, node.MaxValueSize+1))), node.ErrTooLarge)
		r.AssertErrorIs(nodetest.ExtractError(n.Put(r.Ctx, long, nil)), node.ErrTooLarge)
		r.AssertErrorIs(nodetest.ExtractError(n.Get(r.Ctx, long)), node.ErrTooLarge)
		r.AssertErrorIs(nodetest.ExtractError(n.Lookup(r.Ctx, long)), node.ErrTooLarge)
		r.AssertErrorIs(nodetest.ExtractError(n.Scan(r.Ctx, node.Query{Prefix: long})), node.ErrTooLarge)
		r.AssertErrorIs(nodetest.ExtractError(n.Get(r.Ctx, key)), node.ErrNotFound)
	})
}

func TestIncrement(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 1).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		for _, step := range [][2]int64{{5, 5}, {-7, -2}, {0, -2}, {math.MinInt64 + 2, math.MinInt64}} {
			if sum, err := n.Increment(r.Ctx, key, step[0]); err != nil || sum != step[1] {
				r.Fatalf("adding %d returned %d (%v), expected %d", step[0], sum, err, step[1])
			}
			r.AssertValue(n, key, fmt.Sprint(step[1]))
		}
		r.AssertErrorIs(nodetest.ExtractError(n.Increment(r.Ctx, key, -1)), node.ErrOverflow)
		r.PutValue(n, key, fmt.Sprint(int64(math.MaxInt64)))
		r.AssertErrorIs(nodetest.ExtractError(n.Increment(r.Ctx, key, 1)), node.ErrOverflow)
		for _, value := range []string{"", "one", "1.5", " 1", "9223372036854775808"} {
			r.PutValue(n, key, value)
			r.AssertErrorIs(nodetest.ExtractError(n.Increment(r.Ctx, key, 1)), node.ErrNotInteger)
			r.AssertValue(n, key, value)
		}
	})
}

func TestIncrementsApplyExactlyOnceAcrossOwnerCrash(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 4)
	key := findKeyOwnedBy(r, r.Peers[3])
	const perClient = 100
	nodes := []node.Node{r.Peers[0], r.Peers[1], r.Peers[2], r.DialPeer(r.Peers[0])}
	var clients sync.WaitGroup
	owner := r.Peers[3]
	for _, n := range nodes {
		clients.Go(func() {
			for range perClient {
				sum, err := n.Increment(r.Ctx, key, 1)
				if err == nil && sum == perClient {
					err = nodetest.Crash(owner)
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	clients.Wait()
	r.AssertValue(nodes[0], key, fmt.Sprint(perClient*len(nodes)))
}

func findKeyOwnedBy(r *nodetest.Ring, peer node.Node) string {
	for i, id := 0, r.GetStatus(peer).Peer; ; i++ {
		lookup, err := peer.Lookup(r.Ctx, fmt.Sprint(i))
		r.AssertNoError(err)
		if lookup.Owner == id {
			return fmt.Sprint(i)
		}
	}
}

func TestBatchKeepsTheOrderOnEachKey(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 3).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, prefix string) {
		steps := []struct {
			op    node.Op
			value string
			sum   int64
			err   error
		}{
			{op: node.Op{Kind: node.OpGet}, err: node.ErrNotFound},
			{op: node.Op{Kind: node.OpPut, Value: []byte("10")}},
			{op: node.Op{Kind: node.OpGet}, value: "10"},
			{op: node.Op{Kind: node.OpIncrement, By: 5}, sum: 15},
			{op: node.Op{Kind: node.OpPut, Options: []node.WriteOption{node.IfAbsent()}}, err: node.ErrConditionFailed},
			{op: node.Op{Kind: node.OpPut, Options: []node.WriteOption{node.WithTTL(0)}}, err: node.ErrInvalid},
			{op: node.Op{Kind: 99}, err: node.ErrInvalid},
			{op: node.Op{Kind: node.OpGet}, value: "15"},
			{op: node.Op{Kind: node.OpPut, Value: []byte("text")}},
			{op: node.Op{Kind: node.OpIncrement, By: 1}, err: node.ErrNotInteger},
			{op: node.Op{Kind: node.OpDelete}},
			{op: node.Op{Kind: node.OpGet}, err: node.ErrNotFound},
		}
		const keyCount = 20
		var ops []node.Op
		for _, step := range steps {
			for i := range keyCount {
				step.op.Key = fmt.Sprint(prefix, i)
				ops = append(ops, step.op)
			}
		}
		for range 2 { // the second time, the ops hold results and the peers hold leases
			n.Batch(r.Ctx, ops)
			for i, op := range ops {
				if expected := steps[i/keyCount]; expected.err != nil {
					r.AssertErrorIs(op.Err, expected.err)
				} else if op.Err != nil || string(op.Item.Value) != expected.value || op.Sum != expected.sum {
					r.Fatalf("step %d returned %+v, expected %+v", i/keyCount, op, expected)
				}
			}
		}
		n.Batch(r.Ctx, nil)
	})
}

func TestFullPeerRejectsValuesUntilSomeAreDeleted(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	n, value := r.StartPeer(node.Config{MaxMemory: 64 << 10}), strings.Repeat("v", 8<<10)
	var stored []string
	var putErr error
	testutil.WaitUntil(r, func() error {
		key := fmt.Sprint(len(stored))
		_, putErr = n.Put(r.Ctx, key, []byte(value))
		if putErr == nil {
			stored = append(stored, key)
			return fmt.Errorf("%d values were accepted", len(stored))
		}
		return nil
	})
	r.AssertErrorIs(putErr, node.ErrFull)
	if state := r.GetStatus(n).State; !strings.Contains(putErr.Error(), "memory limit") || state != "memory full" {
		t.Errorf("got error %q in state %q, expected both to name memory", putErr, state)
	}
	r.PutValue(n, stored[0], value[1:])
	r.AssertNoError(n.Delete(r.Ctx, stored[0]))
	stored = stored[1:]
	for _, key := range stored {
		r.AssertValue(n, key, value)
		r.AssertNoError(n.Delete(r.Ctx, key))
	}
	testutil.WaitUntil(r, func() error { return nodetest.ExtractError(n.Put(r.Ctx, "again", []byte(value))) })
}

func TestKeyCountsOmitExpiredKeys(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	for _, config := range []node.Config{{}, {Data: t.TempDir()}} {
		n := r.StartPeer(config)
		r.PutValue(n, "live", "value")
		for i := range 20 {
			r.AssertNoError(nodetest.ExtractError(n.Put(r.Ctx, fmt.Sprint(i), nil, node.ExpiresAt(time.UnixMilli(1)))))
		}
		ring, err := n.Ring(r.Ctx)
		r.AssertNoError(err)
		if ring.Keys != 1 || !slices.Equal(ring.DatabaseKeys, []int64{1}) {
			t.Errorf("got %d keys, by database %v; expected one in database 0", ring.Keys, ring.DatabaseKeys)
		}
		r.StopLastPeer(nodetest.Crash)
	}
}
