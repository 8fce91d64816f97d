package txn

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/internal/protocol/view"
)

// revokeTimeout may pass the call's deadline, because it turns an unknown outcome into a known one.
const revokeTimeout = 500 * time.Millisecond

// maxRevocations bounds the votes that an attempt tries to revoke, if their keys are unavailable too.
const maxRevocations = 3

type vote uint8

const (
	voteNo vote = iota // also while it has not been asked
	voteYes
	voteUnknown
)

// An attempt is the commit protocol under one transaction ID.
type attempt struct {
	*Coordinator
	execution *execution // nil once it has the outcome
	id        replica.TxnID
	startedAt time.Duration
	locations replica.Locations
	votes     []vote
	prepares  *round

	isAborted bool // some participant has not voted yes and never will, or its vote is revoked
	isInDoubt bool // the result of a prepare or a revocation is unknown

	revocation      *round // the latest
	nextRevokeIndex int
	revocationCount int
}

func (e *execution) startAttempt() {
	participants := e.call.Participants
	a := &attempt{Coordinator: e.Coordinator, execution: e, startedAt: e.loop.Now().Mono, votes: make([]vote, len(participants))}
	a.locations = replica.NewLocations(len(participants))
	for i := range participants {
		point := participants[i].Point
		a.locations = a.locations.Append(replica.Location{Point: point, Epoch: view.EpochOf(e.table.Known(point))})
	}
	a.id, e.attempt = e.router.NewTxnID(), a
	e.attempts[a.id] = a
	e.scheduleTick()
	e.call.clearReplies()
	anchors := &[2]replica.Anchor{{Locations: a.locations}, {Locations: a.locations.First()}}
	a.prepares = &round{count: len(participants), onReply: a.onVote, onDone: a.conclude, build: func(index int, call *router.Call) bool {
		e.initCall(call, index, &participants[index].Commands)
		q := &call.Request
		q.Op, q.Epoch, q.Vote, q.Anchor = replica.OpPrepare, a.locations.At(index).Epoch, replica.VoteID{Txn: a.id, Index: index}, &anchors[min(index, 1)]
		q.SiblingCount = a.countSiblings(index)
		return true
	}}
	e.startRound(a.prepares)
}

// maxSiblings bounds the quadratic cost of countSiblings.
const maxSiblings = 8

// countSiblings returns the replica.Request.SiblingCount of a participant.
func (a *attempt) countSiblings(index int) (count int) {
	own := a.table.Known(a.locations.At(index).Point)
	if a.locations.Len() > maxSiblings || own == nil {
		return 0
	}
	for i := range a.locations.Len() {
		other := a.table.Known(a.locations.At(i).Point)
		if !slices.ContainsFunc(selectDataReplicas(own), func(m view.ReplicaID) bool { return !other.IsDataReplica(m) }) {
			count++
		}
	}
	return count
}

func (a *attempt) onVote(index int, reply *replica.Reply) {
	a.execution.call.Participants[index].Reply = reply
	switch reply.Status {
	case replica.StatusOK:
		a.votes[index] = voteYes
	case replica.StatusInDoubt:
		a.votes[index], a.isInDoubt = voteUnknown, true
	case replica.StatusTooLarge:
		a.isAborted = true // the caller needs the size of every participant
	default:
		a.isAborted = true
		a.prepares.stop()
	}
}

// checkProgress keeps an unavailable participant from blocking the others.
func (a *attempt) checkProgress() {
	switch {
	case a.execution == nil || a.loop.Since(a.startedAt) < blockedTimeout || !a.prepares.isBlocked():
	case a.isAborted:
		a.prepares.cancel()
	default:
		a.tryRevoke()
	}
}

func (a *attempt) isRevoking() bool { return a.revocation != nil && !a.revocation.isDone }

// tryRevoke starts to revoke a yes vote, unless a revocation is running or no vote is left to try.
func (a *attempt) tryRevoke() {
	if a.isRevoking() || a.execution.isCancelled {
		return
	}
	index := a.nextRevokeIndex
	for index < len(a.votes) && a.votes[index] != voteYes {
		index++
	}
	if index == len(a.votes) {
		return
	}
	a.nextRevokeIndex = index + 1
	p := &a.execution.call.Participants[index]
	a.revocation = &round{count: 1, onReply: a.onRevokeReply, onDone: a.conclude, build: func(_ int, call *router.Call) bool {
		call.Request = replica.Request{Op: replica.OpRevoke, Key: p.Key, Point: p.Point, Vote: replica.VoteID{Txn: a.id, Index: index}}
		call.Deadline = a.loop.Now().Mono + revokeTimeout
		return true
	}}
	a.startRound(a.revocation)
}

func (a *attempt) onRevokeReply(_ int, reply *replica.Reply) {
	if reply.Status == replica.StatusOK {
		a.isAborted = true
		a.prepares.cancel()
		return
	}
	a.isInDoubt = a.isInDoubt || reply.Status == replica.StatusInDoubt
	a.revocationCount++
	if reply.Status.IsFinal() || a.revocationCount == maxRevocations { // a refusal means that recovery has begun
		a.nextRevokeIndex = len(a.votes)
	}
}

func (a *attempt) cancel() {
	a.isAborted = a.prepares.stop() || a.isAborted
	if a.isRevoking() {
		a.revocation.cancel()
	}
	a.prepares.cancel()
}

// conclude reports the outcome once no prepare or revocation is running.
func (a *attempt) conclude() {
	if a.execution == nil || !a.prepares.isDone {
		return
	}
	if a.isInDoubt && !a.isAborted {
		a.tryRevoke()
	}
	if a.isRevoking() {
		return
	}
	e := a.execution
	a.execution, e.attempt = nil, nil
	forget := func() { delete(a.attempts, a.id) }
	switch {
	case a.isAborted:
		a.AbortCount++
		a.abort(a.id, a.locations, func(index int) bool { return a.votes[index] != voteNo }, forget)
		e.rejectUnknownVotes()
		e.onAborted()
	case a.isInDoubt:
		forget() // without heartbeats, the owners recover it
		e.finish(OutcomeUnknown)
	default:
		a.CommitCount++
		a.commitByOwner(a.id, a.locations, forget)
		e.finish(OutcomeOK)
	}
}

// rejectUnknownVotes corrects the replies of an aborted attempt, in which nothing has taken effect.
func (e *execution) rejectUnknownVotes() {
	for i := range e.call.Participants {
		if reply := e.call.Participants[i].Reply; reply != nil && reply.Status == replica.StatusInDoubt {
			reply.Status = replica.StatusRejected
		}
	}
}
