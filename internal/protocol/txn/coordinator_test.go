package txn

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/locator"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/internal/testutil/fakepeer"
	"github.com/rondo/rondo/keyspace"
)

// A fixture is a coordinator whose requests all go to the owner a, which the test plays.
type fixture struct {
	*Coordinator
	fake     *fakepeer.Peer
	t        *testing.T
	outcomes []Outcome
}

func newFixture(t *testing.T) *fixture {
	fake := fakepeer.New(t, fakehost.New("self", 1), "a")
	r := router.New(fake.Loop, fake.Table, fake.Health, locator.New(fake.Loop, fake.Table, fake.Health, nil))
	f := &fixture{Coordinator: New(fake.Loop, fake.Table, fake.Health, r), fake: fake, t: t}
	f.setEpoch(1)
	return f
}

func (f *fixture) setEpoch(epoch uint64) {
	f.table.Learn(view.ArcView{View: fakepeer.ParseView(epoch, "a//a")})
}

// startPuts starts a transaction that puts value under two keys.
func (f *fixture) startPuts(value []byte) *Call {
	call := &Call{Done: func(outcome Outcome) { f.outcomes = append(f.outcomes, outcome) }}
	for i := range 2 {
		key := fmt.Sprint(i)
		call.Participants = append(call.Participants, Participant{
			Key: key, Point: keyspace.PointOf(key), Commands: command.NewList(command.Command{Kind: command.KindPut, Value: value}),
		})
	}
	f.Start(call)
	return call
}

// expectRequests requires the requests since its last call to have the expected ops.
func (f *fixture) expectRequests(expected ...replica.Op) []*replica.Request {
	f.t.Helper()
	requests := f.fake.Sent.Take[*replica.Request]("a")
	var actual []replica.Op
	for _, request := range requests {
		actual = append(actual, request.Op)
	}
	if !slices.Equal(actual, expected) {
		f.t.Fatalf("request ops = %v, expected %v", actual, expected)
	}
	return requests
}

// sendReplies answers each of requests with the status at its index.
func (f *fixture) sendReplies(requests []*replica.Request, statuses ...replica.Status) {
	for i, status := range statuses {
		f.router.HandleReply("a", &replica.Reply{Session: requests[i].Session, Seq: requests[i].Seq, Status: status})
	}
}

// blockRequest rejects request as if a data replica were down.
func (f *fixture) blockRequest(request *replica.Request) {
	f.router.HandleReply("a", &replica.Reply{
		Session: request.Session, Seq: request.Seq, Status: replica.StatusRejected, Epoch: request.Epoch, Awaited: []keyspace.PeerID{"b"},
	})
}

func (f *fixture) expectOutcomes(expected ...Outcome) {
	f.t.Helper()
	if !slices.Equal(f.outcomes, expected) {
		f.t.Fatalf("outcomes = %v, expected %v", f.outcomes, expected)
	}
}

// startRevocation returns the revocation of the anchor's vote, and the outcome query that blocks the other key.
func (f *fixture) startRevocation() (revocation, query []*replica.Request) {
	f.startPuts(nil)
	f.sendReplies(f.expectRequests(replica.OpPrepare, replica.OpPrepare), replica.StatusOK, replica.StatusInDoubt)
	f.fake.Advance(replica.HeartbeatInterval / 2)
	f.blockRequest(f.expectRequests(replica.OpQueryOutcome)[0])
	f.fake.Advance(blockedTimeout)
	requests := f.expectRequests(replica.OpQueryOutcome, replica.OpRevoke)
	return requests[1:], requests[:1]
}

func TestRevocationDecidesEvenIfAllVotesAreYes(t *testing.T) {
	for status, test := range map[replica.Status]struct {
		ops      []replica.Op
		outcomes []Outcome
	}{
		replica.StatusOK:        {[]replica.Op{replica.OpAbort, replica.OpAbort}, nil}, // the call is retried
		replica.StatusConflict:  {[]replica.Op{replica.OpCommitOwned}, []Outcome{OutcomeOK}},
		replica.StatusCommitted: {[]replica.Op{replica.OpCommitOwned}, []Outcome{OutcomeOK}},
		replica.StatusNotFound:  {[]replica.Op{replica.OpCommitOwned}, []Outcome{OutcomeOK}},
	} {
		f := newFixture(t)
		revocation, query := f.startRevocation()
		f.sendReplies(query, replica.StatusOK)
		f.expectRequests()
		f.expectOutcomes()
		f.sendReplies(revocation, status)
		f.expectRequests(test.ops...)
		f.expectOutcomes(test.outcomes...)
	}
}

