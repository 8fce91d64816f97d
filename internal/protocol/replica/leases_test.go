package replica

import (
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
)

// startLeasedCluster returns a cluster in which "key" is "old", and c has just acquired a lease.
func startLeasedCluster(t *testing.T) *cluster {
	c := startCluster(t, "abc//abc")
	c.commitValue("key", "old")
	c.getKey(c.c)
	c.expectValue("old")
	c.Sent = nil
	return c
}

func (p *testPeer) hasLeaseAt(now eventloop.Time) bool {
	return p.Reader.Begin(new(LeasedRead), keyspace.PointOf("key"), "key", now)
}

func TestLeaseRequiresGrantFromEveryOtherDataReplica(t *testing.T) {
	for _, grantor := range []keyspace.PeerID{"a", "c"} {
		c := startCluster(t, "ab/c/abc")
		c.Hold = fakehost.Match[*LeaseResponse](grantor, "b")
		c.getKey(c.b)
		c.expectReplies()
		c.Release()
		c.expectAbsent()
	}
}

func TestLeaseExpiresOnEitherClock(t *testing.T) {
	c := startLeasedCluster(t)
	start := c.c.Loop.Now()
	for elapsed, expected := range map[eventloop.Time]bool{
		{Mono: leaseDuration - 1, Wall: int64(leaseDuration - 1)}: true,
		{Mono: leaseDuration}:        false,
		{Wall: int64(leaseDuration)}: false, // the machine was suspended
	} {
		if valid := c.c.hasLeaseAt(eventloop.Time{Mono: start.Mono + elapsed.Mono, Wall: start.Wall + elapsed.Wall}); valid != expected {
			t.Errorf("after %+v: lease valid = %v, expected %v", elapsed, valid, expected)
		}
	}
}

func TestLeaseDurationStartsAtRequest(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.Hold = fakehost.Match[*LeaseResponse]("", "c")
	c.getKey(c.c)
	c.Advance(leaseDuration)
	c.Release()
	c.expectAbsent() // the grants confirm the epoch after this read arrived
	if c.c.hasLeaseAt(c.c.Loop.Now()) {
		t.Error("lease is valid leaseDuration after its request")
	}
}

func TestReadRenewsLeaseWithoutBlocking(t *testing.T) {
	c := startLeasedCluster(t)
	c.Hold = fakehost.Match[*LeaseRequest]("c", "a")
	for _, step := range []struct {
		delay        time.Duration
		requestCount int
	}{{renewAfter - 1, 0}, {1, 1}, {1, 1}} {
		c.Advance(step.delay)
		c.getKey(c.c)
		c.expectValue("old")
		if len(c.Held) != step.requestCount {
			t.Fatalf("at %v: %d LeaseRequests, expected %d", c.c.Loop.Now().Mono, len(c.Held), step.requestCount)
		}
	}
	c.Release()
	if !c.c.hasLeaseAt(c.c.Loop.Now().Add(leaseDuration - time.Millisecond)) {
		t.Error("renewal did not extend the lease")
	}
}

func TestFailedLeaseRoundRejectsRead(t *testing.T) {
	for name, failRound := range map[string]func(*cluster){
		"grantor has a later epoch": func(c *cluster) {
			c.setView(2, "ab//abc", c.a)
			c.Release()
		},
		"grantor is suspected": func(c *cluster) { c.c.SetPeerState("a", health.StateSuspected) },
		"view change":          func(c *cluster) { c.setView(2, "ab//abc", c.c) },
		"timeout":              func(c *cluster) { c.Advance(tickInterval + leaseRoundTimeout) },
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, "abc//abc")
			c.Hold = fakehost.Match[*LeaseRequest]("c", "a")
			c.getKey(c.c)
			failRound(c)
			c.expectReplies(StatusRejected)
		})
	}
}

func (c *cluster) expectServingAfter(delay time.Duration) {
	c.t.Helper()
	c.Advance(delay - 1)
	before := c.a.Owner.IsServing(keyspace.Arc{})
	c.Advance(1)
	if after := c.a.Owner.IsServing(keyspace.Arc{}); before || !after {
		c.t.Fatalf("IsServing = %v just before %v and %v at it, expected false and true", before, delay, after)
	}
}

func TestOwnerWaitsForGrantOfUnreachableHolder(t *testing.T) {
	c := startLeasedCluster(t)
	c.Hold = fakehost.Match[any]("", "c")
	c.setView(2, "ab//abc", c.a)
	c.expectServingAfter(grantDuration)
	if c.c.hasLeaseAt(c.c.Loop.Now()) {
		t.Error("lease outlives its grant")
	}
}

func TestOwnerWaitsForGrantsLostInRestart(t *testing.T) {
	c := startLeasedCluster(t)
	c.a.restart()
	c.setView(2, "ab//abc", c.a)
	c.expectServingAfter(grantDuration)
}

func TestRevocationEndsWaitOnceHolderHasSynced(t *testing.T) {
	c := startLeasedCluster(t)
	c.c.HoldCommits = true
	c.setView(2, "ab//abc", c.a)
	c.put(c.a, "key", "new")
	c.getKey(c.c)
	c.expectReplies(StatusRejected)
	c.c.HoldCommits = false
	c.expectReplies(StatusOK)
}

func TestGrantToRemainingDataReplicaDoesNotDelayWrites(t *testing.T) {
	c := startLeasedCluster(t)
	c.setView(2, "ac//abc", c.a)
	c.put(c.a, "other", "value")
	c.expectReplies(StatusOK)
	if c.c.hasLeaseAt(c.c.Loop.Now()) {
		t.Error("lease of epoch 1 is valid in epoch 2")
	}
}
