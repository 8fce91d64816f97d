//go:build unix

package e2e

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/node"
)

// mustRunCommand runs a command that must succeed, and returns its output.
func (r *ring) mustRunCommand(entryPeer *cluster.Peer, stdin string, args ...string) string {
	r.t.Helper()
	result := r.runCommand(entryPeer, stdin, args...)
	if result.ExitCode != 0 {
		r.t.Fatalf("rondo %v: %+v", args, result)
	}
	return result.Stdout
}

func TestRollingUpgradeServesWhileEachPeerIsDown(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.addWithFullList(4), makeContents(50, "value")
	r.startPeers(peers...)
	r.putKeys(peers[0], keys)
	r.mustRunCommand(peers[0], "", "wait", "--peers", "4")
	for i, p := range peers {
		r.stopPeers(p)
		keys[p.Name] = "was down"
		r.mustRunCommand(peers[(i+1)%len(peers)], "", "put", p.Name, keys[p.Name])
		r.startPeers(p)
		r.mustRunCommand(p, "", "wait", "--peers", "4")
	}
	r.verifyRing(keys)
}

func TestBackupIsRestoredIntoALargerRing(t *testing.T) {
	r := newLoopbackRing(t)
	old, keys := r.growRing(1)[0], makeContents(200, "value")
	r.putKeys(old, keys)
	backup := r.mustRunCommand(old, "", "export")
	r.killPeers(old)
	r.mustRunCommand(r.growRing(4)[0], backup, "import")
	r.verifyRing(keys)
}

func TestVersionsIncreaseAcrossRestoreIntoNewRing(t *testing.T) {
	r := newLoopbackRing(t)
	scanVersions := func(entryPeer *cluster.Peer) (versions []node.Version) {
		for item, err := range r.dial(entryPeer).Items(r.ctx, node.Query{Values: true}) {
			r.requireNoError(err)
			versions = append(versions, item.Version)
		}
		return versions
	}
	// Joins raise the epochs of the source ring above its first one.
	source, keys := r.growRing(3), makeContents(100, "value")
	r.putKeys(source[0], keys)
	newestBefore := slices.MaxFunc(scanVersions(source[0]), node.Version.Compare)
	backup := r.mustRunCommand(source[0], "", "export")
	r.killPeers(source...)

	target := r.growRing(1)[0]
	r.mustRunCommand(target, backup, "import")
	r.expectExactContents(target, keys)
	if oldestAfter := slices.MinFunc(scanVersions(target), node.Version.Compare); oldestAfter.Compare(newestBefore) <= 0 {
		t.Errorf("the new ring has version %v, expected all greater than the old ring's %v", oldestAfter, newestBefore)
	}
}

func TestLostMajorityIsForgottenAfterItsMachinesAreReplaced(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.addWithFullList(3), makeContents(50, "value")
	r.startPeers(peers...)
	r.putKeys(peers[0], keys)
	r.verifyRing(keys)

	lost, forget := peers[:2], []string{"forget"}
	// Paused first, so that the ring cannot recover from one failure before the other.
	r.requireNoError(cluster.ForEach(peers, (*cluster.Peer).Pause))
	r.killPeers(lost...)
	r.requireNoError(peers[2].Resume())
	for _, p := range lost {
		forget = append(forget, p.ID.String())
		r.requireNoError(os.RemoveAll(p.Data))
	}
	r.startPeers(lost...)
	r.waitUntil(func() error {
		topology := r.mustRunCommand(peers[0], "", "ring")
		if _, awaited, _ := strings.Cut(topology, "unavailable"); !strings.Contains(awaited, forget[1]) || !strings.Contains(awaited, forget[2]) {
			return errors.New("the lost peers are not named:\n" + topology)
		}
		return nil
	})
	r.mustRunCommand(peers[0], "", forget...)
	r.verifyRing(keys)
	r.expectOneFounding()
}
