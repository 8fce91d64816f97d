package node_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

var errAborted = errors.New("aborted by the body")

func assertAbsent(r *nodetest.Ring, n node.Node, key string) {
	r.Helper()
	r.AssertErrorIs(nodetest.ExtractError(n.Get(r.Ctx, key)), node.ErrNotFound)
}

func assertOpError(r *nodetest.Ring, err error, index int, key string, cause error) {
	r.Helper()
	r.AssertErrorIs(err, cause)
	if failed, ok := errors.AsType[*node.OpError](err); !ok || failed.Index != index || failed.Key != key {
		r.Errorf("the error is %v, expected an OpError with index %d and key %q", err, index, key)
	}
}

// recoverPanic returns the value with which run panics, or nil.
func recoverPanic(run func()) (value any) {
	defer func() { value = recover() }()
	run()
	return nil
}

func TestTransactions(t *testing.T) {
	t.Parallel()
	ring := nodetest.NewRing(t, 3)
	for name, test := range map[string]func(*nodetest.Ring, node.Node, string){
		"Txn reads its own writes":               testTxnReadsItsOwnWrites,
		"Txn fails with nothing written":         testTxnFailsWithNothingWritten,
		"Txn discards the outcome of stale runs": testTxnDiscardsOutcomeOfStaleRuns,
		"Txn releases its keys after a panic":    testTxnReleasesKeysAfterPanic,
		"Txn detects create and delete":          testTxnDetectsCreateAndDelete,
		"cancellation":                           testCancellation,
		"AtomicBatch returns results":            testAtomicBatchReturnsResults,
		"AtomicBatch names the failed op":        testAtomicBatchNamesFailedOp,
		"contention":                             testContention,
		"escaped keys":                           testEscapedKeys,
	} {
		t.Run(name, func(t *testing.T) { (&nodetest.Ring{T: t, Ctx: ring.Ctx, Peers: ring.Peers}).RunLocalAndRemote(test) })
	}
}

func testTxnReadsItsOwnWrites(r *nodetest.Ring, n node.Node, key string) {
	r.PutValue(n, key+"/deleted", "old")
	r.PutValue(n, key+"/expiring", "kept")
	var retained *node.Tx
	r.AssertNoError(n.Txn(r.Ctx, func(tx *node.Tx) error {
		retained = tx
		value := []byte("40")
		r.AssertNoError(errors.Join(tx.Prefetch(key, key+"/deleted", key), tx.Put(key, value), tx.Delete(key+"/deleted"),
			tx.Delete(key+"/absent", node.IfAbsent()), tx.Expire(key+"/expiring", node.WithTTL(time.Hour))))
		clear(value)
		testutil.AssertEqual(r, "the sum", testutil.Must(tx.Increment(key, 2))(r), 42)
		testutil.AssertEqual(r, "the buffered value", string(testutil.Must(tx.Get(key))(r).Value), "42")
		r.AssertErrorIs(nodetest.ExtractError(tx.Get(key+"/deleted")), node.ErrNotFound)
		r.AssertErrorIs(nodetest.ExtractError(tx.Increment(key+"/expiring", 1)), node.ErrNotInteger)
		assertAbsent(r, n, key)
		return nil
	}))
	r.AssertValue(n, key, "42")
	assertAbsent(r, n, key+"/deleted")
	testutil.AssertEqual(r, "whether the key is persistent", r.AssertValue(n, key+"/expiring", "kept").Expires.IsZero(), false)
	for _, err := range []error{retained.Put(key, nil), retained.Prefetch(key), nodetest.ExtractError(retained.Get(key))} {
		r.AssertErrorIs(err, node.ErrInvalid)
	}
}

func testTxnFailsWithNothingWritten(r *nodetest.Ring, n node.Node, key string) {
	putThenRun := func(run func(*node.Tx) error) error {
		defer assertAbsent(r, n, key)
		return n.Txn(r.Ctx, func(tx *node.Tx) error {
			r.AssertNoError(tx.Put(key, nil))
			return run(tx)
		})
	}
	r.AssertErrorIs(putThenRun(func(*node.Tx) error { return errAborted }), errAborted)
	r.AssertErrorIs(putThenRun(func(tx *node.Tx) error {
		_ = tx.Put(key+"/other", nil, node.WithTTL(0))
		return nil
	}), node.ErrInvalid)
	err := putThenRun(func(tx *node.Tx) error { return tx.Put(key+"/other", nil, node.IfPresent()) })
	assertOpError(r, err, 1, key+"/other", node.ErrConditionFailed)
}

