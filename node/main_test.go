package node_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

const (
	anyPort = "127.0.0.1:0"
	// testTimeout bounds a whole test. Only a failing test reaches it.
	testTimeout = 2 * time.Minute
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A testRing runs peers in this process. It fails its test on any error.
type testRing struct {
	*testing.T
	ctx   context.Context
	peers []node.Node // running peers
}

// newTestRing returns a settled ring of memory peers.
func newTestRing(t *testing.T, peers int) *testRing {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	r := &testRing{T: t, ctx: ctx}
	for range peers {
		r.startPeer(node.Config{})
	}
	if peers > 0 {
		r.waitUntilSettled()
	}
	return r
}

// completeConfig adds the defaults that join a peer to the ring. The peer is in memory unless Data is set.
func (r *testRing) completeConfig(config node.Config) node.Config {
	if config.Listen == nil && config.Host == nil {
		config.Listen = []string{anyPort}
	}
	if config.Bootstrap == nil && len(r.peers) > 0 {
		config.Bootstrap = r.peers[0].Addrs()
	}
	if config.VNodes == 0 {
		config.VNodes = 4 // settles sooner than the default
	}
	config.Memory = config.Data == ""
	return config
}

func (r *testRing) startPeer(config node.Config) node.Node {
	r.Helper()
	peer, err := node.Start(r.ctx, r.completeConfig(config))
	r.assertNoError(err)
	r.Cleanup(func() { r.assertNoError(node.Crash(peer)) })
	r.peers = append(r.peers, peer)
	return peer
}

// stopLastPeer calls stop on the most recently started peer.
func (r *testRing) stopLastPeer(stop func(node.Node) error) {
	r.Helper()
	last := len(r.peers) - 1
	r.assertNoError(stop(r.peers[last]))
	r.peers[last], r.peers = nil, r.peers[:last]
}

func (r *testRing) dialPeer(peer node.Node) node.Node {
	r.Helper()
	client, err := node.Dial(r.ctx, node.DialConfig{Peers: peer.Addrs()})
	r.assertNoError(err)
	r.Cleanup(func() { r.assertNoError(client.Close()) })
	return client
}

// runLocalAndRemote runs test on the first peer and on a client of it, each with its own key.
func (r *testRing) runLocalAndRemote(test func(r *testRing, n node.Node, key string)) {
	for name, n := range map[string]node.Node{"started": r.peers[0], "dialed": r.dialPeer(r.peers[0])} {
		r.Run(name, func(t *testing.T) { test(&testRing{t, r.ctx, r.peers}, n, t.Name()) })
	}
}

func (r *testRing) waitUntilSettled() {
	r.Helper()
	r.assertNoError(r.peers[0].Wait(r.ctx, len(r.peers), nil))
}

func (r *testRing) getStatus(n node.Node) node.Status {
	r.Helper()
	status, err := n.Status(r.ctx)
	r.assertNoError(err)
	return status
}

func (r *testRing) getPeerID(n node.Node) keyspace.PeerID { return r.getStatus(n).Peer }

func (r *testRing) putValue(n node.Node, key, value string, options ...node.WriteOption) node.Version {
	r.Helper()
	version, err := n.Put(r.ctx, key, []byte(value), options...)
	r.assertNoError(err)
	return version
}

// preloadKeys puts count keys, each with its name as its value.
func (r *testRing) preloadKeys(n node.Node, prefix string, count int) (keys []string) {
	r.Helper()
	ops := make([]node.Op, count)
	for i := range ops {
		keys = append(keys, fmt.Sprint(prefix, i))
		ops[i] = node.Op{Kind: node.OpPut, Key: keys[i], Value: []byte(keys[i])}
	}
	n.Batch(r.ctx, ops)
	for _, op := range ops {
		r.assertNoError(op.Err)
	}
	return keys
}

func (r *testRing) assertValue(n node.Node, key, value string) node.Item {
	r.Helper()
	item, err := n.Get(r.ctx, key)
	if err != nil || item.Key != key || string(item.Value) != value {
		r.Fatalf("%.40q is %.40q (%v), expected %.40q", key, item.Value, err, value)
	}
	return item
}

func (r *testRing) assertNoError(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

var errorKinds = []error{node.ErrNotFound, node.ErrConditionFailed, node.ErrInvalid, node.ErrUnavailable, node.ErrOutcomeUnknown}

// assertErrorIs requires that err matches expected and no other of errorKinds.
func (r *testRing) assertErrorIs(err, expected error) {
	r.Helper()
	if !errors.Is(err, expected) {
		r.Fatalf("the error is %v, expected %v", err, expected)
	}
	for _, kind := range errorKinds {
		if errors.Is(err, kind) != errors.Is(expected, kind) {
			r.Fatalf("%q is also %q", err, kind)
		}
	}
}

// waitUntil polls condition until it returns nil.
func (r *testRing) waitUntil(condition func() error) {
	r.Helper()
	for err := condition(); err != nil; err = condition() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-r.ctx.Done():
			r.Fatal(err)
		}
	}
}

// newShortContext returns a context with a short timeout, for calls that cannot succeed.
func (r *testRing) newShortContext() context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
	r.Cleanup(cancel)
	return ctx
}

func extractError[T any](_ T, err error) error { return err }
