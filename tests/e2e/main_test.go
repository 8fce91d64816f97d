//go:build unix

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/node"
)

// testTimeout bounds a whole test. Only a failing test reaches it.
const testTimeout = 3 * time.Minute

// maxTimingAttempts bounds the repeats of a step whose result depends on a short
// timeout inside the peer, which a loaded machine can exceed.
const maxTimingAttempts = 5

func TestMain(m *testing.M) {
	// The tests mostly wait for timeouts, so they need less than a core each. -parallel overrides this.
	_ = flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)*3/2)) // the flag exists
	cluster.Main(m.Run)
}

// A ring is a cluster that fails its test on any error.
type ring struct {
	*cluster.Cluster
	t   *testing.T
	ctx context.Context
}

func newLoopbackRing(t *testing.T) *ring { return newRing(t, cluster.New) }

func newDefaultRing(t *testing.T) *ring {
	r := newLoopbackRing(t)
	r.Flags = nil
	return r
}

func newNetworkRing(t *testing.T) *ring {
	testutil.RequirePrerequisite(t, cluster.CheckNetworkSupport())
	return newRing(t, cluster.NewOnNetwork)
}

func newRing(t *testing.T, create func() (*cluster.Cluster, error)) *ring {
	t.Parallel()
	// The command is not imported, so only this tells go test's cache to depend on it.
	_, _ = os.ReadDir("../../cmd/rondo")
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	c, err := create()
	r := &ring{c, t, ctx}
	r.requireNoError(err)
	c.BindToTest(t)
	return r
}

func (r *ring) requireNoError(err error) {
	r.t.Helper()
	testutil.RequireNoError(r.t, err)
}

// waitUntil polls until check returns nil. An unexpected peer exit fails the test at once.
func (r *ring) waitUntil(check func() error) {
	r.t.Helper()
	r.requireNoError(testutil.Poll(r.ctx, func() error {
		if r.CheckUnexpectedExits() != nil {
			r.t.FailNow() // the cleanup of BindToTest reports the exit
		}
		return check()
	}))
}

func (r *ring) addPeers(count int) []*cluster.Peer {
	r.t.Helper()
	peers, err := r.Add(count)
	r.requireNoError(err)
	return peers
}

// growRing returns once the ring has settled with its new peers.
func (r *ring) growRing(count int) []*cluster.Peer {
	r.t.Helper()
	peers, err := r.AddAndStart(r.ctx, count)
	r.requireNoError(err)
	r.waitForConvergence()
	return peers
}

func (r *ring) startPeers(peers ...*cluster.Peer) {
	r.t.Helper()
	r.requireNoError(cluster.Start(r.ctx, peers...))
}

// startWaitingPeer starts a peer that cannot be ready yet, and returns once it logs that it is waiting.
func (r *ring) startWaitingPeer(p *cluster.Peer) {
	r.t.Helper()
	before := len(p.Log())
	r.requireNoError(p.Start())
	r.waitUntil(func() error {
		if !strings.Contains(p.Log()[before:], "waiting for a bootstrap peer") {
			return errors.New(p.Name + " has not logged that it is waiting")
		}
		return nil
	})
}

func (r *ring) waitUntilReady(peers ...*cluster.Peer) {
	r.t.Helper()
	r.requireNoError(cluster.ForEach(peers, func(p *cluster.Peer) error { return p.WaitUntilReady(r.ctx) }))
}

// stopPeers sends SIGINT to all peers, and waits for them to exit.
func (r *ring) stopPeers(peers ...*cluster.Peer) {
	r.t.Helper()
	r.requireNoError(cluster.ForEach(peers, (*cluster.Peer).Interrupt))
	r.requireNoError(cluster.ForEach(peers, func(p *cluster.Peer) error { return p.Wait(r.ctx) }))
}

// terminateInOrder sends SIGTERM to each peer after the previous one has exited.
func (r *ring) terminateInOrder(peers ...*cluster.Peer) {
	r.t.Helper()
	for _, p := range peers {
		r.requireNoError(p.Terminate())
		r.requireNoError(p.Wait(r.ctx))
	}
}

// killSimultaneously pauses all peers first, so that none reacts to the exit of another.
func (r *ring) killSimultaneously(peers ...*cluster.Peer) {
	r.t.Helper()
	r.requireNoError(cluster.ForEach(peers, (*cluster.Peer).Pause))
	r.killPeers(peers...)
}

func (r *ring) killPeers(peers ...*cluster.Peer) {
	r.t.Helper()
	r.requireNoError(cluster.ForEach(peers, (*cluster.Peer).Kill))
}

// expectStartRejected starts a peer that must exit with that code, and log each of substrings.
func (r *ring) expectStartRejected(p *cluster.Peer, code int, substrings ...string) {
	r.t.Helper()
	before := len(p.Log())
	r.requireNoError(p.Start())
	if p.WaitUntilReady(r.ctx) == nil {
		r.t.Fatalf("%s has started", p.Name)
	}
	r.expectExit(p, code)
	for _, substring := range substrings {
		if logged := p.Log()[before:]; !strings.Contains(logged, substring) {
			r.t.Fatalf("%s did not log %q:\n%s", p.Name, substring, logged)
		}
	}
}

func (r *ring) expectExit(p *cluster.Peer, code int) {
	r.t.Helper()
	err := p.Wait(r.ctx)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != code {
		r.t.Fatalf("%s exited with %v, expected exit code %d", p.Name, err, code)
	}
}

func (r *ring) dial(peers ...*cluster.Peer) node.Node {
	r.t.Helper()
	client, err := r.Dial(r.ctx, peers...)
	r.requireNoError(err)
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

// waitForConvergence waits for one ring of all running peers, and returns its description.
func (r *ring) waitForConvergence() node.Ring {
	r.t.Helper()
	return r.waitForConvergenceAmong(r.RunningPeers()...)
}

func (r *ring) waitForConvergenceAmong(peers ...*cluster.Peer) (topology node.Ring) {
	r.t.Helper()
	client := r.dial(peers[0])
	defer client.Close()
	for !topology.Settled || len(topology.Peers) != len(peers) {
		r.requireNoError(client.Wait(r.ctx, len(peers), nil))
		var err error
		topology, err = client.Ring(r.ctx)
		r.requireNoError(err)
	}
	return topology
}

// getRingID returns the ID of the ring that p reports.
func (r *ring) getRingID(p *cluster.Peer) string {
	r.t.Helper()
	ringID, err := r.QueryRingID(r.ctx, p)
	r.requireNoError(err)
	return ringID
}

// waitForRing waits until all running peers report ringID and are settled. Unlike
// waitForConvergence, it retries failed calls, which a peer causes while it rejoins in process.
func (r *ring) waitForRing(ringID string) {
	r.t.Helper()
	peers := r.RunningPeers()
	r.waitUntil(func() error {
		if err := r.CheckRingID(r.ctx, ringID, peers...); err != nil {
			return err
		}
		topology, err := r.DescribeRing(r.ctx, peers[0])
		if err == nil && (!topology.Settled || len(topology.Peers) != len(peers)) {
			return fmt.Errorf("ring progress is %+v, expected settled with %d peers", topology.Progress, len(peers))
		}
		return err
	})
}

func (r *ring) runCommand(entryPeer *cluster.Peer, stdin string, args ...string) cluster.Result {
	r.t.Helper()
	result, err := r.RunCommand(r.ctx, entryPeer, strings.NewReader(stdin), append(args, "--timeout", testTimeout.String())...)
	r.requireNoError(err)
	return result
}
