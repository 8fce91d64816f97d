package router

import (
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/locator"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/internal/testutil/fakepeer"
	"github.com/rondo/rondo/keyspace"
)

// A fixture is a router whose requests all go to the owner a, which the test plays.
type fixture struct {
	*Router
	fake     *fakepeer.Peer
	t        *testing.T
	statuses []replica.Status // passed to Done, in order
}

// startChain starts a chain of puts, one for each of keys, with a deadline in one second.
func startChain(t *testing.T, keys ...string) *fixture {
	fake := fakepeer.New(t, fakehost.New("self", 1), "a")
	fake.Table.Learn(view.ArcView{View: fakepeer.ParseView(1, "a//a")})
	f := &fixture{fake: fake, t: t, Router: New(fake.Loop, fake.Table, fake.Health, locator.New(fake.Loop, fake.Table, fake.Health, nil))}
	var first *Call
	for _, key := range slices.Backward(keys) {
		first = &Call{
			Request: replica.Request{Op: replica.OpWrite, Point: keyspace.PointOf(key), Key: key},
			Done:    func(reply *replica.Reply) { f.statuses = append(f.statuses, reply.Status) },
			Next:    first,
		}
	}
	first.Deadline = time.Second
	f.Start(first)
	return f
}

// expectRequest requires exactly one new request, with op and key.
func (f *fixture) expectRequest(op replica.Op, key string) *replica.Request {
	f.t.Helper()
	requests := f.fake.Sent.Take[*replica.Request]("a")
	if len(requests) != 1 {
		f.t.Fatalf("sent %d requests, expected only %v of %q", len(requests), op, key)
	}
	if requests[0].Op != op || requests[0].Key != key {
		f.t.Fatalf("sent %v of %q, expected %v of %q", requests[0].Op, requests[0].Key, op, key)
	}
	return requests[0]
}

// sendReply answers request, and waits for any retry.
func (f *fixture) sendReply(request *replica.Request, status replica.Status) {
	f.HandleReply("a", &replica.Reply{Session: request.Session, Seq: request.Seq, Status: status, Epoch: request.Epoch})
	f.fake.Advance(maxBackoff)
}

// expectResults requires every call to have ended, with the expected statuses.
func (f *fixture) expectResults(expected ...replica.Status) {
	f.t.Helper()
	if !slices.Equal(f.statuses, expected) || f.PendingCount() > 0 {
		f.t.Fatalf("statuses = %v with %d calls pending, expected %v and none", f.statuses, f.PendingCount(), expected)
	}
}

func TestNextStartsOnlyAfterFinalReply(t *testing.T) {
	f := startChain(t, "first", "second", "third")
	f.sendReply(f.expectRequest(replica.OpWrite, "first"), replica.StatusRejected)
	f.sendReply(f.expectRequest(replica.OpWrite, "first"), replica.StatusFailed)
	f.sendReply(f.expectRequest(replica.OpWrite, "second"), replica.StatusUnsupported)
	f.sendReply(f.expectRequest(replica.OpWrite, "third"), replica.StatusOK)
	f.expectResults(replica.StatusFailed, replica.StatusUnsupported, replica.StatusOK)
}

func TestNextWaitsForOutcomeOfInDoubtWrite(t *testing.T) {
	for _, outcome := range []replica.Status{replica.StatusOK, replica.StatusNotFound} {
		f := startChain(t, "first", "second")
		write := f.expectRequest(replica.OpWrite, "first")
		f.sendReply(write, replica.StatusInDoubt)
		query := f.expectRequest(replica.OpQueryOutcome, "first")
		if query.QueriedSeq != write.Seq || query.Seq <= write.Seq {
			t.Fatalf("query = %+v, expected QueriedSeq %d and a higher Seq", query, write.Seq)
		}
		f.sendReply(query, outcome)
		if outcome == replica.StatusNotFound {
			f.sendReply(f.expectRequest(replica.OpWrite, "first"), replica.StatusOK)
		}
		f.sendReply(f.expectRequest(replica.OpWrite, "second"), replica.StatusOK)
		f.expectResults(replica.StatusOK, replica.StatusOK)
	}
}

func TestNextInheritsDeadline(t *testing.T) {
	f := startChain(t, "first", "second")
	f.sendReply(f.expectRequest(replica.OpWrite, "first"), replica.StatusOK)
	f.fake.Advance(time.Second)
	f.expectResults(replica.StatusOK, replica.StatusInDoubt)
}

func TestFailedCallRejectsRemainingChainWithoutSendingIt(t *testing.T) {
	for name, failCall := range map[string]func(*fixture){
		"deadline":     func(f *fixture) { f.fake.Advance(time.Second) },
		"cancellation": (*fixture).CancelAll,
	} {
		t.Run(name, func(t *testing.T) {
			f := startChain(t, "first", "second", "third")
			failCall(f)
			f.expectResults(replica.StatusInDoubt, replica.StatusRejected, replica.StatusRejected)
			for _, request := range f.fake.Sent.Take[*replica.Request]("a") {
				if request.Key != "first" {
					t.Errorf("sent a request for %q", request.Key)
				}
			}
		})
	}
}

func TestSmallCallOvertakesLargeOnesThatHaveNotWaitedLong(t *testing.T) {
	f := startChain(t, "first")
	f.sendReply(f.expectRequest(replica.OpWrite, "first"), replica.StatusOK)
	startPut := func(key string, sizeBytes int) {
		put := command.NewList(command.Command{Kind: command.KindPut, Value: make([]byte, sizeBytes)})
		f.Start(&Call{Request: replica.NewRequest(key, keyspace.PointOf(key), &put), Done: func(*replica.Reply) {}})
	}
	startPut("active", maxActiveBytes)
	startPut("old", largeCallBytes)
	f.fake.Advance(maxOvertakenTime)
	startPut("new", largeCallBytes)
	startPut("small", 1)
	startPut("later", 1)
	var keys []string
	f.forEachCall(&f.queued, func(c *Call) { keys = append(keys, c.Request.Key) })
	if expected := []string{"old", "small", "later", "new"}; !slices.Equal(keys, expected) {
		t.Errorf("the queue is %v, expected %v", keys, expected)
	}
}
