package replica

import (
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
)

func TestOwnerCommitsOnlyAfterEveryDataReplicaAcknowledges(t *testing.T) {
	for i, role := range []string{"owner", "holder", "learner"} {
		t.Run(role, func(t *testing.T) {
			c := startCluster(t, "ab/c/abc")
			c.peers[i].HoldCommits = true
			c.put(c.a, "key", "value")
			c.expectReplies()
			c.peers[i].CompleteCommit()
			c.expectReplies(StatusOK)
			for _, p := range c.peers[:3] {
				p.expectStored("key", "value")
			}
			c.d.expectStored("key", "")
		})
	}
}

func TestOwnerEvaluatesRequestsOnUncommittedState(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.Hold = fakehost.Match[*Ack]("c", "a")
	c.a.CacheMiss, c.a.HoldReads, c.a.HoldCommits = true, true, true
	for range 3 {
		c.send(c.a, newWrite("counter", newIncrement(1)))
	}
	c.send(c.a, Request{Op: OpGetAtOwner, Key: "counter"})
	c.a.HoldReads, c.a.HoldCommits = false, false
	c.expectReplies()
	c.Release()
	replies := c.expectReplies(StatusOK, StatusOK, StatusOK, StatusOK)
	for i, reply := range replies[:3] {
		if result := reply.Results.First; result.Number != int64(i+1) || i > 0 && result.Version.Compare(replies[i-1].Results.First.Version) <= 0 {
			t.Errorf("reply %d has Number %d and Version %v, expected Number %d and increasing versions", i, result.Number, result.Version, i+1)
		}
	}
	if value := string(replies[3].Results.First.Value); value != "3" {
		t.Errorf("read %q, expected 3", value)
	}
}

func TestSessionEndRepliesInDoubtToWritesAndRejectsReads(t *testing.T) {
	for name, endSession := range map[string]func(*cluster){
		"suspected replica": func(c *cluster) { c.a.SetPeerState("c", health.StateSuspected) },
		"restarted replica": func(c *cluster) { c.a.HandlePeerRestarted("c") },
		"view change":       func(c *cluster) { c.setView(2, "ab//abc", c.a) },
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, "abc//abc")
			c.Hold = fakehost.Match[*Append]("a", "c")
			c.put(c.a, "key", "value")
			c.send(c.a, Request{Op: OpGetAtOwner, Key: "key"})
			endSession(c)
			c.expectReplies(StatusInDoubt, StatusRejected)
			c.Release()
			c.expectReplies()
			if inFlight := c.a.Backlog().InFlight; inFlight != 0 {
				t.Errorf("Backlog.InFlight = %d, expected 0", inFlight)
			}
		})
	}
}

func TestRepairReplicatesStateOfNewOwner(t *testing.T) {
	for name, test := range map[string]struct {
		roles, value string
		outcome      Status
	}{
		"owner has the write":   {"bc//abc", "new", StatusOK},
		"owner lacks the write": {"cb//abc", "old", StatusNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, "abc//abc")
			c.commitValue("key", "old")
			c.Hold = fakehost.Match[*Append]("a", "c")
			write := c.put(c.a, "key", "new")
			c.setView(2, test.roles, c.b, c.c)
			c.b.expectStored("key", test.value)
			c.c.expectStored("key", test.value)

			// The dedup records must agree with the value, also at the other holder after a crash.
			other := c.peers[test.roles[1]-'a']
			other.restart()
			c.setView(3, test.roles[1:2]+test.roles[:1]+"//abc", other)
			c.Advance(grantDuration)
			c.queryOutcome(other, write)
			c.expectReplies(test.outcome)
		})
	}
}

func startClusterWithBlockedSession(t *testing.T) *cluster {
	c := newCluster(t)
	c.Hold = fakehost.Match[*ScanResponse]("c", "a")
	c.setView(1, "abc//abc", c.a)
	return c
}

func TestQueuedWritesRunInOrderOnceSessionServes(t *testing.T) {
	c := startClusterWithBlockedSession(t)
	c.put(c.a, "key", "first")
	c.put(c.a, "key", "second")
	c.expectReplies()
	c.Release()
	c.expectReplies(StatusOK, StatusOK)
	c.c.expectStored("key", "second")
}

func TestQueuedWriteIsRejectedAfterMaxQueueDelay(t *testing.T) {
	c := startClusterWithBlockedSession(t)
	c.put(c.a, "key", "value")
	c.Advance(maxQueueDelay - 1)
	c.a.SetPeerState("d", health.StateFull) // retries the queue, which must not extend the timeout
	c.expectReplies()
	c.Advance(1)
	c.expectReplies(StatusRejected)
	c.Release()
	c.a.expectStored("key", "")
}

