package reconciler

import (
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
)

func TestNoProposalWhileViewMatchesRing(t *testing.T) {
	c := startCluster(t)
	c.Advance(3 * reconcileInterval)
	if prepares := c.Sent.Take[*view.Prepare](""); len(prepares) > 0 {
		t.Errorf("sent %d Prepares, expected none", len(prepares))
	}
}

func TestFirstLiveHolderReplacesFailedOwnerInTwoChanges(t *testing.T) {
	c := startCluster(t)
	c.failPeers("a")
	c.Run()
	c.expectView("c", 2, "bc/d/bcd")
	c.Advance(2 * reconcileInterval)
	c.expectView("c", 2, "bc/d/bcd")

	c.isCopied = true
	c.Advance(reconcileInterval)
	c.expectView("c", 3, "bcd//bcd")
	for _, e := range c.Sent {
		if _, isPrepare := e.Message.(*view.Prepare); isPrepare && e.From != "b" {
			t.Fatalf("%s proposed, expected only b", string(e.From))
		}
	}
}

func TestNoProposalWithoutLiveMajority(t *testing.T) {
	c := startCluster(t)
	c.failPeers("cde")
	c.Run()
	c.Sent = nil // the first failure alone causes a proposal
	c.Advance(reconcileInterval)
	if prepares := c.Sent.Take[*view.Prepare](""); len(prepares) > 0 {
		t.Errorf("sent %d Prepares, expected none", len(prepares))
	}
}

func TestNeedsEpochRenewsViewWithSameRoles(t *testing.T) {
	c := startCluster(t)
	c.rejectedEpoch = 1
	c.Advance(3 * reconcileInterval)
	c.expectView("e", 2, "abc//abcde")
}

func TestFailedProposalsBackOffExponentially(t *testing.T) {
	c := startCluster(t)
	var proposedAt []time.Duration
	c.Hold = func(e fakehost.Envelope) bool {
		if fakehost.Match[*view.Prepare]("a", "b")(e) {
			proposedAt = append(proposedAt, c.peer("a").Loop.Now().Mono)
		}
		return fakehost.Match[*view.VoteResponse]("", "")(e)
	}
	c.rejectedEpoch = 1
	c.Advance(30 * time.Second)
	if len(proposedAt) < maxDoublings+3 {
		t.Fatalf("proposals at %v, expected at least %d", proposedAt, maxDoublings+3)
	}
	for i := range len(proposedAt) - 1 {
		doublings := min(i, maxDoublings)
		lower, upper := (proposalTimeout+retryDelay/2)<<doublings, (proposalTimeout+3*retryDelay/2)<<doublings+reconcileDelay
		if interval := proposedAt[i+1] - proposedAt[i]; interval < lower || interval > upper {
			t.Errorf("interval after failure %d = %v, expected [%v, %v]", i+1, interval, lower, upper)
		}
	}
}
