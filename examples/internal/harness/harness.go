//go:build unix

// Package harness subjects a ring of real processes to a rolling restart and a
// crash, while a test uses it. The test's TestMain must call [Main].
package harness

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/node"
)

const (
	peerCount = 3 // the smallest ring that stays available after a crash
	// testTimeout bounds a whole test, and only a failing test reaches it. It is
	// also the deadline of each operation, so that a slow machine fails none.
	testTimeout = 3 * time.Minute
)

// A Ring is a settled ring, with a client. It fails its test on any error.
type Ring struct {
	node.Node
	Ctx context.Context

	t       *testing.T
	cluster *cluster.Cluster
}

// StartRing starts a ring. command, if given, replaces "rondo start".
func StartRing(t *testing.T, command ...string) *Ring {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	c, err := cluster.New()
	r := &Ring{Ctx: ctx, t: t, cluster: c}
	r.RequireNoError(err)
	c.BindToTest(t)
	c.Command = command
	_, err = c.AddAndStart(ctx, peerCount)
	r.RequireNoError(err)
	r.Node, err = node.Dial(ctx, node.DialConfig{Peers: cluster.ListAddresses(c.Peers...), Wait: true})
	r.RequireNoError(err)
	t.Cleanup(func() { r.RequireNoError(r.Close()) })
	r.RequireNoError(r.Wait(ctx, peerCount, nil))
	return r
}

// Addresses returns the peers' listen addresses, comma-separated.
func (r *Ring) Addresses() string {
	return strings.Join(cluster.ListAddresses(r.cluster.Peers...), ",")
}

// RequireNoError ends the test on an error.
func (r *Ring) RequireNoError(err error) {
	r.t.Helper()
	testutil.RequireNoError(r.t, err)
}

// WaitUntil polls until check returns nil.
func (r *Ring) WaitUntil(check func() error) {
	r.t.Helper()
	r.RequireNoError(testutil.Poll(r.Ctx, check))
}

// RunWithFaults has clients repeat a round of work while each peer in turn is stopped and
// started again, and then one is killed and started again. While a peer is down,
// every client must begin and finish a round. No round may fail.
func (r *Ring) RunWithFaults(clientCount int, round func(ctx context.Context, client, number int) error) {
	r.t.Helper()
	l := newLoad(r.Ctx, clientCount, round)
	defer l.abort()
	for _, p := range r.cluster.Peers {
		r.RequireNoError(p.Stop(r.Ctx))
		r.serveWithoutThenRestart(p, l)
	}
	r.RequireNoError(r.cluster.Peers[0].Kill())
	r.serveWithoutThenRestart(r.cluster.Peers[0], l)
	r.RequireNoError(l.finish())
}

func (r *Ring) serveWithoutThenRestart(down *cluster.Peer, l *load) {
	r.t.Helper()
	if err := l.waitForProgress(); err != nil {
		r.t.Fatalf("with %s down: %v", down.Name, err)
	}
	r.RequireNoError(cluster.Start(r.Ctx, down))
	r.RequireNoError(r.Wait(r.Ctx, peerCount, nil))
}
