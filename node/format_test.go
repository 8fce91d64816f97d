package node_test

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// extractArchive returns a temporary directory with the contents of testdata/name.zip.
// Never regenerate an archive: every later version has to open what users have stored.
func extractArchive(r *nodetest.Ring, name string) string {
	r.Helper()
	archive, err := zip.OpenReader("testdata/" + name + ".zip")
	r.AssertNoError(err)
	defer archive.Close()
	directory := r.TempDir()
	r.AssertNoError(os.CopyFS(directory, archive))
	return directory
}

// The archive holds the data directories of two peers, killed just after a write.
func TestTwoPeerArchiveKeepsEveryKey(t *testing.T) {
	r := nodetest.NewRing(t, 0)
	directory := extractArchive(r, "format2")
	// Replaying the old logs must not undo later writes.
	for _, latest := range [][2]string{{"value0", "second"}, {"second", "third"}, {"third", "fourth"}} {
		first := r.StartPeer(node.Config{Data: filepath.Join(directory, "a"), VNodes: node.DefaultVNodes})
		r.StartPeer(node.Config{Data: filepath.Join(directory, "b"), VNodes: node.DefaultVNodes})
		r.WaitUntilSettled()
		assertArchivedKeys(r, first, latest[0])
		r.PutValue(first, "key0", latest[1])
		r.StopLastPeer(nodetest.Crash)
		r.StopLastPeer(nodetest.Crash)
	}
}

func assertArchivedKeys(r *nodetest.Ring, first node.Node, key0 string) {
	if s := r.GetStatus(first); s.Peer.String() != "12D3KooWJrqTuGLaGJXrwR1s4amCfUV9WkJdwjMKjMSnmFjddp7m" || s.Ring != "d8018f69639b571b" || s.KeysHeld != 102 {
		r.Errorf("got peer %v of ring %s, with %d keys", s.Peer, s.Ring, s.KeysHeld)
	}
	expected := map[string]string{"counter": "41", "large": strings.Repeat("\x00", 100_000), "\xff\x00": "\x00\xff"}
	for i := range 100 {
		expected[fmt.Sprint("key", i)] = fmt.Sprint("value", i)
	}
	expected["key0"] = key0
	delete(expected, "key7")
	for key, value := range expected {
		item, err := first.Get(r.Ctx, key)
		r.AssertNoError(err)
		if string(item.Value) != value {
			r.Errorf("%q is %.20q", key, item.Value)
		}
		if key == "key1" && item.Version.String() != "4-85" || (key == "\xff\x00") != (item.Expires.UTC().Year() == 2200) {
			r.Errorf("%q has version %v, and expires at %v", key, item.Version, item.Expires)
		}
	}
	r.AssertErrorIs(nodetest.ExtractError(first.Get(r.Ctx, "key7")), node.ErrNotFound)
}

// A threePeerArchive holds the data directories a, b and c, written by the first
// release with default settings on 127.0.0.1:7391 to 7393. Their saved contacts
// have those ports, so no test may listen there.
type threePeerArchive struct {
	name     string
	ringID   string
	peerIDs  [3]string
	versions map[string]string // of a sample of keys, as that release reported them
}

var threePeerArchives = []threePeerArchive{{
	// SIGKILL to all three just after a write: every key is only in the logs.
	name:   "format2-three-peers-killed",
	ringID: "dcc6a37b168fccad",
	peerIDs: [3]string{
		"12D3KooWBXjDZvaf64Fo3KojLxYFveW8w9YsH6S2v8urRYd1zi8V",
		"12D3KooWJdjhzsr9HajnxRef39qD2gQRoQ9LgpjuV9NrFTPkKwuH",
		"12D3KooWSCMER4yDbq6BdmJctGyjbDSqK9SGo9STvKeEaWMs1V6V",
	},
	versions: map[string]string{"key2": "6-157", "key3": "8-38", "last": "7-169"},
}, {
	// SIGTERM to a, b and c, each after the previous one had exited.
	name:   "format2-three-peers-stopped",
	ringID: "0334029ea453d85b",
	peerIDs: [3]string{
		"12D3KooWC41b1wC4A6KHVc6sFWXBhCU3sHbzvEdeAZS7HsWWaGiQ",
		"12D3KooWBZDdcWNQR91EYC2DK8HRAXk464Bv94SDtcCL2My71Hc4",
		"12D3KooWA96D3UB6gfp8uVpWQgS4feug74ARn2YfyNc4A27M4Kte",
	},
	versions: map[string]string{"key2": "10-107", "key3": "11-43", "last": "13-164"},
}}

