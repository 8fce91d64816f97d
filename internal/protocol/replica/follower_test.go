package replica

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/internal/testutil/fakepeer"
	"github.com/rondo/rondo/keyspace"
)

var (
	firstHalf  = keyspace.Arc{To: keyspace.Point{0x80}}
	secondHalf = keyspace.Arc{From: firstHalf.To}
)

// startFollower returns b, which has acknowledged record 1 of a's stream: the begin of owner session 5.
func startFollower(t *testing.T) *testPeer {
	b := newTestPeer(t, fakehost.New("b", 1))
	b.receiveRecords(1, newBeginRecord(5, keyspace.Arc{}, 1, "abc//abc"))
	b.expectAcks(Ack{Through: 1})
	b.Sent = nil
	return b
}

func newBeginRecord(session uint64, arc keyspace.Arc, epoch uint64, roles string) *Record {
	return &Record{Kind: RecordBeginSession, OwnerSession: session, RangePayload: &RangePayload{Arc: arc, View: fakepeer.ParseView(epoch, roles)}}
}

func newWriteRecord(session uint64, key, value string) *Record {
	return &Record{OwnerSession: session, Change: Change{Point: keyspace.PointOf(key), Key: key, Value: []byte(value)}}
}

func (p *testPeer) receiveRecords(firstIndex uint64, records ...*Record) {
	p.receive("a", &Append{First: firstIndex, Records: records})
}

// expectAcks checks the Acks sent to a since its last call, ignoring InboundID.
func (p *testPeer) expectAcks(expected ...Ack) {
	p.t.Helper()
	var actual []Ack
	for _, ack := range p.Sent.Take[*Ack]("a") {
		ack.InboundID = 0
		actual = append(actual, *ack)
	}
	if !reflect.DeepEqual(actual, expected) {
		p.t.Fatalf("Acks = %+v, expected %+v", actual, expected)
	}
}

func TestFollowerAcknowledgesOnlySyncedRecords(t *testing.T) {
	b := startFollower(t)
	b.HoldCommits = true
	b.receiveRecords(2, newWriteRecord(5, "key", "first"))
	b.receiveRecords(3, newWriteRecord(5, "key", "second"))
	b.receiveRecords(4, &Record{Kind: RecordBarrier, OwnerSession: 5})
	b.expectAcks()
	b.receive("a", &Append{First: 5, Probe: true})
	b.expectAcks(Ack{Through: 1})
	b.CompleteCommit()
	b.expectAcks(Ack{Through: 2})
	b.expectStored("key", "first")
	b.CompleteCommit()
	b.expectAcks(Ack{Through: 4})
	b.expectStored("key", "second")
}

func TestFollowerReportsGapAndSkipsDuplicates(t *testing.T) {
	b := startFollower(t)
	first, second := newWriteRecord(5, "key", "first"), newWriteRecord(5, "key", "second")
	b.receiveRecords(3, second)
	b.expectAcks(Ack{Through: 1, Missing: 2})
	b.expectStored("key", "")
	b.receiveRecords(2, first)
	b.receiveRecords(2, first, second)
	b.receiveRecords(2, first)
	b.expectAcks(Ack{Through: 2}, Ack{Through: 3})
	b.expectStored("key", "second")
}

func TestFollowerIgnoresStreamOfAnotherOwner(t *testing.T) {
	b := startFollower(t)
	b.receive("c", &Append{First: 2, Records: []*Record{newWriteRecord(5, "key", "value")}})
	b.expectAcks()
	b.expectStored("key", "")
}

