//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil/cluster"
)

const (
	exitInvalid     = 2
	exitUnavailable = 3
	// shortIDLength is the suffix of a peer ID that both its full and short forms contain.
	shortIDLength = 8
	// rejectedWriteTimeout is short because a rejected write fails only at its deadline.
	rejectedWriteTimeout = "1s"
)

func isRejection(result cluster.Result) bool {
	return result.ExitCode == exitInvalid || result.ExitCode == exitUnavailable
}

func containsPeerID(text string, p *cluster.Peer) bool {
	id := p.ID.String()
	return strings.Contains(text, id[len(id)-shortIDLength:])
}

// expectWriteRejected runs a write command that must fail as unavailable, naming
// --min-copies and the stopped peers. It retries other failures, because on a loaded
// machine the timeout can expire before the peer answers.
func (r *ring) expectWriteRejected(entryPeer *cluster.Peer, stopped []*cluster.Peer, args ...string) {
	r.t.Helper()
	r.waitUntil(func() error {
		result, err := r.RunCommand(r.ctx, entryPeer, nil, append(args, "--timeout", rejectedWriteTimeout)...)
		if err != nil {
			return err
		}
		if result.ExitCode == 0 {
			r.t.Fatalf("rondo %v was acknowledged by %s, the only running peer", args, entryPeer.Name)
		}
		if result.ExitCode != exitUnavailable || !strings.Contains(result.Stderr, "--min-copies") {
			return fmt.Errorf("rondo %v: got %+v, expected exit code %d and --min-copies", args, result, exitUnavailable)
		}
		for _, p := range stopped {
			if !containsPeerID(result.Stderr, p) {
				return fmt.Errorf("rondo %v does not name %s (%v): %s", args, p.Name, p.ID, result.Stderr)
			}
		}
		return nil
	})
}

// waitForReconnection waits until restarted peers see each other. Their arcs may
// still be unavailable.
func (r *ring) waitForReconnection() {
	r.t.Helper()
	peers := r.RunningPeers()
	r.waitUntil(func() error {
		return cluster.ForEach(peers, func(p *cluster.Peer) error {
			topology, err := r.DescribeRing(r.ctx, p)
			if err == nil && len(topology.Peers) != len(peers) {
				return fmt.Errorf("%s lists %d peers, expected %d", p.Name, len(topology.Peers), len(peers))
			}
			return err
		})
	})
}

// forgetPeers retries, because forget fails while a survivor is briefly suspected.
func (r *ring) forgetPeers(entryPeer *cluster.Peer, peers ...*cluster.Peer) {
	r.t.Helper()
	args := []string{"forget"}
	for _, p := range peers {
		args = append(args, p.ID.String())
	}
	r.waitUntil(func() error {
		result, err := r.RunCommand(r.ctx, entryPeer, nil, args...)
		if err == nil && result.ExitCode != 0 {
			return fmt.Errorf("rondo %v: %+v", args, result)
		}
		return err
	})
}

func TestForgetAfterSequentialStopsKeepsNewestState(t *testing.T) {
	r := newDefaultRing(t)
	peers, keys := r.growRing(5), makeContents(2000, "value")
	last := peers[4]
	r.putKeys(last, keys)
	// The final round deletes exactly the keys that the round before overwrote. The stale
	// copy of peers[2] then has newer versions than the complete copy of peers[3].
	for i, strides := range []struct{ overwrite, delete int }{{7, 9}, {10, 0}, {0, 10}} {
		r.terminateInOrder(peers[i])
		r.mutateKeys(last, keys, strides.overwrite, strides.delete)
	}
	r.terminateInOrder(peers[3], last)

	// Only peers[3] and last have the final deletes, so forget must wait for peers[3].
	r.startPeers(peers[:3]...)
	r.waitForReconnection()
	if result := r.runCommand(peers[0], "", "forget", last.ID.String()); !isRejection(result) || !containsPeerID(result.Stderr, peers[3]) {
		t.Errorf("forget while %s (%v) is stopped: got %+v, expected a rejection that names it", peers[3].Name, peers[3].ID, result)
	}

	r.startPeers(peers[3])
	r.waitForReconnection()
	r.forgetPeers(peers[0], last)
	r.expectExactContents(peers[0], keys)
	r.verifyRing(keys)
}