func TestOutcomeQueryCancelsQueuedWrite(t *testing.T) {
	c := startClusterWithBlockedSession(t)
	c.queryOutcome(c.a, c.put(c.a, "key", "value"))
	c.Release()
	c.expectReplies(StatusNotFound)
	c.a.expectStored("key", "")
}

func TestSessionRestartsAfterLostScanResponse(t *testing.T) {
	c := startClusterWithBlockedSession(t)
	c.DropHeld()
	c.Advance(scanResponseTimeout)
	c.commitValue("key", "value")
}

func TestWriteBelowMinCopiesIsRejected(t *testing.T) {
	for name, test := range map[string]struct {
		roles   string
		stateB  health.State
		awaited []keyspace.PeerID // nil if the write succeeds
	}{
		"one data replica":     {"a//abc", health.StateUp, []keyspace.PeerID{"b", "c"}},
		"a stopping holder":    {"ab//abc", health.StateStopping, []keyspace.PeerID{"b", "c"}},
		"a holder and learner": {"a/b/abc", health.StateUp, nil},
		"a ring of one":        {"a//a", health.StateUp, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, test.roles)
			c.a.SetPeerState("b", test.stateB)
			c.put(c.a, "key", "value")
			if test.awaited == nil {
				c.expectReplies(StatusOK)
				return
			}
			if reply := c.expectReplies(StatusRejected)[0]; reply.MinCopies != 2 || !slices.Equal(reply.Awaited, test.awaited) {
				t.Errorf("reply = %+v, expected MinCopies 2 and Awaited %v", reply, test.awaited)
			}
			c.getKey(c.a)
			c.expectAbsent()
		})
	}
}

func TestWriteRunsOnlyAtOwnerInItsEpochAndBoot(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.setView(2, "abc//abc", c.a)
	c.put(c.b, "key", "value")
	c.send(c.a, Request{Op: OpWrite, Key: "key", Commands: command.NewList(newPut("value")), Epoch: 1})
	c.send(c.a, Request{Op: OpWrite, Key: "key", Commands: command.NewList(newPut("value")), BootID: 2})
	c.expectReplies(StatusRejected, StatusRejected, StatusInDoubt)
	c.a.expectStored("key", "")
	if updates := c.Sent.Take[*view.Update](clientID); len(updates) != 1 || updates[0].ArcViews[0].View.Epoch != 2 {
		t.Errorf("updates = %v, expected one with epoch 2", updates)
	}
}

func TestStreamRecoversFromLostMessage(t *testing.T) {
	for name, isLost := range map[string]func(fakehost.Envelope) bool{"Append": fakehost.Match[*Append]("a", "c"), "Ack": fakehost.Match[*Ack]("c", "a")} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, "abc//abc")
			c.Hold = isLost
			c.put(c.a, "key", "value")
			c.DropHeld()
			c.Advance(2 * tickInterval)
			c.expectReplies(StatusOK)
			c.c.expectStored("key", "value")
		})
	}
}

func TestStreamRetransmitsOnceForRepeatedGapReports(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.Advance(tickInterval)
	c.Hold = fakehost.Match[*Append]("a", "c")
	c.put(c.a, "key", "lost")
	c.Held = nil
	c.put(c.a, "key", "second")
	c.put(c.a, "key", "third")
	c.Sent = nil
	c.Release()
	c.expectReplies(StatusOK, StatusOK, StatusOK)
	c.c.expectStored("key", "third")
	if appends := c.Sent.Take[*Append]("c"); len(appends) != 1 || len(appends[0].Records) != 3 {
		t.Errorf("retransmitted %d Appends, expected one with 3 records", len(appends))
	}
}

func TestReplicaWithoutAcksIsMarkedSlow(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.c.HoldCommits = true
	c.put(c.a, "key", "value")
	c.Advance(maxStalledTicks * tickInterval)
	before := c.a.Health.State("c")
	c.Advance(tickInterval)
	if after := c.a.Health.State("c"); before != health.StateUp || after != health.StateSlow {
		t.Errorf("state = %v after maxStalledTicks and %v one tick later, expected up and disk slow", before, after)
	}
}

func TestRestartedReplicaRequiresNewEpoch(t *testing.T) {
	c := newCluster(t)
	first := c.setView(1, "abc//abc", c.a)
	c.c.restart()
	c.put(c.a, "key", "value")
	c.expectReplies(StatusInDoubt)
	if !c.a.Owner.NeedsEpoch(first) || c.a.Owner.IsServing(first.Arc) {
		t.Fatal("expected NeedsEpoch to be true and IsServing to be false")
	}
	c.setView(2, "abc//abc", c.a)
	c.commitValue("other", "value")
	c.c.expectStored("key", "value")
}