func TestFollowerRejectsInvalidSession(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(*testPeer)
		begin   *Record
	}{
		"lower session ID":    {nil, newBeginRecord(4, firstHalf, 1, "abc//abc")},
		"sender is not owner": {nil, newBeginRecord(6, firstHalf, 2, "cab//abc")},
		"not a data replica":  {nil, newBeginRecord(6, firstHalf, 2, "ac//abc")},
		"restart in epoch":    {(*testPeer).restart, newBeginRecord(6, firstHalf, 1, "abc//abc")},
		"outdated epoch": {
			func(b *testPeer) { b.Table.Learn(view.ArcView{View: fakepeer.ParseView(2, "abc//abc")}) },
			newBeginRecord(6, firstHalf, 1, "abc//abc"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			b, session := startFollower(t), test.begin.OwnerSession
			if test.prepare != nil {
				test.prepare(b)
			}
			b.receive("a", &Append{StreamID: 1, First: 1, Records: []*Record{test.begin, newWriteRecord(session, "key", "value")}})
			b.expectAcks(Ack{StreamID: 1, Through: 2, Rejected: []uint64{session}})
			b.expectStored("key", "")
		})
	}
}

func TestFollowerRepeatsRejectionUntilOwnerHasSeenIt(t *testing.T) {
	b := startFollower(t)
	b.Table.Learn(view.ArcView{View: fakepeer.ParseView(2, "bc//abc")})
	b.receiveRecords(2, newWriteRecord(5, "key", "value"))
	b.receive("a", &Append{First: 3, Acked: 1, Probe: true})
	b.receive("a", &Append{First: 3, Acked: 2, Probe: true})
	rejection := Ack{Through: 2, Rejected: []uint64{5}}
	b.expectAcks(rejection, rejection, Ack{Through: 2})
	b.expectStored("key", "")
}

func TestUnknownRecordKindRejectsOnlyItsOwnerSession(t *testing.T) {
	b := startFollower(t)
	b.receiveRecords(2,
		newBeginRecord(6, firstHalf, 1, "abc//abc"), newBeginRecord(7, secondHalf, 1, "abc//abc"),
		&Record{Kind: math.MaxUint8, OwnerSession: 6},
		newWriteRecord(6, "b", "rejected"), newWriteRecord(7, "a", "applied"))
	b.expectAcks(Ack{Through: 6, Rejected: []uint64{6}})
	b.expectStored("b", "")
	b.expectStored("a", "applied")
}

func TestCommitIndexClearsOnlyFlagsOfCommittedWrites(t *testing.T) {
	b := startFollower(t)
	b.receiveRecords(2, newWriteRecord(5, "x", "1"), newWriteRecord(5, "y", "1"), newWriteRecord(5, "x", "2"))
	for i, expected := range [][]string{{"x", "y"}, {"x", "y"}, {"x"}, nil} {
		b.receive("a", &Append{First: 5, CommitIndex: uint64(i + 1)})
		if keys := b.dirty.listKeys(keyspace.Arc{}); !slices.Equal(keys, expected) {
			t.Errorf("CommitIndex %d: dirty keys = %v, expected %v", i+1, keys, expected)
		}
	}
}

func TestDirtyFlagSurvivesSessionEndAndCrash(t *testing.T) {
	b := startFollower(t)
	b.receiveRecords(2, newWriteRecord(5, "aborted", "1"), &Record{Kind: RecordEndSession, OwnerSession: 5})
	b.receive("a", &Append{First: 4, CommitIndex: 3})
	b.expectBacklog(Backlog{Dirty: 1})

	b.restart()
	b.receiveRecords(1, newBeginRecord(6, keyspace.Arc{}, 2, "abc//abc"))
	if responses := b.Sent.Take[*ScanResponse]("a"); len(responses) != 1 || !slices.Equal(responses[0].Dirty, []string{"aborted"}) {
		t.Errorf("ScanResponses = %v, expected one with the aborted key", responses)
	}
}

func TestRemovedReplicaDropsDirtyFlagsAndDedupRecords(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.put(c.a, "key", "value")
	c.c.expectBacklog(Backlog{Dirty: 1, DedupRecords: 1})
	c.setView(2, "ab//abc", c.c)
	c.c.expectBacklog(Backlog{})
}
