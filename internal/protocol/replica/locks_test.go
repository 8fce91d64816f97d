package replica

import (
	"testing"

	"github.com/rondo/rondo/internal/protocol/command"
)

func newPriority(ticket uint64) Priority { return Priority{ticket, TxnID{clientSessionID, ticket}} }

func (c *cluster) reserveKey(ticket uint64) {
	c.send(c.a, Request{Op: OpReserve, Key: "key", Priority: newPriority(ticket)})
}

func (c *cluster) releaseReservations(ticket uint64) {
	c.a.receive(clientID, &ReleaseReservations{IDs: []TxnID{newPriority(ticket).Holder}})
}

func (c *cluster) expectNoLocks() {
	c.t.Helper()
	if count := c.a.Backlog().Locks; count != 0 {
		c.t.Fatalf("Backlog.Locks = %d, expected 0", count)
	}
}

func TestWaitersRunByTicketAndThenByArrival(t *testing.T) {
	c := startCluster(t, "abc//abc")
	prepare := c.prepareAtA(1, "key", newPut("0"))
	for i, ticket := range []uint64{5, 3, 5, 2} {
		write := newWrite("key", newAppend(string(rune('a'+i))))
		write.Priority.Ticket = ticket
		c.send(c.a, write)
	}
	c.expectReplies()
	c.sendVoteOp(c.a, OpCommit, prepare)
	c.expectReplies(StatusOK, StatusOK, StatusOK, StatusOK, StatusOK)
	c.c.expectStored("key", "0dbac")
	c.expectNoLocks()
}

func TestWaitEndsWithoutEffect(t *testing.T) {
	for name, test := range map[string]struct {
		endWait  func(c *cluster, write *Request)
		expected Status
	}{
		"timeout":       {func(c *cluster, _ *Request) { c.Advance(MaxLockWait) }, StatusLocked},
		"outcome query": {func(c *cluster, write *Request) { c.queryOutcome(c.a, write) }, StatusNotFound},
		"view change":   {func(c *cluster, _ *Request) { c.setView(2, "ab//abc", c.a) }, StatusRejected},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, "abc//abc")
			prepare := c.prepareAtA(1, "key", command.Command{Kind: command.KindStat})
			test.endWait(c, c.put(c.a, "key", "value"))
			c.sendVoteOp(c.a, OpAbort, prepare)
			if replies := c.Sent.Take[*Reply](clientID); len(replies) != 2 || replies[0].Status != test.expected && replies[1].Status != test.expected {
				t.Fatalf("replies = %+v, expected that of OpAbort and one with status %d", replies, test.expected)
			}
			c.Advance(MaxLockWait)
			c.expectReplies()
			c.a.expectStored("key", "")
			c.expectNoLocks()
		})
	}
}

// The write must not move from the store read to the lock queue after the query has searched that queue.
func TestOutcomeQueryCancelsWriteThatIsReadingLockedKey(t *testing.T) {
	c := startCluster(t, "abc//abc")
	prepare := c.prepareAtA(1, "key", newPut("0"))
	c.a.CacheMiss, c.a.HoldReads = true, true
	c.queryOutcome(c.a, c.send(c.a, newWrite("key", newIncrement(1))))
	c.a.HoldReads = false
	c.expectReplies(StatusNotFound)
	c.sendVoteOp(c.a, OpCommit, prepare)
	c.a.expectStored("key", "0")
	c.expectReplies(StatusOK)
}

func TestReservationAdmitsOnlyItsHolder(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.reserveKey(5)
	c.put(c.a, "key", "last")
	c.getKey(c.a)
	prepare := newPrepare(1, "key", newPut("first"))
	c.send(c.a, prepare)
	if reply := c.expectReplies(StatusOK, StatusOK, StatusConflict)[2]; reply.Ticket != 6 {
		t.Errorf("Ticket = %d, expected 6", reply.Ticket)
	}
	prepare.Priority = newPriority(5)
	c.send(c.a, prepare)
	c.expectReplies(StatusOK)
	c.sendVoteOp(c.a, OpCommit, &prepare)
	if reply := c.expectReplies(StatusOK, StatusOK)[1]; !reply.Waited {
		t.Error("Waited = false for the queued put")
	}
	c.a.expectStored("key", "last")
	c.expectNoLocks()
}

func TestEarlierTicketTakesReservation(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.reserveKey(5)
	c.reserveKey(3)
	c.reserveKey(4)
	c.releaseReservations(5) // it has lost the key
	c.expectReplies(StatusOK, StatusOK)
	c.releaseReservations(3)
	c.expectReplies(StatusOK)
	c.releaseReservations(4)
	c.expectNoLocks()
}

func TestReleasedWaiterTakesNoReservation(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.reserveKey(1)
	c.reserveKey(2)
	c.releaseReservations(2)
	c.releaseReservations(1)
	c.expectReplies(StatusOK, StatusLocked)
	c.expectNoLocks()
}

func TestReservationEndsOnceHeartbeatsStop(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.reserveKey(1)
	for range 3 {
		c.a.receive(clientID, &Heartbeat{IDs: []TxnID{newPriority(1).Holder}})
		c.Advance(heartbeatTimeout - 1)
	}
	c.put(c.a, "key", "value")
	c.expectReplies(StatusOK)
	c.Advance(timeoutCheckInterval)
	c.expectReplies(StatusOK)
	c.expectNoLocks()
}

func TestPrepareWaitsOnlyForOlderTransactions(t *testing.T) {
	c := startCluster(t, "abc//abc")
	first := c.prepareAtA(5, "key", newPut("1"))
	c.send(c.a, newPrepare(4, "key", newIncrement(1)))
	c.send(c.a, newPrepare(6, "key", command.NewCheck(new(command.Result)))) // waiting would not help it
	second := c.send(c.a, newPrepare(8, "key", newIncrement(1)))
	c.send(c.a, newPrepare(7, "key", newIncrement(1)))
	c.send(c.a, newPrepare(9, "key", newIncrement(1)))
	c.expectReplies(StatusConflict, StatusConflict, StatusConflict)
	c.sendVoteOp(c.a, OpCommit, first)
	if reply := c.expectReplies(StatusOK, StatusOK)[1]; reply.Seq != second.Seq || reply.Results.First.Number != 2 {
		t.Errorf("reply = %+v, expected Seq %d and Number 2", reply, second.Seq)
	}
	c.Advance(MaxLockWait)
	c.expectReplies(StatusConflict)
	c.expectNoLocks()
}

func TestFenceRejectsWaitingPrepare(t *testing.T) {
	c := startCluster(t, "abc//abc")
	first := c.prepareAtA(1, "key", newPut("first"))
	c.expectVoteOp(c.a, OpPinVote, c.send(c.a, newPrepare(2, "key", newPut("second"))), StatusNotFound)
	c.sendVoteOp(c.a, OpAbort, first)
	c.expectReplies(StatusOutdated, StatusOK)
	c.a.expectIntents()
}
