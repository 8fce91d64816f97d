package view

import (
	"slices"
	"testing"
)

// startProposal has a propose next for firstHalf, and returns a promise for that ballot.
func startProposal(a *voter, next string) (promise VoteResponse, outcomes *[]bool) {
	outcomes = a.cluster.propose("a", firstHalf, next)
	return VoteResponse{Point: firstHalf.To, Ballot: a.host.Sent.Take[*Prepare]("b")[0].Ballot}, outcomes
}

func (v *voter) receiveResponses(from string, response VoteResponse) {
	for _, m := range parseReplicas(from) {
		v.proposer.HandleVoteResponse(m, &response)
	}
}

func TestProposerCountsEachVoterOnce(t *testing.T) {
	a, base := startVoter(t)
	promise, outcomes := startProposal(a, "ab//abc")
	next := []ArcView{{firstHalf, parseView(2, "ab//abc")}}
	a.receiveResponses("bbz", promise) // z is not a voter
	a.expectSent[Accept]("c")
	a.receiveResponses("ac", promise)
	a.expectSent("c", Accept{base, promise.Ballot, next})

	acceptance := promise
	acceptance.Accepted = true
	a.receiveResponses("bbz", acceptance)
	a.expectSent[Update]("c")
	a.receiveResponses("ac", acceptance)
	a.expectSent("c", Update{ArcViews: next})
	if !slices.Equal(*outcomes, []bool{true}) || !a.IsCurrent(next[0]) {
		t.Errorf("outcomes = %v, local view = %v, expected [true] and epoch 2", *outcomes, a.Known(firstHalf.To))
	}
}

func TestProposerRaisesRoundAfterRejection(t *testing.T) {
	a, _ := startVoter(t)
	rejection, outcomes := startProposal(a, "ab//abc")
	rejection.PromisedRound = 7
	a.receiveResponses("b", rejection)
	if !slices.Equal(*outcomes, []bool{false}) {
		t.Errorf("outcomes = %v, expected [false]", *outcomes)
	}
	if retry, _ := startProposal(a, "ab//abc"); retry.Ballot.Round != 8 {
		t.Errorf("next round = %d, expected 8", retry.Ballot.Round)
	}
}

func TestProposerIgnoresResponsesToSupersededBallot(t *testing.T) {
	a, _ := startVoter(t)
	stalePromise, outcomes := startProposal(a, "ab//abc")
	startProposal(a, "ac//abc")
	a.receiveResponses("abc", stalePromise)
	a.expectSent[Accept]("b")
	if !slices.Equal(*outcomes, []bool{false}) || !a.proposer.IsProposing(firstHalf) {
		t.Errorf("first outcomes = %v, IsProposing = %v, expected [false], true", *outcomes, a.proposer.IsProposing(firstHalf))
	}
}
