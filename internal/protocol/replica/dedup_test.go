package replica

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

func TestOutcomeQueryReturnsResultAfterEveryReplicaCrashed(t *testing.T) {
	c := startCluster(t, "abc//abc")
	write := c.send(c.a, newWrite("counter", newIncrement(3)))
	original := c.expectReplies(StatusOK)[0].Results.First
	for _, p := range c.peers {
		p.restart()
	}
	c.setView(2, "bc//abc", c.b)
	c.Advance(grantDuration)
	c.queryOutcome(c.b, write)
	if result := c.expectReplies(StatusOK)[0].Results.First; result.Number != 3 || result.Version != original.Version {
		t.Errorf("Number = %d, Version = %v, expected 3, %v", result.Number, result.Version, original.Version)
	}
}

func TestUnsyncedWriteLeavesNoStateAfterCrash(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.b.HoldCommits = true
	c.put(c.a, "key", "value")
	c.b.restart()
	c.b.expectStored("key", "")
	c.b.expectBacklog(Backlog{})
}

func TestLateDuplicateIsNotExecuted(t *testing.T) {
	c := startCluster(t, "abc//abc")
	write := c.send(c.a, newWrite("counter", newIncrement(1)))
	c.send(c.a, *write)
	c.Advance(clientSessionIdleTimeout + gcInterval) // evicts the client session and the dedup record
	c.send(c.a, *write)
	if reply := c.expectReplies(StatusOK, StatusInDoubt, StatusInDoubt)[2]; reply.LowWatermark != write.Seq {
		t.Errorf("LowWatermark = %d, expected %d", reply.LowWatermark, write.Seq)
	}
	c.a.expectStored("counter", "1")
}

func TestOutcomeQueryFencesDelayedWrite(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.lastSeq++
	delayed := Request{Seq: c.lastSeq, Op: OpWrite, Key: "key", Commands: command.NewList(newPut("value"))}
	c.queryOutcome(c.a, &delayed)
	c.send(c.a, delayed)
	c.expectReplies(StatusNotFound, StatusInDoubt)
	c.a.expectStored("key", "")
}

func TestReleaseDropsRecordsBelowBoundExceptListed(t *testing.T) {
	c := startCluster(t, "abc//abc")
	var writes []*Request
	for range 4 {
		writes = append(writes, c.put(c.a, "key", "value"))
		c.expectReplies(StatusOK)
	}
	c.a.receive(clientID, &Release{Session: clientSessionID + 1, Below: 9})
	c.a.receive(clientID, &Release{Session: clientSessionID, Below: writes[3].Seq, Except: []uint64{writes[1].Seq}})
	for _, write := range writes {
		c.queryOutcome(c.a, write)
	}
	c.expectReplies(StatusNotFound, StatusOK, StatusNotFound, StatusOK)
}

func TestDedupRecordExpiresAfterTwiceDedupWindow(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.put(c.a, "key", "value")
	c.Advance(2 * DedupWindow)
	c.b.expectBacklog(Backlog{DedupRecords: 1})
	c.Advance(2 * gcInterval)
	c.b.expectBacklog(Backlog{})
	if pages := c.b.Records(PagePrefix); len(pages) > 0 {
		t.Errorf("%d pages remain on disk, expected none", len(pages))
	}
}

func TestReplacedDedupRecordDoesNotReappearAfterCrash(t *testing.T) {
	b := startFollower(t)
	reverted, retained := newWriteRecord(5, "reverted", "1"), newWriteRecord(5, "retained", "1")
	reverted.Session, reverted.Seq, retained.Session, retained.Seq = clientSessionID, 1, clientSessionID, 2
	b.receiveRecords(2, reverted, retained) // one page has both records
	point := keyspace.PointOf("reverted")
	b.receiveRecords(4, &Record{Kind: RecordRepair, OwnerSession: 5, RangePayload: &RangePayload{
		Changes:      []Change{{Point: point, Key: "reverted", Absent: true}},
		DedupRecords: []DedupRecord{{Session: clientSessionID, Seq: 3, Point: point}},
	}})
	b.restart()
	for seq, expected := range map[uint64]bool{1: false, 2: true, 3: true} {
		if found := b.dedup.find(clientSessionID, seq) != nil; found != expected {
			t.Errorf("dedup record of Seq %d: found = %v, expected %v", seq, found, expected)
		}
	}
}