func testTxnDiscardsOutcomeOfStaleRuns(r *nodetest.Ring, n node.Node, key string) {
	for name, fail := range map[string]func() error{"error": func() error { return errAborted }, "panic": func() error { panic(errAborted) }} {
		first, second, runCount := key+name+"1", key+name+"2", 0
		r.AssertNoError(n.Txn(r.Ctx, func(tx *node.Tx) error {
			_, firstErr := tx.Get(first)
			if runCount++; runCount == 1 {
				r.AssertNoError(n.AtomicBatch(r.Ctx, []node.Op{{Kind: node.OpPut, Key: first}, {Kind: node.OpPut, Key: second}}))
			}
			if _, secondErr := tx.Get(second); (firstErr == nil) != (secondErr == nil) {
				return fail()
			}
			return tx.Put(key, []byte(name))
		}))
		r.AssertValue(n, key, name)
	}
}

func testTxnReleasesKeysAfterPanic(r *nodetest.Ring, n node.Node, key string) {
	runCount := 0
	value := recoverPanic(func() {
		_ = n.Txn(r.Ctx, func(tx *node.Tx) error {
			testutil.Must(tx.Increment(key, 100))(r)
			if runCount++; runCount > 1 { // the conflict has reserved the key
				panic(errAborted)
			}
			r.PutValue(n, key, "1")
			return nil
		})
	})
	testutil.AssertEqual[any](r, "the panic value", value, errAborted)
	r.AssertNoError(nodetest.ExtractError(n.Update(r.Ctx, key, newAppendFunc("!"))))
	r.AssertValue(n, key, "1!")
}

func testTxnDetectsCreateAndDelete(r *nodetest.Ring, n node.Node, key string) {
	runCount := 0
	r.AssertNoError(n.Txn(r.Ctx, func(tx *node.Tx) error {
		r.AssertErrorIs(nodetest.ExtractError(tx.Get(key)), node.ErrNotFound)
		if runCount++; runCount == 1 {
			r.PutValue(n, key, "transient")
			r.AssertNoError(n.Delete(r.Ctx, key))
		}
		return tx.Put(key+"/other", nil)
	}))
	if runCount < 2 {
		r.Error("the first run committed, although its read was stale")
	}
}

func testCancellation(r *nodetest.Ring, n node.Node, key string) {
	ctx, cancel := context.WithCancel(r.Ctx)
	defer cancel()
	runCount := 0
	body := func(tx *node.Tx) error {
		runCount++
		cancel()
		return errors.Join(tx.Put(key, nil), tx.Put(key+"/other", nil))
	}
	for _, err := range []error{n.Txn(ctx, body), n.Txn(ctx, body), n.AtomicBatch(ctx, []node.Op{{Kind: node.OpPut, Key: key}})} {
		r.AssertErrorIs(err, node.ErrUnavailable)
		testutil.AssertEqual(r, "whether the error is a cancellation", errors.Is(err, context.Canceled), true)
	}
	testutil.AssertEqual(r, "the number of runs", runCount, 1)
	assertAbsent(r, n, key)
}

func testAtomicBatchReturnsResults(r *nodetest.Ring, n node.Node, key string) {
	version := r.PutValue(n, key+"/checked", "")
	ops := []node.Op{
		{Kind: node.OpGet, Key: key},
		{Kind: node.OpPut, Key: key, Value: []byte("40")},
		{Kind: node.OpIncrement, Key: key, By: 2},
		{Kind: node.OpGet, Key: key},
		{Kind: node.OpDelete, Key: key + "/absent"},
		{Kind: node.OpCheck, Key: key + "/checked", Options: []node.WriteOption{node.IfVersion(version)}},
	}
	r.AssertNoError(n.AtomicBatch(r.Ctx, ops))
	r.AssertErrorIs(ops[0].Err, node.ErrNotFound)
	r.AssertErrorIs(ops[4].Err, node.ErrNotFound)
	r.AssertNoError(errors.Join(ops[1].Err, ops[2].Err, ops[3].Err, ops[5].Err))
	testutil.AssertEqual(r, "the sum", ops[2].Sum, 42)
	testutil.AssertEqual(r, "the value", string(ops[3].Item.Value), "42")
	testutil.AssertEqual(r, "the written version", ops[2].Item.Version, r.AssertValue(n, key, "42").Version)
	testutil.AssertEqual(r, "the checked version", r.AssertValue(n, key+"/checked", "").Version, version)
	r.AssertNoError(n.AtomicBatch(r.Ctx, nil))
}

