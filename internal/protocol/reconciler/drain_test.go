package reconciler

import (
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
)

// startDrain drains a, and returns a function that advances the clock and checks the results so far.
func (c *cluster) startDrain(state health.State) (expectResultsAfter func(time.Duration, ...error)) {
	var results []error
	c.peer("a").Drain(state, func(err error) { results = append(results, err) })
	return func(delay time.Duration, expected ...error) {
		c.t.Helper()
		c.Advance(delay)
		if !slices.Equal(results, expected) {
			c.t.Fatalf("drain results = %v, expected %v", results, expected)
		}
	}
}

func TestStoppingPeerDoesNotWaitForTransfer(t *testing.T) {
	c := startCluster(t)
	expectResultsAfter := c.startDrain(health.StateStopping)
	expectResultsAfter(announceDelay)
	c.expectView("b", 1, "abc//abcde")
	expectResultsAfter(3*checkInterval, nil)
	c.expectView("b", 2, "bc/d/bcd")
}

func TestLeavingPeerStaysHolderUntilTransferCompletes(t *testing.T) {
	c := startCluster(t)
	expectResultsAfter := c.startDrain(health.StateLeaving)
	expectResultsAfter(2 * stopTimeout)
	c.expectView("b", 2, "bca/d/bca")
	c.isCopied = true
	expectResultsAfter(2*reconcileInterval, nil)
	c.expectView("b", 3, "bcd//bcd")
	if progress := c.peer("a").DrainProgress(); progress != 1 {
		t.Errorf("DrainProgress = %v, expected 1", progress)
	}
}

func TestDrainWaitsUntilNewViewIsDurable(t *testing.T) {
	c := startCluster(t)
	c.Hold = fakehost.Match[*view.UpdateAck]("c", "a")
	expectResultsAfter := c.startDrain(health.StateStopping)
	expectResultsAfter(time.Second)
	c.DropHeld()
	expectResultsAfter(2*time.Second, nil)
}

func TestDrainFailsWithoutQuorumAndCanBeAborted(t *testing.T) {
	c := startCluster(t)
	c.failPeers("cde")
	c.startDrain(health.StateLeaving)(time.Second, errNoSuccessor)
	a := c.peer("a")
	a.AbortDrain()
	if state := a.Health.State("a"); state != health.StateUp || a.IsDraining() {
		t.Errorf("state = %v, IsDraining = %v, expected up and false", state, a.IsDraining())
	}
}
