package router

import (
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/replica"
)

// startBlockedReads starts several times the gets that the router admits at once, while their owner is suspected.
func startBlockedReads(t *testing.T, kind command.Kind, failedPeerTimeout time.Duration) *fixture {
	f := startChain(t, "key")
	f.CancelAll()
	f.fake.SetPeerState("a", health.StateSuspected)
	for range 4 * maxActiveBytes / initialReplyBytes {
		f.Start(&Call{
			Request:           replica.Request{Op: replica.OpGetAtOwner, Key: "key", Commands: command.NewList(command.Command{Kind: kind})},
			FailedPeerTimeout: failedPeerTimeout, Done: func(*replica.Reply) {},
		})
	}
	return f
}

func TestFailedPeerTimeoutIncludesTimeInQueue(t *testing.T) {
	const timeout = time.Second
	f := startBlockedReads(t, command.KindGet, timeout)
	if f.queued.Len() == 0 {
		t.Fatal("no call is queued")
	}
	f.fake.Advance(timeout + 2*maxBackoff)
	if count := f.PendingCount(); count > 0 {
		t.Errorf("%d calls are pending after their FailedPeerTimeout", count)
	}
}

func TestBlockedReadsWithoutValuesDoNotFillTheWindow(t *testing.T) {
	if count := startBlockedReads(t, command.KindStat, 0).queued.Len(); count > 0 {
		t.Errorf("%d calls are queued, expected none", count)
	}
}