func testAtomicBatchNamesFailedOp(r *nodetest.Ring, n node.Node, key string) {
	text, ifAbsent := key+"/text", []node.WriteOption{node.IfAbsent()}
	r.PutValue(n, text, "text")
	for _, test := range []struct {
		op       node.Op
		expected error
	}{
		{node.Op{Kind: node.OpCheck, Key: text, Options: ifAbsent}, node.ErrConditionFailed},
		{node.Op{Kind: node.OpCheck, Key: key, Options: ifAbsent}, node.ErrConditionFailed},
		{node.Op{Kind: node.OpDelete, Key: text, Options: ifAbsent}, node.ErrConditionFailed},
		{node.Op{Kind: node.OpIncrement, Key: text}, node.ErrNotInteger},
		{node.Op{Kind: node.OpGet, Key: text, Options: ifAbsent}, node.ErrInvalid},
		{node.Op{Kind: node.OpGetStale, Key: text}, node.ErrInvalid},
		{node.Op{Kind: 99, Key: text}, node.ErrInvalid},
		{node.Op{Kind: node.OpGet, Key: strings.Repeat("k", node.MaxKeySize+1)}, node.ErrTooLarge},
	} {
		ops := []node.Op{{Kind: node.OpPut, Key: key}, test.op}
		assertOpError(r, n.AtomicBatch(r.Ctx, ops), 1, test.op.Key, test.expected)
		r.AssertErrorIs(ops[0].Err, test.expected)
		assertAbsent(r, n, key)
	}
}

// Every kind of write adds 1 to one counter, and the transactions also subtract 1 from a second.
func testContention(r *nodetest.Ring, n node.Node, key string) {
	const clientsPerKind, roundCount = 3, 10
	writes := []func() error{
		func() error { return nodetest.ExtractError(n.Increment(r.Ctx, key, 1)) },
		func() error {
			return nodetest.ExtractError(n.Update(r.Ctx, key, func(item node.Item, _ bool) ([]byte, error) {
				count, err := strconv.Atoi(string(item.Value))
				return []byte(strconv.Itoa(count + 1)), err
			}))
		},
		func() error {
			return n.AtomicBatch(r.Ctx, []node.Op{{Kind: node.OpIncrement, Key: key, By: 1}, {Kind: node.OpIncrement, Key: key + "/other", By: -1}})
		},
		func() error {
			return n.Txn(r.Ctx, func(tx *node.Tx) error {
				return errors.Join(nodetest.ExtractError(tx.Increment(key+"/other", -1)), nodetest.ExtractError(tx.Increment(key, 1)))
			})
		},
	}
	r.PutValue(n, key, "0")
	var clients sync.WaitGroup
	for _, write := range slices.Repeat(writes, clientsPerKind) {
		clients.Go(func() {
			for range roundCount {
				if err := write(); err != nil {
					r.Error(err)
				}
			}
		})
	}
	clients.Wait()
	r.AssertValue(n, key, fmt.Sprint(len(writes)*clientsPerKind*roundCount))
	r.AssertValue(n, key+"/other", fmt.Sprint(-2*clientsPerKind*roundCount))
}

// These keys start with the prefix that the store uses for namespaces, or with a part of it.
func testEscapedKeys(r *nodetest.Ring, n node.Node, name string) {
	keys := []string{"\xff", "\xff\xc0", "\xff\xc0\x00", "\xff\xc0\x00\xff\xc0", "\xff\xc0\x01k", "\xff\xc0" + strings.Repeat("k", node.MaxKeySize-2)}
	r.AssertNoError(n.Txn(r.Ctx, func(tx *node.Tx) error {
		for _, key := range keys {
			_ = tx.Put(key, []byte(name+key))
		}
		return nil
	}))
	for _, key := range keys {
		r.AssertValue(n, key, name+key)
		testutil.AssertEqual(r, "the point", testutil.Must(n.Lookup(r.Ctx, key))(r).Point, keyspace.PointOf(key))
		err := n.AtomicBatch(r.Ctx, []node.Op{{Kind: node.OpCheck, Key: key, Options: []node.WriteOption{node.IfAbsent()}}})
		assertOpError(r, err, 0, key, node.ErrConditionFailed)
	}
	for prefix, expected := range map[string][]string{"\xff": keys, "\xff\xc0": keys[1:], "\xff\xc0\x00": keys[2:4]} {
		var listed []string
		for item, err := range n.Items(r.Ctx, node.Query{Prefix: prefix}) {
			r.AssertNoError(err)
			listed = append(listed, item.Key)
		}
		if slices.Sort(listed); !slices.Equal(listed, expected) {
			r.Errorf("prefix %q lists %.10q, expected %.10q", prefix, listed, expected)
		}
	}
}