// buildArchivedItems returns the contents of each threePeerArchive, and its deleted keys.
func buildArchivedItems() (items map[string]node.Item, deletedKeys []string) {
	items = map[string]node.Item{
		"counter": {Value: []byte("41")},
		"large":   {Value: []byte(strings.Repeat("0123456789", 20_000))},
		"last":    {Value: []byte("write")},
	}
	for i := range 240 {
		key, item := fmt.Sprint("key", i), node.Item{Value: fmt.Append(nil, "value", i)}
		switch i % 10 {
		case 1:
			deletedKeys = append(deletedKeys, key)
			continue
		case 2:
			item.Value = fmt.Append(nil, "overwritten", i)
		case 3:
			item.Expires = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
		}
		items[key] = item
	}
	return items, deletedKeys
}

func TestThreePeerArchivesKeepEveryKey(t *testing.T) {
	for _, archive := range threePeerArchives {
		t.Run(archive.name, func(t *testing.T) {
			r := nodetest.NewRing(t, 0)
			directory := extractArchive(r, archive.name)
			items, deletedKeys := buildArchivedItems()
			for round, stopPeer := range []func(node.Node) error{nodetest.Crash, node.Node.Close, nodetest.Crash} {
				startArchivedPeers(r, archive, directory)
				verifyArchivedItems(r, items, deletedKeys)
				for key, expected := range archive.versions {
					if item := r.AssertValue(r.Peers[0], key, string(items[key].Value)); item.Version.String() != expected {
						r.Errorf("%q has version %v, expected %s", key, item.Version, expected)
					}
				}

				// Replaying the old logs at the next start must not undo these writes.
				value, deletedKey := fmt.Sprint("round", round), fmt.Sprint("key", 4+round)
				r.PutValue(r.Peers[0], "key0", value)
				items["key0"] = node.Item{Value: []byte(value)}
				r.AssertNoError(r.Peers[0].Delete(r.Ctx, deletedKey))
				delete(items, deletedKey)
				deletedKeys = append(deletedKeys, deletedKey)
				for len(r.Peers) > 0 {
					r.StopLastPeer(stopPeer)
				}
			}
		})
	}
}

// startArchivedPeers starts each peer on a new port, with the earlier ones as its bootstrap list.
func startArchivedPeers(r *nodetest.Ring, archive threePeerArchive, directory string) {
	r.Helper()
	var bootstrap []string
	for _, name := range []string{"a", "b", "c"} {
		peer := r.StartPeer(node.Config{Data: filepath.Join(directory, name), Bootstrap: bootstrap, VNodes: node.DefaultVNodes})
		bootstrap = append(bootstrap, peer.Addrs()...)
	}
	r.WaitUntilSettled()
	for i, peer := range r.Peers {
		if status := r.GetStatus(peer); status.Peer.String() != archive.peerIDs[i] || status.Ring != archive.ringID {
			r.Fatalf("got peer %v of ring %s, expected %s of ring %s", status.Peer, status.Ring, archive.peerIDs[i], archive.ringID)
		}
	}
}

// verifyArchivedItems reads every key through every peer, and compares all copies.
func verifyArchivedItems(r *nodetest.Ring, items map[string]node.Item, deletedKeys []string) {
	r.Helper()
	for _, peer := range r.Peers {
		for key, expected := range items {
			if item := r.AssertValue(peer, key, string(expected.Value)); !item.Expires.Equal(expected.Expires) {
				r.Errorf("%q expires at %v, expected %v", key, item.Expires, expected.Expires)
			}
		}
		for _, key := range deletedKeys {
			r.AssertErrorIs(nodetest.ExtractError(peer.Get(r.Ctx, key)), node.ErrNotFound)
		}
	}
	check, err := r.Peers[0].Check(r.Ctx)
	r.AssertNoError(err)
	if check.Keys != int64(len(items)) || len(check.Differences) > 0 {
		r.Errorf("Check found %d keys and differences %v, expected %d keys and none", check.Keys, check.Differences, len(items))
	}
}

// The first release stopped five peers one by one. After the second, 30 of the 200 keys were
// deleted and the others overwritten. The archive has all data directories but the last.
func TestForgetRecoversDirectoriesOfTheFirstRelease(t *testing.T) {
	r := nodetest.NewRing(t, 0)
	directory := extractArchive(r, "format2-five-peers-stopped")
	for _, name := range []string{"a", "b", "c", "d"} {
		r.StartPeer(node.Config{Data: filepath.Join(directory, name), VNodes: node.DefaultVNodes})
	}
	var last keyspace.PeerID
	r.AssertNoError(last.UnmarshalText([]byte("12D3KooWFyHMGREZ3dRcY4psYfDCd1GRSbwN86g4VrcoV2i3Qnzw")))
	testutil.WaitUntil(r, func() error { return nodetest.ExtractError(r.Peers[0].Forget(r.Ctx, []keyspace.PeerID{last}, false)) })
	r.WaitUntilSettled()
	items, deletedKeys := map[string]node.Item{}, []string{}
	for i := range 200 {
		if key := fmt.Sprint("key", i); i < 170 {
			items[key] = node.Item{Value: []byte("new")}
		} else {
			deletedKeys = append(deletedKeys, key)
		}
	}
	verifyArchivedItems(r, items, deletedKeys)
}
