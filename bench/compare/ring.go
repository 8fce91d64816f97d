//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rondo/rondo/internal/cli/loadgen"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

// A mode is where a ring keeps its keys.
type mode string

const (
	inMemory mode = "memory"
	onDisk   mode = "disk"
)

var modes = [2]mode{inMemory, onDisk}

// A ring is Rondo processes with default settings. The first has both gateways.
type ring struct {
	*harness
	mode               mode
	peers              []*process
	listen, resp, http string // of the first peer
	flags              []string
	key                []byte
}

func (h *harness) newRing(m mode, peers int, keyed bool) *ring {
	h.logProgress("starting %d peers (%s)", peers, m)
	r := &ring{harness: h, mode: m, listen: testutil.FreeAddress(), resp: testutil.FreeAddress(), http: testutil.FreeAddress()}
	if keyed {
		text, file := []byte(node.NewRingKey()), filepath.Join(h.createTempDirectory(), "ring.key")
		abortOnError(os.WriteFile(file, text, 0o600))
		r.key, r.flags = must(node.ParseRingKey(text)), []string{"--ring-key-file", file, "--allow-no-password"}
	}
	r.peers = append(r.peers, r.startPeer("--listen", r.listen, "--resp", r.resp, "--http", r.http))
	h.waitForAddress(r.peers[0])
	for len(r.peers) < peers {
		r.peers = append(r.peers, r.startJoiner(testutil.FreeAddress()))
		h.waitForAddress(r.peers[len(r.peers)-1])
	}
	h.logProgress("waiting for them to settle")
	r.waitForConvergence(peers)
	return r
}

func (h *harness) createTempDirectory() string {
	dir := must(os.MkdirTemp(h.directory, ""))
	h.addCleanup(func() { _ = os.RemoveAll(dir) }) // the section's directory is removed in any case
	return dir
}

func (r *ring) startPeer(flags ...string) *process {
	storage := []string{"--memory"}
	if r.mode == onDisk {
		storage = []string{"--data", r.createTempDirectory()}
	}
	return r.startProcess("rondo", slices.Concat([]string{"start"}, flags, storage, r.flags)...)
}

// startJoiner starts a peer, and does not wait for it.
func (r *ring) startJoiner(listen string) *process {
	return r.startPeer("--listen", listen, "--bootstrap", r.listen)
}

func (r *ring) dial(address string) node.Node {
	n := must(node.Dial(r.ctx, node.DialConfig{Peers: []string{address}, RingKey: r.key}))
	r.addCleanup(func() { _ = n.Close() })
	return n
}

// startEmbeddedPeer adds a peer that runs in this process.
func (r *ring) startEmbeddedPeer() node.Node {
	config := node.Config{Listen: []string{"127.0.0.1:0"}, Bootstrap: []string{r.listen}, Memory: r.mode == inMemory, RingKey: r.key}
	if r.mode == onDisk {
		config.Data = r.createTempDirectory()
	}
	n := must(node.Start(r.ctx, config))
	r.addCleanup(func() { _ = n.Close() })
	return n
}

// withClient calls use with a temporary client, because its probes would keep peers busy.
func (r *ring) withClient(use func(node.Node) error) {
	abortOnError(r.runScoped(func() { abortOnError(use(r.dial(r.listen))) }))
}

func (r *ring) waitForConvergence(peers int) {
	r.withClient(func(n node.Node) error { return r.waitUntilSettled(n, peers) })
}

func (r *ring) waitUntilSettled(n node.Node, peers int) error {
	ctx, cancel := context.WithTimeout(r.ctx, waitTimeout)
	defer cancel()
	if err := n.Wait(ctx, peers, nil); err != nil {
		return fmt.Errorf("a ring of %d did not settle: %w", peers, err)
	}
	return nil
}

func (r *ring) fill(workload loadgen.Workload) *ring {
	r.withClient(func(n node.Node) error {
		_, err := loadgen.Ring{Node: n}.Fill(r.ctx, workload)
		return err
	})
	return r
}

// startGatewayRing starts three peers of program on disk, and returns the address of each one's Redis gateway.
// It uses only the command line, so program may be another version.
func (h *harness) startGatewayRing(program string) (gateways []string) {
	seed := testutil.FreeAddress()
	for _, flags := range [][]string{{"--listen", seed}, {"--bootstrap", seed}, {"--bootstrap", seed}} {
		if flags[0] != "--listen" {
			flags = append(flags, "--listen", testutil.FreeAddress())
		}
		gateways = append(gateways, testutil.FreeAddress())
		h.waitForAddress(h.startProcess(program, append([]string{"start", "--data", h.createTempDirectory(), "--resp", gateways[len(gateways)-1]}, flags...)...))
	}
	h.runCommand(program, "wait", "--peer", seed, "--peers", "3")
	return gateways
}
