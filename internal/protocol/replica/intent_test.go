package replica

import (
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/internal/testutil/fakepeer"
	"github.com/rondo/rondo/keyspace"
)

// newPrepare returns the prepare of key as the anchor of transaction txnSeq.
func newPrepare(txnSeq uint64, key string, operation command.Command) Request {
	request := newWrite(key, operation)
	request.Op, request.Vote = OpPrepare, VoteID{Txn: TxnID{clientSessionID, txnSeq}}
	request.Anchor = &Anchor{NewLocations(1).Append(Location{keyspace.PointOf(key), 1})}
	return request
}

// prepareAtA requires a yes vote from a.
func (c *cluster) prepareAtA(txnSeq uint64, key string, operation command.Command) *Request {
	c.t.Helper()
	prepare := c.send(c.a, newPrepare(txnSeq, key, operation))
	c.expectReplies(StatusOK)
	return prepare
}

// sendVoteOp runs op on the intent of prepare, and waits for a lazy record.
func (c *cluster) sendVoteOp(p *testPeer, op Op, prepare *Request) {
	c.send(p, Request{Op: op, Key: prepare.Key, Vote: prepare.Vote})
	c.Advance(lazyFlushDelay + siblingDelay)
}

func (c *cluster) expectVoteOp(p *testPeer, op Op, prepare *Request, expected Status) {
	c.t.Helper()
	c.sendVoteOp(p, op, prepare)
	c.expectReplies(expected)
}

func (t *intentTable) listAll() []Intent { return t.list(func(*Intent) bool { return true }) }

// loadSavedIntents returns the intents that p would have after a crash.
func (p *testPeer) loadSavedIntents() []Intent {
	p.t.Helper()
	other := fakepeer.New(p.t, fakehost.New("other", 1), "")
	restored, err := New(Dependencies{Loop: other.Loop, Table: other.Table, Health: other.Health}, p.Records(PagePrefix))
	if err != nil {
		p.t.Fatal(err)
	}
	return restored.intents.listAll()
}

// expectIntents checks the intents in memory and on disk.
func (p *testPeer) expectIntents(expected ...IntentState) {
	p.t.Helper()
	hasState := func(intent Intent, state IntentState) bool { return intent.State == state }
	if live, saved := p.intents.listAll(), p.loadSavedIntents(); !slices.EqualFunc(live, expected, hasState) || !slices.EqualFunc(saved, expected, hasState) {
		p.t.Fatalf("%s has the intents %+v, and %+v on disk, expected the states %v", string(p.Loop.Self), live, saved, expected)
	}
}

func (c *cluster) restartAll() {
	for _, p := range c.peers {
		p.restart()
	}
}

func TestVoteOpsByIntentState(t *testing.T) {
	prepared, pinned, committed := []IntentState{IntentPrepared}, []IntentState{IntentPinned}, []IntentState{IntentCommitted}
	for _, test := range []struct {
		first, second Op
		status        Status // of second
		intents       []IntentState
		value         string
	}{
		{OpQueryVote, OpQueryVote, StatusOK, prepared, ""},
		{OpQueryVote, OpRevoke, StatusOK, nil, ""},
		{OpPinVote, OpPinVote, StatusOK, pinned, ""},
		{OpPinVote, OpRevoke, StatusConflict, pinned, ""},
		{OpPinVote, OpAbort, StatusOK, nil, ""},
		{OpPinVote, OpCommit, StatusOK, committed, "new"},
		{OpCommit, OpCommit, StatusCommitted, committed, "new"},
		{OpCommit, OpAbort, StatusCommitted, committed, "new"},
		{OpCommit, OpRevoke, StatusCommitted, committed, "new"},
		{OpCommit, OpPinVote, StatusCommitted, committed, "new"},
		{OpAbort, OpCommit, StatusNotFound, nil, ""},
		{OpAbort, OpRevoke, StatusNotFound, nil, ""},
		{OpRevoke, OpPinVote, StatusNotFound, nil, ""},
	} {
		t.Run(test.first.String()+","+test.second.String(), func(t *testing.T) {
			c := startCluster(t, "abc//abc")
			prepare := c.prepareAtA(1, "key", newPut("new"))
			c.expectVoteOp(c.a, test.first, prepare, StatusOK)
			c.restartAll()
			c.setView(2, "bc//abc", c.b)
			c.Advance(grantDuration)
			c.expectVoteOp(c.b, test.second, prepare, test.status)
			c.c.expectIntents(test.intents...)
			c.c.expectStored("key", test.value)
		})
	}
}

