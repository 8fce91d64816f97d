package node_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// crashSecondPeer crashes the second of two peers, and waits until the first reports it as awaited.
func crashSecondPeer(r *nodetest.Ring) (crashed keyspace.PeerID) {
	r.Helper()
	crashed = r.GetStatus(r.Peers[1]).Peer
	r.StopLastPeer(nodetest.Crash)
	testutil.WaitUntil(r, func() error {
		if arcs := r.GetStatus(r.Peers[0]).Unavailable; len(arcs) == 0 || !slices.Equal(arcs[0].Awaited, []keyspace.PeerID{crashed}) {
			return fmt.Errorf("the unavailable arcs are %v", arcs)
		}
		// Reads succeed until the leases have expired.
		if _, err := r.Peers[0].Scan(r.NewShortContext(), node.Query{}); err == nil {
			return errors.New("the ring still serves")
		}
		return nil
	})
	return crashed
}

func TestWithPatienceTimesOutOnlyOnFailedPeers(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 2)
	shortTimeoutCtx := node.WithPatience(r.Ctx, time.Nanosecond)
	r.AssertNoError(nodetest.ExtractError(r.DialPeer(r.Peers[0]).Put(shortTimeoutCtx, "key", nil)))
	crashSecondPeer(r)
	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		r.AssertErrorIs(nodetest.ExtractError(n.Put(shortTimeoutCtx, key, nil)), node.ErrUnavailable)
		r.AssertNoError(shortTimeoutCtx.Err())
	})
}

func TestPeerWithNothingToServeIsNotReady(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 2)
	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, _ string) { r.AssertNoError(n.Ready(r.Ctx)) })
	crashSecondPeer(r)
	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, _ string) { r.AssertErrorIs(n.Ready(r.Ctx), node.ErrUnavailable) })
}

func TestUnreachableKeysAreUnavailableUntilForget(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 2)
	r.PutValue(r.Peers[0], "key", "value")
	crashed, survivor := []keyspace.PeerID{crashSecondPeer(r)}, r.Peers[0]
	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, absent string) {
		r.AssertErrorIs(nodetest.ExtractError(n.Get(r.NewShortContext(), "key")), node.ErrUnavailable)
		r.AssertErrorIs(nodetest.ExtractError(n.Get(r.NewShortContext(), absent)), node.ErrUnavailable)
		r.AssertErrorIs(n.Wait(r.NewShortContext(), 0, nil), node.ErrUnavailable)
		testutil.WaitUntil(r, func() error {
			if _, err := n.Get(r.NewShortContext(), "key"); !strings.Contains(fmt.Sprint(err), crashed[0].String()) {
				return fmt.Errorf("the error does not name the awaited peer: %w", err)
			}
			return nil
		})
		if item, err := n.GetStale(r.Ctx, "key"); err != nil || string(item.Value) != "value" {
			r.Errorf("a stale read returned %q, %v", item.Value, err)
		}
		if rebuilt, err := n.Forget(r.Ctx, crashed, true); err != nil || len(rebuilt) == 0 || rebuilt[0].MayLoseWrites {
			r.Errorf("a dry run returned %v, %v", rebuilt, err)
		}
		r.AssertErrorIs(nodetest.ExtractError(n.Get(r.NewShortContext(), "key")), node.ErrUnavailable)
	})
	r.AssertNoError(nodetest.ExtractError(r.DialPeer(survivor).Forget(r.Ctx, crashed, false)))
	r.AssertValue(survivor, "key", "value")
	r.PutValue(survivor, "key", "new")
	r.AssertErrorIs(nodetest.ExtractError(survivor.Forget(r.Ctx, []keyspace.PeerID{r.GetStatus(survivor).Peer}, false)), node.ErrInvalid)
}

