package replica

import (
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
)

// longValue is long enough for its changes to be replicated as patches.
var longValue = strings.Repeat("-", 2*minPatchSavings)

func newAppend(data string) command.Command {
	return command.Command{Kind: command.KindAppend, Value: []byte(data)}
}

func newSetRange(offset int64, data string) command.Command {
	return command.Command{Kind: command.KindSetRange, Number: offset, Value: []byte(data)}
}

// listRecords returns the records of kind that were sent to a peer.
func (c *cluster) listRecords(to keyspace.PeerID, kind RecordKind) (records []*Record) {
	sent := slices.Clone(c.Sent)
	for _, m := range sent.Take[*Append](to) {
		records = append(records, m.Records...)
	}
	return slices.DeleteFunc(records, func(record *Record) bool { return record.Kind != kind })
}

func TestUncommittedPatchesBuildOnEachOther(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.commitValue("key", longValue)
	c.Sent, c.Hold = nil, fakehost.Match[*Append]("a", "c")
	c.send(c.a, newWrite("key", newAppend("a")))
	c.send(c.a, newWrite("key", newAppend("x"), command.Command{Kind: command.KindIncrement, Required: true})) // fails
	c.send(c.a, newWrite("key", newAppend("b")))
	c.send(c.a, Request{Op: OpGetAtOwner, Key: "key"})
	c.send(c.a, newWrite("key", newSetRange(int64(len(longValue)), "c")))
	c.Release()
	if value := c.expectReplies(StatusOK, StatusFailed, StatusOK, StatusOK, StatusOK)[3].Results.First.Value; string(value) != longValue+"ab" {
		t.Errorf("get returned the suffix %q, expected ab", value[len(longValue):])
	}
	for _, p := range c.peers[:3] {
		p.expectStored("key", longValue+"cb")
	}
	for _, record := range c.listRecords("c", RecordWrite) {
		if !record.Change.IsPatch || len(record.Change.Value) != 1 {
			t.Errorf("replicated %d bytes with IsPatch %v, expected a patch of 1", len(record.Change.Value), record.Change.IsPatch)
		}
	}
}

func TestPatchReachesLearnerThatLacksValue(t *testing.T) {
	for name, write := range map[string]func(c *cluster, addLearner func()){
		"write": func(c *cluster, addLearner func()) {
			addLearner()
			c.send(c.a, newWrite("key", newAppend("a")))
			c.expectReplies(StatusOK)
		},
		"intent after the view change": func(c *cluster, addLearner func()) {
			addLearner()
			c.expectVoteOp(c.a, OpCommit, c.prepareAtA(1, "key", newAppend("a")), StatusOK)
		},
		"intent before the view change": func(c *cluster, addLearner func()) {
			prepare := c.prepareAtA(1, "key", newAppend("a"))
			c.Advance(lazyCommitIndexDelay)
			addLearner()
			c.expectVoteOp(c.a, OpCommit, prepare, StatusOK)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, "ab//abc")
			c.commitValue("key", longValue)
			c.c.HoldReads = true // blocks the transfer after the owner has read the old value
			write(c, func() { c.setView(2, "ab/c/abc", c.a) })
			c.c.expectStored("key", longValue+"a")
			c.c.HoldReads = false
			c.expectCopied(c.a.Table.KnownArcView(keyspace.Point{}), c.c)
		})
	}
}

func TestDuplicateCommitAppliesPatchOnce(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.commitValue("key", longValue)
	prepare := c.prepareAtA(1, "key", newAppend("a"))
	c.a.CacheMiss, c.a.HoldReads, c.a.HoldCommits = true, true, true
	c.sendVoteOp(c.a, OpCommit, prepare)
	c.sendVoteOp(c.a, OpCommit, prepare)
	c.send(c.a, newWrite("key", newAppend("b"), command.Command{}))
	c.a.HoldReads, c.a.HoldCommits = false, false
	if value := c.expectReplies(StatusOK, StatusCommitted, StatusOK)[2].Results.Rest[0].Value; string(value) != longValue+"ab" {
		t.Errorf("get returned the suffix %q, expected ab", value[len(longValue):])
	}
	c.c.expectStored("key", longValue+"ab")
}

func TestCheckOfAbsentKeyDetectsCreateAndDelete(t *testing.T) {
	createAndDelete := func(c *cluster) {
		c.put(c.a, "key", "value")
		c.send(c.a, newWrite("key", deleteCommand))
		c.expectReplies(StatusOK, StatusOK)
	}
	for name, test := range map[string]struct {
		change   func(*cluster)
		expected Status
	}{
		"another key": {func(c *cluster) {
			c.commitValue("other", "value")
			c.send(c.a, newWrite("other", deleteCommand))
			c.expectReplies(StatusOK)
		}, StatusOK},
		"delete": {createAndDelete, StatusFailed},
		"delete by a transaction": {func(c *cluster) {
			c.commitValue("key", "value")
			c.expectVoteOp(c.a, OpCommit, c.prepareAtA(1, "key", deleteCommand), StatusOK)
		}, StatusFailed},
		"expiry": {func(c *cluster) {
			c.send(c.a, newWrite("key", command.Command{Kind: command.KindPut, Expiry: command.Expiry{Mode: command.ExpiryRelative, Millis: 1}}))
			c.expectReplies(StatusOK)
			c.Advance(tickInterval)
		}, StatusFailed},
		"delete in the previous owner session": {func(c *cluster) {
			createAndDelete(c)
			c.a.HandlePeerRestarted("b")
			c.Run()
		}, StatusFailed},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, "abc//abc")
			createAndDelete(c)
			c.Advance(lazyCommitIndexDelay)
			c.getKey(c.c)
			check := command.NewCheck(c.expectAbsent())
			test.change(c)
			c.send(c.a, newWrite("key", check))
			c.expectReplies(test.expected)
		})
	}
}