func TestVoteIsReportedOnlyOnceReplicated(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.c.HoldCommits = true
	prepare := c.send(c.a, newPrepare(1, "key", newPut("new")))
	c.sendVoteOp(c.a, OpQueryVote, prepare)
	c.sendVoteOp(c.a, OpRevoke, prepare)
	c.sendVoteOp(c.a, OpPinVote, prepare)
	c.expectReplies()
	c.c.HoldCommits = false
	c.expectReplies(StatusOK, StatusOK, StatusOK, StatusNotFound)
}

func TestRepairReplicatesIntentsOfNewOwner(t *testing.T) {
	for roles, test := range map[string]struct {
		intents []IntentState
		outcome Status
	}{"bc//abc": {[]IntentState{IntentPrepared}, StatusOK}, "cb//abc": {nil, StatusNotFound}} {
		c := startCluster(t, "abc//abc")
		c.Hold = fakehost.Match[*Append]("a", "c")
		prepare := c.send(c.a, newPrepare(1, "key", newPut("new")))
		c.setView(2, roles, c.b, c.c)
		c.b.expectIntents(test.intents...)
		c.c.expectIntents(test.intents...)
		c.queryOutcome(c.peers[roles[0]-'a'], prepare)
		c.expectReplies(test.outcome)
	}
}

func TestRepairRevertsPartlyReplicatedCommit(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.commitValue("key", "1")
	prepare := c.prepareAtA(1, "key", newIncrement(1))
	c.Hold = fakehost.Match[*Append]("a", "c")
	c.sendVoteOp(c.a, OpCommit, prepare)
	c.b.expectStored("key", "2")
	c.setView(2, "cb//abc", c.b, c.c)
	c.b.expectStored("key", "1")
	c.b.expectIntents(IntentPrepared)
	c.expectVoteOp(c.c, OpCommit, prepare, StatusOK)
	c.b.expectStored("key", "2")
}

func TestLearnerReceivesIntentsAndDropsStaleOnes(t *testing.T) {
	c := startCluster(t, "abc//abc")
	stale := c.prepareAtA(1, "stale", newPut("value"))
	c.setView(2, "ab//abc", c.a, c.c)
	c.expectVoteOp(c.a, OpAbort, stale, StatusOK)
	c.expectVoteOp(c.a, OpCommit, c.prepareAtA(2, "committed", newPut("value")), StatusOK)
	pinned := c.prepareAtA(3, "pinned", newPut("value"))
	c.expectVoteOp(c.a, OpPinVote, pinned, StatusOK)
	c.Advance(lazyCommitIndexDelay) // clears the dirty flags
	c.c.expectIntents(IntentPrepared)

	c.expectCopied(c.setView(3, "ab/c/abc", c.a), c.c)
	c.c.expectIntents(IntentCommitted, IntentPinned)
	c.expectVoteOp(c.a, OpCommit, pinned, StatusOK)
	c.c.expectStored("pinned", "value")
}

func TestReleaseVotesDropsOnlyCommittedVotes(t *testing.T) {
	c := startCluster(t, "abc//abc")
	first, second := c.prepareAtA(1, "first", newPut("value")), c.prepareAtA(2, "second", newPut("value"))
	c.expectVoteOp(c.a, OpCommit, first, StatusOK)
	c.b.receive(clientID, &ReleaseVotes{IDs: []TxnID{first.Vote.Txn, second.Vote.Txn}})
	if intents := c.b.intents.listAll(); len(intents) != 1 || intents[0].Vote != second.Vote {
		t.Errorf("intents = %+v, expected only the second", intents)
	}
}

func TestCommitOwnedCountsEachIntentAtMostOnce(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.commitValue("patched", longValue)
	var prepare Request
	for i, key := range []string{"patched", "first", "second"} {
		prepare = newPrepare(1, key, newAppend("a"))
		prepare.Vote.Index = i
		c.send(c.a, prepare)
	}
	c.expectReplies(StatusOK, StatusOK, StatusOK)
	c.c.HoldCommits = true
	c.sendVoteOp(c.a, OpCommitOwned, &prepare)
	c.expectReplies()
	c.c.HoldCommits = false
	c.Run()
	c.sendVoteOp(c.a, OpCommitOwned, &prepare)
	if replies := c.expectReplies(StatusOK, StatusOK); replies[0].CommitCount != 2 || replies[1].CommitCount != 0 {
		t.Errorf("CommitCount = %d and then %d, expected 2 and 0", replies[0].CommitCount, replies[1].CommitCount)
	}
	c.c.expectIntents(IntentCommitted, IntentCommitted, IntentCommitted)
	c.c.expectStored("patched", longValue+"a")
}

