package view

import (
	"cmp"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

// A Ballot orders attempts to choose a view. The nonce makes it unique without persistent state at the proposer.
type Ballot struct{ Round, Nonce uint64 }

func (b Ballot) compare(o Ballot) int {
	return cmp.Or(cmp.Compare(b.Round, o.Round), cmp.Compare(b.Nonce, o.Nonce))
}

// A vote is a voter's Paxos state for the view after the one in its table.
type vote struct {
	promised Ballot
	accepted Ballot
	value    *View
}

// An Acceptor is a voter's side of Paxos. It replies only once its promise or vote is durable.
type Acceptor struct {
	loop  *eventloop.Loop
	table *Table
}

// NewAcceptor returns the acceptor whose votes table stores.
func NewAcceptor(l *eventloop.Loop, table *Table) *Acceptor { return &Acceptor{l, table} }

// Undecided returns the arcs for which this peer has accepted a next view, and has not learned the outcome.
func (a *Acceptor) Undecided() (arcs []keyspace.Arc) {
	for arc, v := range a.table.votes.All() {
		if v.value != nil {
			arcs = append(arcs, arc)
		}
	}
	return arcs
}

// admitBallot learns base, and reports whether the voter may answer ballot for every point of it. If not,
// it sends the proposer the newer views or the promised round.
func (a *Acceptor) admitBallot(from ReplicaID, base ArcView, ballot Ballot) bool {
	a.table.Learn(base)
	isOutdated := a.table.SendNewerViews(from.Peer, base)
	if isOutdated {
		return false
	}
	for _, v := range a.table.votes.In(base.Arc) {
		if v.promised.compare(ballot) > 0 {
			a.loop.Send(from.Peer, &VoteResponse{Point: base.Arc.To, Ballot: ballot, PromisedRound: v.promised.Round})
			return false
		}
	}
	return true
}

// HandlePrepare promises to accept no lower ballot, and reports the prior votes.
func (a *Acceptor) HandlePrepare(from ReplicaID, m *Prepare) {
	reply := &VoteResponse{Point: m.Base.Arc.To, Ballot: m.Ballot}
	admitted := a.admitBallot(from, m.Base, m.Ballot)
	if !admitted {
		return
	}
	if !m.Base.View.isVoter(a.table.Self) {
		// A learner has no vote. Its reply shows that it is alive and has stored the view, so it will not exit.
		a.loop.Disk.Sync(func() { a.loop.Send(from.Peer, reply) })
		return
	}
	reply.PriorVotes = a.table.votesIn(m.Base.Arc)
	for arc, v := range a.table.votes.In(m.Base.Arc) {
		v.promised = m.Ballot
		a.table.votes.Set(arc, v)
	}
	a.replyDurably(from, m.Base.Arc, reply)
}

// HandleAccept votes for m.Next, unless a higher ballot was promised.
func (a *Acceptor) HandleAccept(from ReplicaID, m *Accept) {
	if !m.Base.View.isVoter(a.table.Self) {
		return
	}
	admitted := a.admitBallot(from, m.Base, m.Ballot)
	if !admitted {
		return
	}
	var next Map
	for _, arcView := range m.Next {
		next.Set(arcView.Arc, arcView.View)
	}
	for arc, v := range next.In(m.Base.Arc) {
		a.table.votes.Set(arc, vote{promised: m.Ballot, accepted: m.Ballot, value: v})
	}
	a.replyDurably(from, m.Base.Arc, &VoteResponse{Point: m.Base.Arc.To, Ballot: m.Ballot, Accepted: true})
}

func (a *Acceptor) replyDurably(to ReplicaID, voted keyspace.Arc, reply *VoteResponse) {
	a.table.markDirty(voted)
	a.loop.Disk.Sync(func() { a.loop.Send(to.Peer, reply) })
}
