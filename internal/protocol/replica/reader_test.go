package replica

import (
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
)

func TestLeasedReadIsInvalidatedByConcurrentChange(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*cluster)
		valid  bool
	}{
		"write to another key": {func(c *cluster) { c.put(c.a, "other", "new") }, true},
		"write to the key":     {func(c *cluster) { c.put(c.a, "key", "new") }, false},
		"view change":          {func(c *cluster) { c.setView(2, "abc//abc", c.c) }, false},
		// The key is clean again in the same epoch, so only the repair count shows the change.
		"repair": {func(c *cluster) {
			c.Hold = fakehost.Match[*Ack]("b", "a")
			c.put(c.a, "key", "new")
			c.DropHeld()
			c.a.HandlePeerRestarted("b")
			c.Advance(lazyCommitIndexDelay)
			c.c.expectBacklog(Backlog{DedupRecords: 2})
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := startLeasedCluster(t)
			var read LeasedRead
			if !c.c.Reader.Begin(&read, keyspace.PointOf("key"), "key", c.c.Loop.Now()) {
				t.Fatal("Begin = false for a clean key under a lease")
			}
			test.change(c)
			if err := read.Load(c.c.Store); err != nil {
				t.Fatal(err)
			}
			if valid := c.c.Reader.Validate(&read, c.c.Loop.Now()); valid != test.valid {
				t.Errorf("Validate = %v, expected %v", valid, test.valid)
			}
		})
	}
}

func TestLeasedReadKeepsNoValueOverItsLimit(t *testing.T) {
	c := startLeasedCluster(t)
	read := LeasedRead{Command: new(command.Command), Limit: 1}
	c.c.Reader.Begin(&read, keyspace.PointOf("key"), "key", c.c.Loop.Now())
	err := read.Load(c.c.Store)
	if status := read.Reply().Status; err != nil || status != StatusTooLarge || read.state.Value != nil {
		t.Errorf("got status %v, value %q and error %v", status, read.state.Value, err)
	}
}

func TestDirtyKeyIsRedirectedToOwner(t *testing.T) {
	c := startLeasedCluster(t)
	c.c.CacheMiss, c.c.HoldReads = true, true
	c.getKey(c.c) // begins before the write, and ends after it
	c.Hold = fakehost.Match[*Ack]("b", "a")
	c.put(c.a, "key", "new")
	c.getKey(c.c)
	c.c.HoldReads = false
	c.expectReplies(StatusRedirectToOwner, StatusRedirectToOwner)

	c.getKey(c.a)
	c.expectReplies()
	c.Release()
	if value := c.expectReplies(StatusOK, StatusOK)[1].Results.First.Value; string(value) != "new" {
		t.Errorf("owner read %q, expected new", value)
	}
}

func TestExpiredKeyIsDeletedByOwner(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.send(c.a, newWrite("key", command.Command{Kind: command.KindPut, Value: []byte("value"), Expiry: command.Expiry{Mode: command.ExpiryRelative, Millis: 200}}))
	c.Advance(200 * time.Millisecond)
	c.getKey(c.c)
	c.expectReplies(StatusOK, StatusRedirectToOwner)
	c.Advance(gcInterval)
	c.c.expectStored("key", "")
}

func TestLearnerServesOnlyStaleReadsOfPresentKeys(t *testing.T) {
	c := startCluster(t, "ab/c/abc")
	c.commitValue("key", "value")
	c.getKey(c.c)
	c.send(c.c, Request{Op: OpGetStale, Key: "absent"})
	c.expectReplies(StatusRejected, StatusRejected)
	c.send(c.c, Request{Op: OpGetStale, Key: "key"})
	c.expectValue("value")
}
