package admin_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
	"github.com/rondo/rondo/store"
)

func TestCheckFindsInjectedDifferences(t *testing.T) {
	t.Parallel()
	const escapedKey = "\xff\xc0unexpected" // differs from its stored form
	r := nodetest.NewRing(t, 3)
	keys := r.PreloadKeys(r.Peers[0], "key", 200)
	if check, err := r.Peers[0].Check(r.Ctx); err != nil || check.Keys != int64(len(keys)) || len(check.Differences) > 0 {
		t.Fatalf("a healthy ring returned %+v, %v", check, err)
	}
	for i, key := range keys[:5] {
		e := store.Entry{Point: keyspace.PointOf(key), Key: key, Value: []byte(key), Version: r.AssertValue(r.Peers[0], key, key).Version}
		var batch store.Batch
		switch i {
		case 0:
			e.Value = []byte("other")
		case 1:
			e.Version.Counter++
		case 2:
			e.Expires = 1 << 50
		case 3:
			e.Point, e.Key = keyspace.PointOf(escapedKey), store.QualifyKey(0, escapedKey)
		}
		batch.Put(e)
		if i == 4 {
			batch.Delete(e.Point, key)
		}
		r.AssertNoError(commitToStore(r.Peers[i%3], &batch))
	}
	r.RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, _ string) {
		check, err := n.Check(r.Ctx)
		r.AssertNoError(err)
		var found []string
		for _, d := range check.Differences {
			found = append(found, string(d.Key))
			if !d.Arc.Contains(keyspace.PointOf(string(d.Key))) || !strings.Contains(d.Problem, r.GetStatus(n).Peer.String()) {
				r.Errorf("the arc or the holders are missing from %+v", d)
			}
		}
		slices.Sort(found)
		if !slices.Equal(found, []string{"key0", "key1", "key2", "key4", escapedKey}) {
			r.Errorf("the differences are %+v", check.Differences)
		}
	})
}

func TestCheckIgnoresInFlightWrites(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 3)
	checked := make(chan struct{})
	go func() {
		defer close(checked)
		for range 3 {
			if check, err := r.Peers[1].Check(r.Ctx); err != nil || len(check.Differences) > 0 {
				t.Errorf("got %+v, %v", check, err)
			}
		}
	}()
	for {
		select {
		case <-checked:
			return
		default:
			r.PreloadKeys(r.Peers[0], "key", 50)
		}
	}
}

// commitToStore commits batch to a memory peer's store between two steps, bypassing replication.
func commitToStore(n node.Node, batch *store.Batch) (err error) {
	local := server.Of(n)
	local.ReadState(func(*peer.Peer) { err = local.Store().(store.Store).Commit(batch) })
	return err
}

// The key count exceeds one page of checksums.
func TestCheckCoversEveryPage(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	r.StartPeer(node.Config{VNodes: 1})
	r.WaitUntilSettled()
	keys := r.PreloadKeys(r.Peers[0], "key", 10_000)
	if check, err := r.Peers[0].Check(r.Ctx); err != nil || check.Keys != int64(len(keys)) {
		t.Errorf("Check returned %+v, %v; expected %d keys", check, err, len(keys))
	}
}