func TestCanceledContextChangesNothing(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 1).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		ctx, cancel := context.WithCancel(r.Ctx)
		cancel()
		for name, err := range map[string]error{
			"Put":   nodetest.ExtractError(n.Put(ctx, key, nil)),
			"Scan":  nodetest.ExtractError(n.Scan(ctx, node.Query{})),
			"Ring":  nodetest.ExtractError(n.Ring(ctx)),
			"Check": nodetest.ExtractError(n.Check(ctx)),
			"Wait":  n.Wait(ctx, 0, nil),
		} {
			r.AssertErrorIs(err, node.ErrUnavailable)
			if !errors.Is(err, context.Canceled) {
				r.Errorf("%s: %q does not wrap the context's error", name, err)
			}
		}
		r.AssertErrorIs(nodetest.ExtractError(n.Get(r.Ctx, key)), node.ErrNotFound)
	})
}

func TestCancelInterruptsBlockedCall(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 2)
	crashSecondPeer(r)
	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		// The deadline is an hour away, so only cancellation can end the call.
		ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
		time.AfterFunc(50*time.Millisecond, cancel)
		done := make(chan error, 1)
		go func() { done <- nodetest.ExtractError(n.Get(ctx, key)) }()
		select {
		case err := <-done:
			r.AssertErrorIs(err, node.ErrUnavailable)
		case <-r.Ctx.Done():
			r.Fatal("Get did not return after cancellation")
		}
	})
}

func TestWriteWithoutResponseIsOutcomeUnknown(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	h := r.NewHost()
	peer := r.StartPeer(node.Config{Host: h})
	client := r.DialPeer(peer)
	r.PutValue(client, "key", "1")

	h.DropWrites.Store(true)
	ctx, cancel := context.WithCancel(r.Ctx)
	ops := []node.Op{{Kind: node.OpIncrement, Key: "key", By: 1}, {Kind: node.OpDelete, Key: "key"}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		client.Batch(ctx, ops)
	}()
	testutil.WaitUntil(r, func() error {
		if item, err := peer.Get(r.Ctx, "key"); string(item.Value) != "2" {
			return fmt.Errorf("the increment has not happened: %w", err)
		}
		return nil
	})
	cancel()
	<-done
	r.AssertErrorIs(ops[0].Err, node.ErrOutcomeUnknown)
	r.AssertErrorIs(ops[1].Err, node.ErrUnavailable) // it was queued behind a write in doubt
	r.AssertValue(peer, "key", "2")
}

func TestClosedNodeRejectsAllOperations(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 1)
	id := r.GetStatus(r.Peers[0]).Peer
	for _, n := range []node.Node{r.DialPeer(r.Peers[0]), r.Peers[0]} {
		r.PutValue(n, "key", "value")
		r.AssertValue(n, "key", "value") // a lease must not outlive the peer
		select {
		case <-n.Done():
			t.Fatal("done before Close")
		default:
		}
		r.AssertNoError(errors.Join(n.Close(), n.Close()))
		<-n.Done()
		for name, err := range map[string]error{
			"Get":      nodetest.ExtractError(n.Get(r.Ctx, "key")),
			"Put":      nodetest.ExtractError(n.Put(r.Ctx, "key", nil)),
			"Scan":     nodetest.ExtractError(n.Scan(r.Ctx, node.Query{})),
			"Lookup":   nodetest.ExtractError(n.Lookup(r.Ctx, "key")),
			"Status":   nodetest.ExtractError(n.Status(r.Ctx)),
			"StatusOf": nodetest.ExtractError(n.StatusOf(r.Ctx, id)),
			"Ring":     nodetest.ExtractError(n.Ring(r.Ctx)),
			"Check":    nodetest.ExtractError(n.Check(r.Ctx)),
			"Forget":   nodetest.ExtractError(n.Forget(r.Ctx, nil, true)),
			"Wait":     n.Wait(r.Ctx, 0, nil),
			"Leave":    n.Leave(r.Ctx, nil),
		} {
			if !errors.Is(err, node.ErrClosed) || !errors.Is(err, node.ErrUnavailable) {
				t.Errorf("%s of %T: %v, expected ErrClosed", name, n, err)
			}
		}
	}
}
