package replica

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// preloadKeys stores value, with version counter, under the keys from first to before end.
func (p *testPeer) preloadKeys(first, end int, value string, counter uint64) {
	var batch store.Batch
	for i := first; i < end; i++ {
		key := fmt.Sprint(i)
		batch.Put(store.Entry{Point: keyspace.PointOf(key), Key: key, Value: []byte(value), Version: store.Version{Counter: counter}})
	}
	if err := p.Store.Commit(&batch); err != nil {
		p.t.Fatal(err)
	}
}

func (p *testPeer) scanEntries() []store.Entry {
	entries, _, err := p.Store.Scan(keyspace.Arc{}, store.Limit{})
	if err != nil {
		p.t.Fatal(err)
	}
	return entries
}

// expectCopied requires a to have finished the transfer of arcView, and learner to have the same entries.
func (c *cluster) expectCopied(arcView view.ArcView, learner *testPeer) {
	c.t.Helper()
	c.Run()
	if !c.a.Transfers.IsCopied(arcView) || !slices.Contains(c.a.Notifications, eventloop.Notification(Progressed{})) {
		c.t.Fatalf("transfers = %+v, expected IsCopied and a Progressed notification", c.a.Transfers.List())
	}
	if actual, expected := learner.scanEntries(), c.a.scanEntries(); !reflect.DeepEqual(actual, expected) {
		c.t.Fatalf("the learner's %d entries differ from the owner's %d", len(actual), len(expected))
	}
}

func (c *cluster) countRecords(to keyspace.PeerID, kind RecordKind) int {
	return len(c.listRecords(to, kind))
}

func TestTransferToEmptyLearnerComparesOnlyFirstChunk(t *testing.T) {
	c := newCluster(t)
	c.a.preloadKeys(0, 3*maxChunkKeys, "value", 1)
	c.expectCopied(c.setView(1, "ab/c/abc", c.a), c.c)
	const expectedResponses = 2 // to RecordBeginSession, and to the first RecordCompare
	if count := len(slices.DeleteFunc(c.Sent, func(e fakehost.Envelope) bool { return !fakehost.Match[*ScanResponse]("c", "a")(e) })); count != expectedResponses {
		t.Errorf("learner sent %d ScanResponses, expected %d", count, expectedResponses)
	}
}

func TestTransferSendsOnlyDifferingBuckets(t *testing.T) {
	c := newCluster(t)
	c.a.preloadKeys(0, 500, "value", 2)
	c.c.preloadKeys(1, 501, "value", 2) // lacks key 0, and has the deleted key 500
	c.c.preloadKeys(7, 8, "stale", 1)
	c.expectCopied(c.setView(1, "ab/c/abc", c.a), c.c)
	if copied := c.c.Follower.KeysCopied; copied > 3*bucketKeys {
		t.Errorf("KeysCopied = %d, expected at most 3 buckets of %d", copied, bucketKeys)
	}
}

func TestTransferKeepsConcurrentWritesAndDeletes(t *testing.T) {
	for _, phase := range []string{"store read", "comparison"} {
		t.Run(phase, func(t *testing.T) {
			c := newCluster(t)
			c.a.preloadKeys(0, 20, "old", 1)
			c.a.HoldReads, c.c.HoldReads = phase == "store read", phase == "comparison"
			arcView := c.setView(1, "ab/c/abc", c.a)
			c.put(c.a, "1", "new")
			c.put(c.a, "added", "new")
			c.send(c.a, newWrite("2", deleteCommand))
			c.expectReplies(StatusOK, StatusOK, StatusOK)
			if c.a.Transfers.IsCopied(arcView) {
				t.Fatal("the transfer finished before the writes")
			}
			c.a.HoldReads, c.c.HoldReads = false, false
			c.expectCopied(arcView, c.c)
		})
	}
}

func TestTransferCompletesOnlyAfterLearnerHasSynced(t *testing.T) {
	c := newCluster(t)
	c.a.preloadKeys(0, 20, "value", 1)
	c.c.HoldReads = true
	arcView := c.setView(1, "ab/c/abc", c.a)
	c.c.HoldReads, c.c.HoldCommits = false, true
	c.Run()
	if c.countRecords("c", RecordSnapshotChunk) == 0 || c.a.Transfers.IsCopied(arcView) {
		t.Fatal("expected a chunk in flight, and IsCopied to be false")
	}
	c.c.HoldCommits = false
	c.expectCopied(arcView, c.c)
}

func TestTransferCopiesDedupRecords(t *testing.T) {
	c := startCluster(t, "ab//abc")
	c.commitValue("key", "value")
	c.expectCopied(c.setView(2, "ab/c/abc", c.a), c.c)
	c.c.expectBacklog(Backlog{DedupRecords: 1})
}

func newClusterWithFullLearner(t *testing.T) *cluster {
	c := newCluster(t)
	c.a.preloadKeys(0, 20, "value", 2)
	c.c.Health.SetState(health.StateFull)
	c.a.SetPeerState("c", health.StateFull)
	return c
}

func TestFullLearnerReceivesGrowingChunkOnlyAfterRecovery(t *testing.T) {
	c := newClusterWithFullLearner(t)
	arcView := c.setView(1, "ab/c/abc", c.a)
	status := c.a.Transfers.List()[0]
	if count := c.countRecords("c", RecordSnapshotChunk) + c.countRecords("c", RecordSnapshotEnd); count > 0 || status.Waiting != "a learner is full" {
		t.Fatalf("sent %d snapshot records with status %+v, expected none and a full learner", count, status)
	}
	c.a.SetPeerState("c", health.StateUp)
	c.expectCopied(arcView, c.c)
}

func TestFullLearnerReceivesShrinkingChunk(t *testing.T) {
	c := newClusterWithFullLearner(t)
	c.c.preloadKeys(0, 30, "stale", 1)
	c.expectCopied(c.setView(1, "ab/c/abc", c.a), c.c)
}

func TestSnapshotEndIsSentOnlyToLearnersWithFeature(t *testing.T) {
	c := newCluster(t)
	c.a.preloadKeys(0, 20, "value", 1)
	c.a.SetPeerFeatures("d", 0)
	c.expectCopied(c.setView(4, "ab/cd/abc", c.a), c.d)
	for i, expected := range []int{0, 0, 1, 0} {
		if id := c.peers[i].Loop.Self; c.countRecords(id, RecordSnapshotEnd) != expected {
			t.Errorf("%s received %d of RecordSnapshotEnd, expected %d", string(id), c.countRecords(id, RecordSnapshotEnd), expected)
		}
	}
	c.c.restart()
	if ranks := c.c.History.Ranks(); ranks.At(keyspace.Point{}).HolderEpoch != 4 {
		t.Errorf("rank of c = %+v, expected HolderEpoch 4", ranks.At(keyspace.Point{}))
	}
}
