package view

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

// A Proposer runs this peer's Paxos ballots, at most one for each point.
type Proposer struct {
	loop      *eventloop.Loop
	table     *Table
	proposals keyspace.Map[*proposal]
	round     uint64 // the highest that it has used or seen
}

// NewProposer returns a proposer that records its decisions in table.
func NewProposer(l *eventloop.Loop, table *Table) *Proposer { return &Proposer{loop: l, table: table} }

// A proposal is one ballot for the view after base. For simplicity it succeeds or fails for the whole
// arc, although each point is its own instance of Paxos.
type proposal struct {
	base   ArcView
	value  *View
	ballot Ballot
	done   func(decided bool)

	promised   []ReplicaID
	priorVotes keyspace.Map[vote] // the highest accepted vote in the promises, for each point
	next       []ArcView          // the value of the Accept phase; nil before it
	accepted   []ReplicaID
}

// IsProposing reports whether this peer has a proposal in flight for any part of arc.
func (pr *Proposer) IsProposing(arc keyspace.Arc) bool {
	for _, p := range pr.proposals.In(arc) {
		if p != nil && pr.table.IsCurrent(p.base) {
			return true
		}
	}
	return false
}

// Propose tries to make value the view after base. It calls done with whether a view was decided,
// which may be one that voters accepted from an earlier proposer.
func (pr *Proposer) Propose(base ArcView, value *View, timeout time.Duration, done func(decided bool)) {
	pr.round++
	p := &proposal{base: base, value: value, ballot: Ballot{pr.round, pr.loop.NewID()}, done: done}
	for _, old := range pr.proposals.In(base.Arc) {
		pr.finishProposal(old, false)
	}
	pr.proposals.Set(base.Arc, p)
	pr.sendAll(union(base.View.Voters, filter(value.Voters, base.View.Includes)), &Prepare{Base: base, Ballot: p.ballot})
	pr.loop.After(timeout, func() { pr.finishProposal(p, false) })
}

func (pr *Proposer) finishProposal(p *proposal, decided bool) {
	if p != nil && pr.proposals.At(p.base.Arc.To) == p {
		pr.proposals.Set(p.base.Arc, nil)
		p.done(decided)
	}
}

// HandleVoteResponse advances or fails the proposal that m answers.
func (pr *Proposer) HandleVoteResponse(from ReplicaID, m *VoteResponse) {
	p := pr.proposals.At(m.Point)
	switch {
	case p == nil || p.ballot != m.Ballot:
	case m.PromisedRound > 0:
		pr.round = max(pr.round, m.PromisedRound)
		pr.finishProposal(p, false)
	case m.Accepted:
		pr.onAccepted(p, from)
	case p.next == nil:
		pr.onPromise(p, from, m.PriorVotes)
	}
}

func (pr *Proposer) onPromise(p *proposal, from ReplicaID, priorVotes []Vote) {
	p.promised = append(p.promised, from)
	for _, v := range priorVotes {
		for arc, best := range p.priorVotes.In(v.Arc) {
			if v.value != nil && v.accepted.compare(best.accepted) > 0 {
				p.priorVotes.Set(arc, v.vote)
			}
		}
	}
	promised := func(m ReplicaID) bool { return slices.Contains(p.promised, m) }
	// Paxos needs only the majority of p.base's voters. The other conditions keep the next view from depending on peers
	// that have crashed undetected, or may exit at any time.
	isRespondingParticipant := func(m ReplicaID) bool { return promised(m) && p.base.View.Includes(m) }
	if !Majority(p.base.View.Voters, promised) ||
		!Majority(p.value.Voters, isRespondingParticipant) || !slices.ContainsFunc(p.value.Holders, promised) {
		return
	}
	for arc, best := range p.priorVotes.In(p.base.Arc) {
		if best.value == nil {
			best.value = p.value
		}
		p.next = append(p.next, ArcView{arc, best.value})
	}
	pr.sendAll(p.base.View.Voters, &Accept{Base: p.base, Ballot: p.ballot, Next: p.next})
}

func (pr *Proposer) onAccepted(p *proposal, from ReplicaID) {
	p.accepted = append(p.accepted, from)
	if !Majority(p.base.View.Voters, func(m ReplicaID) bool { return slices.Contains(p.accepted, m) }) {
		return
	}
	recipients := p.base.View.Participants()
	for _, arcView := range p.next {
		recipients = union(recipients, arcView.View.Participants())
	}
	pr.sendAll(filter(recipients, func(m ReplicaID) bool { return m != pr.table.Self }), &Update{ArcViews: p.next})
	for _, arcView := range p.next {
		pr.table.Learn(arcView)
	}
	pr.finishProposal(p, true)
}

func (pr *Proposer) sendAll(replicas []ReplicaID, message any) {
	for _, m := range replicas {
		pr.loop.Send(m.Peer, message)
	}
}
