package reconciler

import (
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/health"
)

func (p *testPeer) stallCommit() {
	p.fake.HoldCommits = true
	p.Loop.Disk.Batch().PutRecord("stalled", nil)
	p.Loop.Disk.Sync(func() {})
	p.fake.EndStep()
}

func expectState(t *testing.T, p *testPeer, expected health.State) {
	t.Helper()
	if state := p.Health.State(p.Loop.Self); state != expected {
		t.Fatalf("at %v: state = %v, expected %v", p.Loop.Now().Mono, state, expected)
	}
}

func TestSlowDiskIsReplacedAndRecovers(t *testing.T) {
	c := startCluster(t)
	b := c.peer("b")
	b.stallCommit()
	c.Advance((slowChecks - 1) * diskCheckInterval)
	expectState(t, b, health.StateUp)
	c.Advance(diskCheckInterval + reconcileDelay)
	expectState(t, b, health.StateSlow)
	c.expectView("a", 2, "ac/d/acd")

	b.fake.HoldCommits = false
	c.Advance((healthyChecks - 1) * diskCheckInterval)
	expectState(t, b, health.StateSlow)
	c.Advance(diskCheckInterval)
	expectState(t, b, health.StateUp)
}

func TestProcessPauseDoesNotMarkDiskSlow(t *testing.T) {
	b := startCluster(t).peer("b")
	b.stallCommit()
	b.fake.Jump(time.Minute)
	expectState(t, b, health.StateUp)
}

func TestFullPeerIsReplaced(t *testing.T) {
	c := startCluster(t)
	c.peer("b").SetFull(true)
	c.Advance(reconcileDelay)
	expectState(t, c.peer("b"), health.StateFull)
	c.expectView("a", 2, "ac/d/acd")
}
