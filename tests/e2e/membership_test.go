//go:build unix

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/internal/testutil/workload"
	"github.com/rondo/rondo/node"
)

// readNetSourceTree returns every file of package net's source tree, under its path.
func (r *ring) readNetSourceTree() contents {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	r.requireNoError(err)
	source, files := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src")), contents{}
	r.requireNoError(fs.WalkDir(source, "net", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(source, path)
		files[path] = string(data)
		return err
	}))
	return files
}

func TestFilesFollowJoinsAndStops(t *testing.T) {
	r := newDefaultRing(t)
	files := r.readNetSourceTree()
	r.putKeys(r.growRing(5)[0], files)
	r.verifyRing(files)
	r.growRing(3)
	r.verifyRing(files)
	for _, p := range r.Peers[:len(r.Peers)-1] {
		r.stopPeers(p)
		r.verifyRing(files)
	}
}

func TestBackToBackStopsLeaveLastPeerWithEveryKey(t *testing.T) {
	r := newDefaultRing(t)
	keys := makeContents(300, "value")
	r.putKeys(r.growRing(5)[0], keys)
	for _, p := range r.Peers[:4] {
		r.stopPeers(p)
	}
	r.verifyRing(keys)
}

// The data directories are read directly, so this does not rely on the counts that peers report.
func TestKeysAreOnTheDisksOfTheirSuccessorsOnly(t *testing.T) {
	r := newDefaultRing(t)
	keys := makeContents(300, "value")
	r.putKeys(r.growRing(2)[0], keys)
	r.growRing(3)
	r.verifyRing(keys)
	expected := computePlacement(r.waitForConvergence(), keys)
	r.killSimultaneously(r.Peers...)
	for _, p := range r.Peers {
		if got := r.listKeysOnDisk(p); !slices.Equal(got, expected[p.ID]) {
			t.Errorf("%s has %v, expected %v", p.Name, got, expected[p.ID])
		}
	}
}

func TestRestartedRingHasItsIDsAndKeys(t *testing.T) {
	for name, stop := range map[string]func(*ring, ...*cluster.Peer){"Ctrl-C": (*ring).stopPeers, "kill -9": (*ring).killPeers} {
		t.Run(name, func(t *testing.T) {
			r := newDefaultRing(t)
			keys := makeContents(300, "value")
			r.putKeys(r.growRing(5)[0], keys)
			before := r.waitForConvergence()
			stop(r, r.Peers...)
			for _, p := range slices.Backward(r.Peers) {
				p.Bootstrap = nil
				r.requireNoError(p.Start())
			}
			r.waitUntilReady(r.Peers...)
			r.verifyRing(keys)
			hasSameIDs := func(a, b node.PeerInfo) bool { return a.Peer == b.Peer && a.ID == b.ID }
			if after := r.waitForConvergence(); !slices.EqualFunc(before.Peers, after.Peers, hasSameIDs) {
				t.Errorf("the peers were %v, and are %v", before.Peers, after.Peers)
			}
		})
	}
}

func TestHistoryIsLinearizableWhileTheRingGrowsAndShrinks(t *testing.T) {
	r := newDefaultRing(t)
	peers := r.addPeers(5)
	var transports []workload.Transport
	for _, p := range peers {
		gateway := testutil.FreeAddress()
		p.Flags, transports = []string{"--http", gateway}, append(transports, workload.NewHTTPTransport(gateway, ""))
		if p != peers[0] {
			p.Bootstrap = cluster.ListAddresses(peers[0])
		}
	}
	r.startPeers(peers...)
	r.waitForConvergence()
	load := workload.Start(workload.Config{
		Transports: append(transports, workload.NewNodeTransport(r.dial(peers...))),
		Clients:    40, Keys: 10, ThinkTime: 40 * time.Millisecond, Timeout: testTimeout,
	})
	defer func() {
		checkResult, err := load.Finish(r.ctx)
		r.requireNoError(err)
		if total := load.TotalStats(); total.ErrorCount() > 0 || checkResult.CheckedCount == 0 {
			t.Errorf("clients saw %+v, of which %d were checked", total, checkResult.CheckedCount)
		}
	}()
	joiners := r.growRing(2)
	r.stopPeers(joiners[0])
	if result := r.runCommand(joiners[1], "", "leave"); result.ExitCode != 0 {
		t.Fatalf("leave: %+v", result)
	}
	r.requireNoError(joiners[1].Wait(r.ctx))
	r.waitForConvergence()
}

func TestTwentyPeersAtOnceFormOneRing(t *testing.T) {
	r := newLoopbackRing(t)
	peers := r.addPeers(20)
	for i, p := range peers[1:] {
		// Half of them wait for a peer that is itself waiting.
		p.Bootstrap = cluster.ListAddresses(peers[i%2*i])
	}
	r.startWaitingPeer(peers[1])
	r.requireNoError(cluster.ForEach(slices.Concat(peers[2:11], peers[:1], peers[11:]), (*cluster.Peer).Start))
	r.waitUntilReady(peers...)
	keys := makeContents(100, "value")
	r.putKeys(peers[7], keys)
	r.verifyRing(keys)
}

func TestPeerMovesAndAnotherTakesItsAddress(t *testing.T) {
	for name, stop := range map[string]func(*ring, ...*cluster.Peer){"Ctrl-C": (*ring).stopPeers, "kill -9": (*ring).killPeers} {
		t.Run(name, func(t *testing.T) {
			r := newLoopbackRing(t)
			keys := makeContents(100, "value")
			movedPeer := r.growRing(3)[2]
			r.putKeys(movedPeer, keys)
			stop(r, movedPeer)
			newcomer := r.addPeers(1)[0]
			newcomer.Bootstrap, movedPeer.Bootstrap = movedPeer.Bootstrap, nil
			newcomer.Listen, movedPeer.Listen = movedPeer.Listen, newcomer.Listen
			r.startPeers(newcomer, movedPeer)
			r.verifyRing(keys)

			topology := r.waitForConvergence()
			for _, p := range r.Peers {
				isListed := func(info node.PeerInfo) bool { return info.Peer == p.ID && slices.Equal(info.Addrs, []string{p.Addr}) }
				if !slices.ContainsFunc(topology.Peers, isListed) || len(topology.Unreachable) > 0 {
					t.Errorf("expected %s once, and no unreachable peer: %+v", p.Addr, topology)
				}
			}
		})
	}
}