func TestOnlyIntentWithWriteBlocksReads(t *testing.T) {
	c := startLeasedCluster(t)
	check := c.prepareAtA(2, "key", command.Command{Kind: command.KindStat})
	c.Advance(lazyCommitIndexDelay)
	for _, p := range []*testPeer{c.a, c.c} {
		c.getKey(p)
		c.expectValue("old")
	}
	c.send(c.a, newPrepare(1, "key", newPut("new")))
	c.expectReplies(StatusConflict)
	c.expectVoteOp(c.a, OpCommit, check, StatusOK)

	write := c.prepareAtA(3, "key", newPut("new"))
	c.Advance(lazyCommitIndexDelay)
	c.getKey(c.c)
	c.getKey(c.a)
	c.send(c.a, Request{Op: OpScan, Values: true, Limit: 9, Key: "k"})
	c.expectReplies(StatusRedirectToOwner)
	c.sendVoteOp(c.a, OpCommit, write)
	replies := c.expectReplies(StatusOK, StatusOK, StatusOK)
	if value, entries := replies[0].Results.First.Value, replies[2].Entries; string(value) != "new" || len(entries) != 1 || string(entries[0].Value) != "new" {
		t.Errorf("get returned %q and scan %v, expected the new value", value, entries)
	}
}

func TestLockedKeyDoesNotExpire(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.send(c.a, newWrite("key", command.Command{Kind: command.KindPut, Value: []byte(longValue), Expiry: command.Expiry{Mode: command.ExpiryRelative, Millis: 10}}))
	c.expectReplies(StatusOK)
	persist := c.prepareAtA(1, "key", command.Command{Kind: command.KindExpire, Expiry: command.Expiry{Mode: command.ExpiryNever}})
	c.Advance(gcInterval)
	c.expectVoteOp(c.a, OpCommit, persist, StatusOK)
	c.Advance(gcInterval)
	c.c.expectStored("key", longValue)
}

func TestFenceRejectsPrepareEvenAfterEviction(t *testing.T) {
	const fencedSeq = 100
	for _, op := range []Op{OpQueryVote, OpPinVote} {
		for _, idleTime := range []time.Duration{0, clientSessionIdleTimeout + gcInterval} {
			c := startCluster(t, "abc//abc")
			prepare := newPrepare(fencedSeq, "key", newPut("value"))
			c.expectVoteOp(c.a, op, &prepare, StatusNotFound)
			c.Advance(idleTime)
			c.lastSeq = fencedSeq
			c.send(c.a, prepare)
			if reply := c.expectReplies(StatusOutdated)[0]; reply.LowWatermark != fencedSeq {
				t.Errorf("%v, after %v: LowWatermark = %d, expected %d", op, idleTime, reply.LowWatermark, fencedSeq)
			}
			c.prepareAtA(fencedSeq+1, "key", newPut("value"))
		}
	}
}

func TestFenceRejectsPrepareThatIsReadingItsKey(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.a.CacheMiss, c.a.HoldReads = true, true
	c.expectVoteOp(c.a, OpPinVote, c.send(c.a, newPrepare(1, "key", newIncrement(1))), StatusNotFound)
	c.a.HoldReads = false
	c.expectReplies(StatusOutdated)
	c.a.expectIntents()
}

func TestPrepareLimitCoversIntentOfShortCommand(t *testing.T) {
	c := startCluster(t, "abc//abc")
	prepare := newPrepare(1, "key", newSetRange(1<<16, "v"))
	prepare.Limit = 1
	c.send(c.a, prepare)
	prepare.Limit = c.expectReplies(StatusTooLarge)[0].RequiredLimit
	c.a.expectIntents()
	c.send(c.a, prepare)
	c.expectReplies(StatusOK)
}

func (p *testPeer) hasPublishedAbandoned() bool {
	return slices.ContainsFunc(p.Notifications, func(n eventloop.Notification) bool {
		_, isAbandoned := n.(Abandoned)
		return isAbandoned
	})
}

func TestOwnerPublishesAbandonedOnceHeartbeatsStop(t *testing.T) {
	c := startCluster(t, "abc//abc")
	prepare := c.prepareAtA(1, "key", newPut("value"))
	for range 3 {
		c.a.receive(clientID, &Heartbeat{IDs: []TxnID{prepare.Vote.Txn}})
		c.Advance(heartbeatTimeout - 1)
	}
	before := c.a.hasPublishedAbandoned()
	c.Advance(timeoutCheckInterval)
	if before || !c.a.hasPublishedAbandoned() || c.b.hasPublishedAbandoned() {
		t.Fatalf("Abandoned at a: %v, then %v; at b: %v; expected it only at a after heartbeatTimeout", before, c.a.hasPublishedAbandoned(), c.b.hasPublishedAbandoned())
	}
	c.expectVoteOp(c.a, OpCommit, prepare, StatusOK)
	c.Advance(committedVoteTimeout)
	if !c.b.hasPublishedAbandoned() {
		t.Error("b did not publish Abandoned for its committed vote")
	}
}