func TestRevocationInDoubtLeavesOutcomeToRecovery(t *testing.T) {
	f := newFixture(t)
	_, query := f.startRevocation()
	f.sendReplies(query, replica.StatusOK)
	f.CancelAll()
	f.expectRequests()
	f.expectOutcomes(OutcomeUnknown)
	if len(f.attempts) > 0 {
		t.Error("the attempt still sends heartbeats, which prevents its recovery")
	}
}

func TestCancelAbortsOnlyIfSomePrepareWasNotSent(t *testing.T) {
	f := newFixture(t)
	f.Cancel(f.startPuts(nil))
	f.expectRequests(replica.OpPrepare, replica.OpPrepare)
	f.Cancel(f.startPuts(make([]byte, command.MaxValueSize))) // the router queues the second prepare
	f.expectRequests(replica.OpPrepare, replica.OpAbort)
	f.expectOutcomes(OutcomeUnknown, OutcomeRejected)
}

func TestVotesAreReleasedOnlyIfEveryCommitIsAnswered(t *testing.T) {
	for status, expectedCount := range map[replica.Status]int{replica.StatusCommitted: 1, replica.StatusUnsupported: 0, replica.StatusRejected: 0} {
		f := newFixture(t)
		f.startPuts(nil)
		f.sendReplies(f.expectRequests(replica.OpPrepare, replica.OpPrepare), replica.StatusOK, replica.StatusOK)
		request := f.expectRequests(replica.OpCommitOwned)[0]
		f.router.HandleReply("a", &replica.Reply{Session: request.Session, Seq: request.Seq, CommitCount: 1})
		f.sendReplies(f.expectRequests(replica.OpCommit, replica.OpCommit), replica.StatusOK, status)
		f.router.CancelAll()
		f.fake.Advance(replica.HeartbeatInterval)
		if count := len(f.fake.Sent.Take[*replica.ReleaseVotes]("a")); count != expectedCount {
			t.Errorf("status %d: sent %d of ReleaseVotes, expected %d", status, count, expectedCount)
		}
	}
}

func TestRecoveryDecidesFromVotes(t *testing.T) {
	commits, aborts := []replica.Op{replica.OpCommit, replica.OpCommit}, []replica.Op{replica.OpAbort, replica.OpAbort}
	for votes, expected := range map[[2]replica.Status][]replica.Op{
		{replica.StatusOK, replica.StatusOK}:              commits,
		{replica.StatusNotFound, replica.StatusCommitted}: commits,
		{replica.StatusOK, replica.StatusNotFound}:        aborts,
		{replica.StatusOK, replica.StatusUnsupported}:     nil,
	} {
		f := newFixture(t)
		location := replica.Location{Epoch: 1}
		abandoned := replica.Abandoned{Txn: replica.TxnID{Session: 1, Seq: 1}, OwnsAnchor: true, Locations: replica.NewLocations(2).Append(location).Append(location)}
		f.Recover(abandoned)
		f.Recover(abandoned) // is ignored while the first one runs
		f.sendReplies(f.expectRequests(replica.OpPinVote, replica.OpPinVote), votes[:]...)
		f.expectRequests(expected...)
	}
}

func TestRecoveryWaitsForEpochOfPrepare(t *testing.T) {
	f := newFixture(t)
	f.Recover(replica.Abandoned{Locations: replica.NewLocations(1).Append(replica.Location{Epoch: 2})})
	f.fake.Advance(replica.HeartbeatInterval)
	f.expectRequests()
	f.setEpoch(2)
	f.fake.Advance(replica.HeartbeatInterval)
	f.expectRequests(replica.OpQueryVote)
}

func TestTickSkipsAttemptThatEndsDuringIt(t *testing.T) {
	f := newFixture(t)
	call := &Call{Done: func(Outcome) {}, Participants: []Participant{
		{Commands: command.NewList(command.Command{Kind: command.KindPut})},
		{Commands: command.NewList(command.Command{Kind: command.KindPut, Value: make([]byte, command.MaxValueSize)})},
	}}
	f.Start(call)
	f.sendReplies(f.expectRequests(replica.OpPrepare, replica.OpPrepare), replica.StatusFailed, replica.StatusInDoubt)
	f.startPuts(nil) // queued behind the large prepare
	f.setEpoch(2)
	f.fake.Advance(replica.HeartbeatInterval / 2)
	f.blockRequest(f.expectRequests(replica.OpQueryOutcome)[0])
	// The tick cancels the first attempt. That admits the second one's prepares, which are outdated at once.
	f.fake.Advance(blockedTimeout)
	if f.AbortCount != 2 {
		t.Errorf("AbortCount = %d, expected 2", f.AbortCount)
	}
}