func TestLastOfThreePeersServesEveryKey(t *testing.T) {
	r := newDefaultRing(t)
	peers, keys := r.growRing(3), makeContents(300, "value")
	r.putKeys(peers[0], keys)
	r.terminateInOrder(peers[0])
	r.mutateKeys(peers[1], keys, 3, 10)
	r.terminateInOrder(peers[1])
	r.expectExactContents(peers[2], keys)
}

func TestStoppedPeerKeepsItsVote(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.growRing(3), makeContents(100, "value")
	stopped, crashed := peers[0], peers[1]
	r.putKeys(stopped, keys)
	r.terminateInOrder(stopped)
	r.mutateKeys(crashed, keys, 3, 10)
	r.killPeers(crashed)

	r.startPeers(stopped)
	r.expectExactContents(stopped, keys)
	r.mutateKeys(stopped, keys, 2, 10)
	r.verifyRing(keys)
}

func TestLastPeerRejectsWritesSoItsDiskLossLosesNothing(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.growRing(3), makeContents(100, "value")
	stopped, last := peers[:2], peers[2]
	r.putKeys(last, keys)
	r.terminateInOrder(stopped[0])
	r.mutateKeys(last, keys, 3, 10)
	r.terminateInOrder(stopped[1])
	r.expectWriteRejected(last, stopped, "put", "rejected", "value")
	r.expectWriteRejected(last, stopped, "del", "key1")
	r.expectExactContents(last, keys)

	r.killPeers(last)
	r.requireNoError(os.RemoveAll(last.Data))
	r.startPeers(stopped...)
	r.waitForReconnection()
	r.forgetPeers(stopped[0], last)
	r.expectExactContents(stopped[0], keys)
	r.verifyRing(keys)
}

func TestLastPeerAcceptsWritesAfterOperatorAction(t *testing.T) {
	for name, enableWrites := range map[string]func(r *ring, last *cluster.Peer, stopped []*cluster.Peer){
		"forget": func(r *ring, last *cluster.Peer, stopped []*cluster.Peer) { r.forgetPeers(last, stopped...) },
		"restart with --min-copies 1": func(r *ring, last *cluster.Peer, _ []*cluster.Peer) {
			r.terminateInOrder(last)
			last.Flags = []string{"--min-copies", "1"}
			r.startPeers(last)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newLoopbackRing(t)
			peers, keys := r.growRing(3), makeContents(50, "value")
			stopped, last := peers[:2], peers[2]
			r.putKeys(last, keys)
			r.terminateInOrder(stopped...)
			r.expectWriteRejected(last, stopped, "put", "rejected", "value")
			enableWrites(r, last, stopped)
			r.mutateKeys(last, keys, 2, 5)
			r.expectExactContents(last, keys)
		})
	}
}

func TestLeaveToOneCopyIsRejectedWhileMemberIsDown(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.growRing(3), makeContents(50, "value")
	stopped, leaving, last := peers[0], peers[1], peers[2]
	r.putKeys(last, keys)
	r.terminateInOrder(stopped)
	r.waitForConvergence()
	if result := r.runCommand(leaving, "", "leave"); !isRejection(result) {
		t.Fatalf("leave while %s is stopped: got %+v, expected a rejection", stopped.Name, result)
	}
	r.mutateKeys(leaving, keys, 2, 5)
	r.verifyRing(keys)

	// With no member down, leaves may shrink the ring to one peer, which accepts writes.
	r.startPeers(stopped)
	for _, p := range []*cluster.Peer{leaving, stopped} {
		r.waitForConvergence()
		r.waitUntil(func() error { // a peer repeats its last rejection for a moment
			if result := r.runCommand(p, "", "leave"); result.ExitCode != 0 {
				return fmt.Errorf("leave of %s: %+v", p.Name, result)
			}
			return nil
		})
		r.requireNoError(p.Wait(r.ctx))
	}
	r.mutateKeys(last, keys, 2, 5)
	r.expectExactContents(last, keys)
}
