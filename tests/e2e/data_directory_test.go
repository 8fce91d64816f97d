//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

func TestWipedPeerJoinsWithNewID(t *testing.T) {
	r := newLoopbackRing(t)
	keys := makeContents(100, "value")
	p := r.growRing(3)[2]
	r.putKeys(p, keys)
	before := p.ID
	r.killPeers(p)
	r.requireNoError(os.RemoveAll(p.Data))
	r.startPeers(p)
	r.expectKeys(p, keys)
	r.verifyRing(keys)
	if p.ID == before {
		t.Error("the peer has kept its ID")
	}
}

func TestRolledBackDirectoryRevertsNoWrites(t *testing.T) {
	r := newLoopbackRing(t)
	p, backup := r.growRing(3)[2], r.Path("backup")
	r.putKeys(p, makeContents(101, "old"))
	r.killPeers(p)
	r.requireNoError(os.CopyFS(backup, os.DirFS(p.Data)))
	r.startPeers(p)
	r.waitForConvergence()

	keys := makeContents(100, "new")
	r.putKeys(p, keys)
	r.requireNoError(r.dial(p).Delete(r.ctx, "key100"))
	r.killPeers(p)
	r.requireNoError(errors.Join(os.RemoveAll(p.Data), os.Rename(backup, p.Data)))
	r.startPeers(p)

	r.expectKeys(p, keys)
	if _, err := r.dial(p).Get(r.ctx, "key100"); !errors.Is(err, node.ErrNotFound) {
		t.Errorf("the deleted key gives %v", err)
	}
	r.verifyRing(keys)
	if !strings.Contains(p.Log(), "older copy") {
		t.Error("the peer does not log that its data directory was rolled back")
	}
}

func TestCloneOfRunningPeerIsRejected(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.growRing(3), makeContents(100, "value")
	original, clones := peers[2], r.addPeers(2)
	r.putKeys(original, keys)

	// The first clone is from an earlier process of the original, the second from the current one.
	r.terminateInOrder(original)
	r.requireNoError(os.CopyFS(clones[0].Data, os.DirFS(original.Data)))
	r.startPeers(original)
	r.waitForConvergence()
	r.requireNoError(original.Pause()) // for a crash-consistent copy
	r.requireNoError(os.CopyFS(clones[1].Data, os.DirFS(original.Data)))
	r.requireNoError(original.Resume())
	r.waitForConvergence()

	for _, clone := range clones {
		clone.Bootstrap = original.Bootstrap
		r.expectStartRejected(clone, 2, "already running")
		r.mutateKeys(original, keys, 3, 10)
		r.verifyRing(keys)
		for _, p := range peers {
			status, err := r.dial(p).StatusOf(r.ctx, original.ID)
			r.requireNoError(err)
			if !slices.Equal(status.Addrs, []string{original.Addr}) {
				t.Errorf("%s reaches the original at %v, expected %s", p.Name, status.Addrs, original.Addr)
			}
		}
	}
}

func TestRestoredPeerStartedBeforeNeighboursRejoinsInProcess(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.growRing(3), makeContents(100, "value")
	restored, backup, redisAddress := peers[2], r.Path("backup"), testutil.FreeAddress()
	restored.Flags = []string{"--resp", redisAddress}
	ringID := r.getRingID(restored)
	r.putKeys(restored, keys)
	r.killPeers(restored)
	r.requireNoError(os.CopyFS(backup, os.DirFS(restored.Data)))
	r.startPeers(restored)
	r.waitForConvergence()
	r.mutateKeys(restored, keys, 2, 5)
	r.killSimultaneously(peers...)

	r.requireNoError(errors.Join(os.RemoveAll(restored.Data), os.Rename(backup, restored.Data)))
	r.startPeers(restored)
	r.startPeers(peers[:2]...)
	r.waitForRing(ringID)
	r.expectExactContents(restored, keys)
	r.verifyRing(keys)
	// The gateway was opened before the rejoin. key0 exists only in the backup.
	r.waitForRedisReply(redisAddress, "EXISTS key0", ":0")
	r.waitForRedisReply(redisAddress, "EXISTS key1", ":1")
}

func TestCorruptDirectoryIsReportedAndNotServed(t *testing.T) {
	overwrite := func(path string) error {
		data, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(path, bytes.Repeat([]byte{0xa5}, len(data)), 0o600))
	}
	r := newLoopbackRing(t)
	keys := makeContents(100, "value")
	peers := r.growRing(3)
	p, intact := peers[2], r.Path("intact")
	r.putKeys(p, keys)
	r.killPeers(p)
	r.startPeers(p) // which turns the log into a table
	r.waitForConvergence()
	r.putKeys(p, keys)
	r.killPeers(p)
	r.requireNoError(os.Rename(p.Data, intact))

	for _, corruption := range []struct {
		files string
		apply func(path string) error
	}{
		{"FORMAT", overwrite},
		{"pebble/MANIFEST-*", overwrite},
		{"pebble/*.sst", overwrite},
		{"pebble/*.sst", os.Remove},
		{"pebble", os.RemoveAll},
	} {
		r.requireNoError(os.CopyFS(p.Data, os.DirFS(intact)))
		paths, _ := filepath.Glob(filepath.Join(p.Data, corruption.files))
		t.Logf("corrupting %s: %d files", corruption.files, len(paths))
		for _, path := range paths {
			r.requireNoError(corruption.apply(path))
		}
		r.expectStartRejected(p, 3, p.Data, "damaged", "move it aside")
		r.requireNoError(os.RemoveAll(p.Data))
	}
	r.expectKeys(peers[0], keys)
	r.startPeers(p) // as the message advises
	r.verifyRing(keys)
}