func TestTransactionLimits(t *testing.T) {
	t.Parallel()
	ring := nodetest.NewRing(t, 1)
	value := make([]byte, 1<<20)
	excessCount := node.MaxTxnSize/len(value) + 1
	distinctGets, repeatedGets := make([]node.Op, excessCount), make([]node.Op, excessCount)
	for i := range excessCount {
		distinctGets[i].Key, repeatedGets[i].Key = fmt.Sprint(i), "0"
		testutil.Must(ring.Peers[0].Put(ring.Ctx, distinctGets[i].Key, value))(t)
	}
	ring.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		r.AssertErrorIs(n.Txn(r.Ctx, func(tx *node.Tx) error {
			for range excessCount - 1 {
				r.AssertNoError(tx.Put(key, value))
			}
			r.AssertErrorIs(tx.Put(key, value), node.ErrTooLarge)
			return nil
		}), node.ErrTooLarge)
		for _, gets := range [][]node.Op{distinctGets, repeatedGets} {
			r.AssertErrorIs(n.AtomicBatch(r.Ctx, gets), node.ErrTooLarge)
			r.AssertErrorIs(n.AtomicBatch(r.Ctx, append(gets, node.Op{Kind: node.OpPut, Key: key})), node.ErrTooLarge)
		}
		assertAbsent(r, n, key)

		// One value may exceed its share of the limit.
		gets := append(slices.Repeat([]node.Op{{Key: key}}, 2*excessCount), node.Op{Key: "0"})
		r.AssertNoError(n.AtomicBatch(r.Ctx, gets))
		testutil.AssertEqual(r, "the size of the value", len(gets[len(gets)-1].Item.Value), len(value))
	})
}

func TestTransactionOnUnavailableOrClosedNodeFails(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 2)
	crashSecondPeer(r)
	ignoreReadError := func(tx *node.Tx) error {
		_, _ = tx.Get("key")
		return nil
	}
	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, _ string) {
		r.AssertErrorIs(n.Txn(r.NewShortContext(), ignoreReadError), node.ErrUnavailable)
	})
	closed := r.Peers[0]
	r.StopLastPeer(nodetest.Crash)
	r.AssertErrorIs(closed.Txn(r.Ctx, ignoreReadError), node.ErrClosed)
	r.AssertErrorIs(closed.AtomicBatch(r.Ctx, []node.Op{{Kind: node.OpPut, Key: "a"}, {Kind: node.OpPut, Key: "b"}}), node.ErrClosed)
}

// On disk, a delete does not read a large value. The commands that wait behind it must still see the value.
func TestFailedDeleteLeavesALargeValueToLaterCommands(t *testing.T) {
	peer := testutil.Must(node.Start(t.Context(), node.Config{Data: t.TempDir(), Listen: []string{nodetest.AnyPort}}))(t)
	defer func() { testutil.RequireNoError(t, peer.Close()) }()
	value := make([]byte, 1<<20)
	testutil.Must(peer.Put(t.Context(), "key", value))(t)
	var running sync.WaitGroup
	for range 20 {
		running.Go(func() {
			if err := peer.Delete(t.Context(), "key", node.IfVersion(node.Version{Epoch: 1})); !errors.Is(err, node.ErrConditionFailed) {
				t.Errorf("a delete of another version gave %v, expected ErrConditionFailed", err)
			}
			if _, err := peer.Expire(t.Context(), "key"); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	testutil.AssertEqual(t, "the size of the value", len(testutil.Must(peer.Get(t.Context(), "key"))(t).Value), len(value))
	testutil.RequireNoError(t, peer.Delete(t.Context(), "key"))
}