// writeWithLargeResults runs writes whose dedup records exceed maxAppendBytes together.
func (c *cluster) writeWithLargeResults() (writes []*Request) {
	for _, letter := range "abcd" {
		put := newPut(strings.Repeat(string(letter), maxAppendBytes/2))
		writes = append(writes, c.send(c.a, newWrite("key", put, command.Command{})))
	}
	return writes
}

func TestLargeResultsSurviveRepairTransferAndFailover(t *testing.T) {
	for _, isDirty := range []bool{true, false} { // whether a repair or only the transfer copies them
		c := startCluster(t, "ab//abc")
		writes := c.writeWithLargeResults()
		originals := c.expectReplies(StatusOK, StatusOK, StatusOK, StatusOK)
		if isDirty {
			c.b.restart() // before it learns the commit index
		} else {
			c.Advance(lazyCommitIndexDelay)
		}
		c.expectCopied(c.setView(2, "ab/c/abc", c.a), c.c)
		if c.countRecords("c", RecordPrefix) < 2 || c.countRecords("c", RecordRepair) > 0 != isDirty {
			t.Fatalf("isDirty = %v: %d of RecordPrefix and %d of RecordRepair", isDirty, c.countRecords("c", RecordPrefix), c.countRecords("c", RecordRepair))
		}
		c.restartAll()
		c.setView(3, "cb//abc", c.c)
		c.Advance(grantDuration)
		for i, write := range writes {
			c.queryOutcome(c.c, write)
			if results := c.expectReplies(StatusOK)[0].Results; !reflect.DeepEqual(results, originals[i].Results) {
				t.Errorf("isDirty = %v: the results of write %d differ from the original ones", isDirty, i)
			}
		}
	}
}

func TestPrefixWithoutItsRepairHasNoEffect(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.Hold = fakehost.Match[*Append]("a", "c")
	c.writeWithLargeResults()
	c.Hold = func(e fakehost.Envelope) bool {
		m, isAppend := e.Message.(*Append)
		return isAppend && slices.ContainsFunc(m.Records, func(r *Record) bool { return r.Kind == RecordRepair })
	}
	c.setView(2, "bc//abc", c.b)
	if c.countRecords("c", RecordPrefix) == 0 {
		t.Fatal("b sent no RecordPrefix")
	}
	c.c.expectBacklog(Backlog{})
	c.DropHeld()
	c.setView(3, "cb//abc", c.c)
	c.b.expectStored("key", "")
	if count := c.b.Backlog().DedupRecords + c.c.Backlog().DedupRecords; count != 0 {
		t.Errorf("%d dedup records of reverted writes remain", count)
	}
}

func TestPageOfFormat2Loads(t *testing.T) {
	point := keyspace.PointOf("key")
	dirtyKey := "\x0a\x05\x0a\x03key"
	// Session 7, Seq 9, a sum and a version in the fields 3 to 5, and the point.
	dedupRecord := "\x12\x20\x08\x07\x10\x09\x18\x05\x20\x01\x28\x02\x32\x14" + string(point[:])
	b := newTestPeer(t, fakehost.New("b", 1))
	var batch store.Batch
	batch.PutRecord("journal/0000000000000001", []byte(dirtyKey+dedupRecord))
	if err := b.Store.Commit(&batch); err != nil {
		t.Fatal(err)
	}
	b.restart()
	if record := b.dedup.find(7, 9); record == nil || record.Point != point || !b.dirty.has("key") {
		t.Errorf("dedup record = %+v and dirty keys = %v, expected both for key", record, b.dirty.listKeys(keyspace.Arc{}))
	}
}
