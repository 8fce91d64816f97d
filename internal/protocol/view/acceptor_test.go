package view

import (
	"reflect"
	"slices"
	"testing"

	"github.com/rondo/rondo/keyspace"
)

var replicaB, replicaC = newReplicaID('b'), newReplicaID('c')

// startVoter returns voter a of "abc//abc", whose view of epoch 1 is durable. The test plays the other peers.
func startVoter(t *testing.T) (a *voter, base ArcView) {
	c := newCluster(t, 1, "abc//abc")
	a = c.voter("a")
	a.skipsAgreementCheck = true
	a.sync()
	a.host.Notifications = nil
	return a, ArcView{firstHalf, c.base}
}

// expectSent requires the messages of type M that v has sent to a peer since the last call to equal expected.
func (v *voter) expectSent[M any](to keyspace.PeerID, expected ...M) {
	v.cluster.t.Helper()
	v.host.EndStep()
	actual := v.host.Sent.Take[*M](to)
	if len(actual) != len(expected) {
		v.cluster.t.Fatalf("sent %d messages of type %T to %s, expected %+v", len(actual), *new(M), string(to), expected)
	}
	for i := range actual {
		if !reflect.DeepEqual(*actual[i], expected[i]) {
			v.cluster.t.Fatalf("sent %+v to %s, expected %+v", *actual[i], string(to), expected[i])
		}
	}
}

func TestAcceptorRespondsOnlyAfterSync(t *testing.T) {
	a, base := startVoter(t)
	ballot := Ballot{1, 1}
	a.acceptor.HandlePrepare(replicaB, &Prepare{base, ballot})
	a.expectSent[VoteResponse]("b")
	a.host.CompleteCommit()
	a.expectSent("b", VoteResponse{Point: firstHalf.To, Ballot: ballot})

	a.acceptor.HandleAccept(replicaB, &Accept{base, ballot, []ArcView{{firstHalf, parseView(2, "bc//abc")}}})
	a.expectSent[VoteResponse]("b")
	a.host.CompleteCommit()
	a.expectSent("b", VoteResponse{Point: firstHalf.To, Ballot: ballot, Accepted: true})
}

func TestAcceptorRejectsLowerBallotAfterRestart(t *testing.T) {
	for _, lower := range []Ballot{{4, 9}, {5, 4}} {
		a, base := startVoter(t)
		a.acceptor.HandlePrepare(replicaB, &Prepare{base, Ballot{5, 5}})
		a.sync()
		a.restart()

		whole := ArcView{View: base.View} // overlaps the promise in one half
		a.acceptor.HandlePrepare(replicaC, &Prepare{whole, lower})
		a.acceptor.HandleAccept(replicaC, &Accept{whole, lower, []ArcView{{View: parseView(2, "cb//abc")}}})
		a.sync()
		rejection := VoteResponse{Ballot: lower, PromisedRound: 5}
		a.expectSent("c", rejection, rejection)
		if undecided := a.acceptor.Undecided(); len(undecided) > 0 {
			t.Errorf("ballot %v: Undecided = %v, expected none", lower, undecided)
		}
	}
}

func TestAcceptorReportsVoteUntilViewIsDecided(t *testing.T) {
	a, base := startVoter(t)
	first, second, next := Ballot{1, 1}, Ballot{2, 1}, ArcView{firstHalf, parseView(2, "ba//abc")}
	a.acceptor.HandleAccept(replicaB, &Accept{base, first, []ArcView{next}})
	a.acceptor.HandlePrepare(replicaC, &Prepare{base, second})
	a.sync()
	a.expectSent("c", VoteResponse{Point: firstHalf.To, Ballot: second, PriorVotes: []Vote{{firstHalf, vote{first, first, next.View}}}})
	if undecided := a.acceptor.Undecided(); !slices.Equal(undecided, []keyspace.Arc{firstHalf}) {
		t.Errorf("Undecided = %v, expected %v", undecided, firstHalf)
	}

	// The Paxos instance of the next epoch starts without promises or votes.
	a.acceptor.HandlePrepare(replicaC, &Prepare{next, first})
	a.sync()
	a.expectSent("c", VoteResponse{Point: firstHalf.To, Ballot: first})
}

func TestAcceptorAnswersOutdatedBaseWithUpdate(t *testing.T) {
	a, base := startVoter(t)
	newer := ArcView{firstHalf, parseView(2, "ab//abc")}
	a.Learn(newer)
	a.acceptor.HandlePrepare(replicaB, &Prepare{base, Ballot{1, 1}})
	a.sync()
	a.expectSent("b", Update{ArcViews: []ArcView{newer}})
	a.expectSent[VoteResponse]("b")
}

func TestLearnerAnswersPrepareButDoesNotVote(t *testing.T) {
	a, _ := startVoter(t)
	base, ballot := ArcView{firstHalf, parseView(2, "bc/a/bcd")}, Ballot{1, 1}
	a.acceptor.HandlePrepare(replicaB, &Prepare{base, ballot})
	a.acceptor.HandleAccept(replicaB, &Accept{base, ballot, []ArcView{{firstHalf, parseView(3, "abc//abc")}}})
	a.sync()
	a.expectSent("b", VoteResponse{Point: firstHalf.To, Ballot: ballot})
	if votes := a.votesIn(firstHalf); len(votes) > 0 {
		t.Errorf("votes = %v, expected none", votes)
	}
}
