package nodetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

const (
	// AnyPort is a loopback address with a free port.
	AnyPort = "127.0.0.1:0"
	// ringTimeout bounds a whole test. Only a failing test reaches it.
	ringTimeout = 2 * time.Minute
)

// Crash stops a peer without notifying the others, like SIGKILL.
func Crash(peer node.Node) error { return server.Crash(peer) }

// A Ring runs peers in this process. It fails its test on any error.
type Ring struct {
	*testing.T
	Ctx   context.Context
	Peers []node.Node // running peers
}

// NewRing returns a settled ring of memory peers.
func NewRing(t *testing.T, peerCount int) *Ring {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), ringTimeout)
	t.Cleanup(cancel)
	r := &Ring{T: t, Ctx: ctx}
	for range peerCount {
		r.StartPeer(node.Config{})
	}
	if peerCount > 0 {
		r.WaitUntilSettled()
	}
	return r
}

// CompleteConfig adds the defaults that join a peer to the ring. The peer is in memory unless Data is set.
func (r *Ring) CompleteConfig(config node.Config) node.Config {
	if config.Listen == nil && config.Host == nil {
		config.Listen = []string{AnyPort}
	}
	if config.Bootstrap == nil && len(r.Peers) > 0 {
		config.Bootstrap = r.Peers[0].Addrs()
	}
	if config.VNodes == 0 {
		config.VNodes = 4 // settles sooner than the default
	}
	config.Memory = config.Data == ""
	return config
}

// StartPeer starts a peer with CompleteConfig, and crashes it when the test ends.
func (r *Ring) StartPeer(config node.Config) node.Node {
	r.Helper()
	peer, err := node.Start(r.Ctx, r.CompleteConfig(config))
	r.AssertNoError(err)
	r.Cleanup(func() { r.AssertNoError(Crash(peer)) })
	r.Peers = append(r.Peers, peer)
	return peer
}

// StopLastPeer calls stop on the most recently started peer.
func (r *Ring) StopLastPeer(stop func(node.Node) error) {
	r.Helper()
	last := len(r.Peers) - 1
	r.AssertNoError(stop(r.Peers[last]))
	r.Peers[last], r.Peers = nil, r.Peers[:last]
}

// DialPeer returns a client of peer, and closes it when the test ends.
func (r *Ring) DialPeer(peer node.Node) node.Node {
	r.Helper()
	client, err := node.Dial(r.Ctx, node.DialConfig{Peers: peer.Addrs()})
	r.AssertNoError(err)
	r.Cleanup(func() { r.AssertNoError(client.Close()) })
	return client
}

// RunLocalAndRemote runs test on the first peer and on a client of it, each with its own key.
func (r *Ring) RunLocalAndRemote(test func(r *Ring, n node.Node, key string)) {
	for name, n := range map[string]node.Node{"started": r.Peers[0], "dialed": r.DialPeer(r.Peers[0])} {
		r.Run(name, func(t *testing.T) { test(&Ring{t, r.Ctx, r.Peers}, n, t.Name()) })
	}
}

// WaitUntilSettled waits until the ring consists of Peers, and is settled.
func (r *Ring) WaitUntilSettled() {
	r.Helper()
	r.AssertNoError(r.Peers[0].Wait(r.Ctx, len(r.Peers), nil))
}

// WaitUntilMissing waits until the status of n lists count missing peers, and returns it.
func (r *Ring) WaitUntilMissing(n node.Node, count int) (status node.Status) {
	r.Helper()
	r.AssertNoError(testutil.Poll(r.Ctx, func() error {
		status = r.GetStatus(n)
		if len(status.Missing) != count {
			return fmt.Errorf("the missing peers are %v, expected %d", status.Missing, count)
		}
		return nil
	}))
	return status
}

// GetStatus returns the status of n.
func (r *Ring) GetStatus(n node.Node) node.Status {
	r.Helper()
	status, err := n.Status(r.Ctx)
	r.AssertNoError(err)
	return status
}

// PutValue puts value, and returns its version.
func (r *Ring) PutValue(n node.Node, key, value string, options ...node.WriteOption) node.Version {
	r.Helper()
	version, err := n.Put(r.Ctx, key, []byte(value), options...)
	r.AssertNoError(err)
	return version
}

// PreloadKeys puts count keys, each with its name as its value.
func (r *Ring) PreloadKeys(n node.Node, prefix string, count int) (keys []string) {
	r.Helper()
	ops := make([]node.Op, count)
	for i := range ops {
		keys = append(keys, fmt.Sprint(prefix, i))
		ops[i] = node.Op{Kind: node.OpPut, Key: keys[i], Value: []byte(keys[i])}
	}
	n.Batch(r.Ctx, ops)
	for _, op := range ops {
		r.AssertNoError(op.Err)
	}
	return keys
}

// AssertValue requires that key has value, and returns its item.
func (r *Ring) AssertValue(n node.Node, key, value string) node.Item {
	r.Helper()
	item, err := n.Get(r.Ctx, key)
	if err != nil || item.Key != key || string(item.Value) != value {
		r.Fatalf("%.40q is %.40q (%v), expected %.40q", key, item.Value, err, value)
	}
	return item
}

// AssertNoError ends the test if err is not nil.
func (r *Ring) AssertNoError(err error) {
	r.Helper()
	testutil.RequireNoError(r, err)
}

var errorKinds = []error{node.ErrNotFound, node.ErrConditionFailed, node.ErrInvalid, node.ErrUnavailable, node.ErrOutcomeUnknown}

// AssertErrorIs requires that err matches expected and no other of errorKinds.
func (r *Ring) AssertErrorIs(err, expected error) {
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

// NewShortContext returns a context with a short timeout, for calls that cannot succeed.
func (r *Ring) NewShortContext() context.Context {
	ctx, cancel := context.WithTimeout(r.Ctx, 100*time.Millisecond)
	r.Cleanup(cancel)
	return ctx
}

// ExtractError returns the second result of a call.
func ExtractError[T any](_ T, err error) error { return err }

// AssertMentions requires that the text of err contains each of expected.
func (r *Ring) AssertMentions(err error, expected ...string) {
	r.Helper()
	for _, text := range expected {
		if !strings.Contains(err.Error(), text) {
			r.Errorf("%q does not mention %q", err, text)
		}
	}
}
