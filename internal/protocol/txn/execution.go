package txn

import (
	"container/list"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/internal/protocol/view"
)

// A call that could not commit is retried after 1/8 of its elapsed time, up to this.
const maxBackoff = 50 * time.Millisecond

// statOnly reads whether a key exists, and its version.
var statOnly = command.NewList(command.Command{Kind: command.KindStat})

// An execution is a running Call. It has at most one round or attempt at a time.
type execution struct {
	*Coordinator
	call                *Call // nil once it has ended
	element             *list.Element
	startedAt, deadline time.Duration
	claim               *Claim
	round               *round
	attempt             *attempt
	isCancelled         bool
}

func (e *execution) run() {
	switch call := e.call; {
	case call.Mode == ModeReserve:
		e.reserve(func() { e.finish(OutcomeOK) })
	case call.Mode == ModeRead || len(call.Participants) == 1:
		e.runOnEachKey(func() { e.finish(OutcomeOK) })
	case call.hasWrites():
		e.waitUntilAvailable(e.startAttempt)
	case call.checksEveryVersion(): // so each key was unchanged from before the call until its read
		e.runOnEachKey(func() { e.finish(OutcomeOK) })
	default:
		e.runOnEachKey(e.verifySnapshot)
	}
}

func (e *execution) finish(outcome Outcome) {
	call := e.call
	if e.claim != call.Claim {
		e.Release(e.claim)
	} else if e.claim != nil {
		e.claim.isInUse, e.claim.idleSince = false, e.loop.Now().Mono
	}
	e.executions.Remove(e.element)
	e.call, call.execution = nil, nil
	call.Done(outcome)
}

func (e *execution) cancel() {
	e.isCancelled = true
	if e.attempt != nil {
		e.attempt.cancel()
	} else if e.round != nil {
		e.round.cancel()
	}
	if e.call != nil {
		e.finish(OutcomeRejected)
	}
}

// initCall sets what all router calls for the participant at index have in common.
func (e *execution) initCall(call *router.Call, index int, commands *command.List) {
	p := &e.call.Participants[index]
	call.Request, call.Deadline = replica.NewRequest(p.Key, p.Point, commands), e.deadline
	call.Request.Limit = p.Limit
	if e.claim != nil {
		call.Request.Priority = e.claim.priority
	}
	if timeout := e.call.FailedPeerTimeout; timeout > 0 {
		call.FailedPeerTimeout = max(1, timeout-e.loop.Since(e.startedAt))
	}
}

// startRoundWith runs r over the participants. If r.onReply is nil, it stores the replies.
func (e *execution) startRoundWith(r *round) {
	r.count, e.round = len(e.call.Participants), r
	if r.onReply == nil {
		e.call.clearReplies()
		r.onReply = func(index int, reply *replica.Reply) { e.call.Participants[index].Reply = reply }
	}
	e.startRound(r)
}

// continueIfOK calls next if every reply so far is StatusOK, and otherwise ends the call.
func (e *execution) continueIfOK(next func()) {
	switch statuses := e.call.collectStatuses(); {
	case statuses.has(replica.StatusInDoubt):
		e.finish(OutcomeUnknown)
	case !statuses.isOK() || e.isCancelled:
		outcome, _ := statuses.findFinalOutcome()
		e.finish(outcome)
	default:
		next()
	}
}

func (e *execution) runOnEachKey(next func()) {
	e.startRoundWith(&round{
		build: func(index int, call *router.Call) bool {
			e.initCall(call, index, &e.call.Participants[index].Commands)
			return true
		},
		onDone: func() { e.continueIfOK(next) },
	})
}

// verifySnapshot reads every version again. If none has changed, all keys had their first values at once.
func (e *execution) verifySnapshot() {
	hasChanged := false
	e.startRoundWith(&round{
		build: func(index int, call *router.Call) bool {
			e.initCall(call, index, &statOnly)
			return true
		},
		onReply: func(index int, reply *replica.Reply) {
			switch p := &e.call.Participants[index]; {
			case reply.Status != replica.StatusOK:
				p.Reply = reply
			case !reply.Results.First.SawSameState(&p.Reply.Results.First):
				p.Reply, hasChanged = &replica.Reply{Status: replica.StatusConflict}, true
			}
		},
		onDone: func() {
			if hasChanged && !e.call.collectStatuses().has(replica.StatusRejected) {
				e.resolveConflict()
			} else {
				e.continueIfOK(func() { e.finish(OutcomeOK) })
			}
		},
	})
}

func (e *execution) resolveConflict() {
	switch {
	case e.call.Mode == ModeTryAtomic:
		e.finish(OutcomeConflict)
	case e.hasEnded():
		e.finish(OutcomeRejected)
	default:
		e.reserve(e.run)
	}
}

func (e *execution) hasEnded() bool { return e.isCancelled || e.loop.Now().Mono >= e.deadline }

// waitUntilAvailable calls next once every key has a known view, and those that seem blocked have
// answered a read. So a transaction takes no lock while it waits for an unavailable key.
func (e *execution) waitUntilAvailable(next func()) {
	isDown := func(m view.ReplicaID) bool { return m.IsDown(e.health) }
	e.startRoundWith(&round{
		build: func(index int, call *router.Call) bool {
			p := &e.call.Participants[index]
			v, wasRejected := e.table.Known(p.Point), p.Reply != nil && p.Reply.Status == replica.StatusRejected
			p.Reply = nil
			if v != nil && !wasRejected && !slices.ContainsFunc(v.Holders, isDown) && !slices.ContainsFunc(v.Learners, isDown) {
				return false
			}
			e.Release(e.claim)
			e.initCall(call, index, &statOnly)
			call.Request.Op = replica.OpGetAtOwner
			return true
		},
		onReply: func(index int, reply *replica.Reply) { e.call.Participants[index].Reply = reply },
		onDone:  func() { e.continueIfOK(next) },
	})
}

// onAborted decides what follows an attempt that did not commit.
func (e *execution) onAborted() {
	statuses := e.call.collectStatuses()
	switch outcome, isFinal := statuses.findFinalOutcome(); {
	case isFinal:
		e.finish(outcome)
	case statuses.has(replica.StatusConflict) && !statuses.has(replica.StatusRejected):
		e.resolveConflict()
	default:
		e.retryAfterBackoff(e.run)
	}
}

func (e *execution) retryAfterBackoff(next func()) {
	elapsed, timeout := e.loop.Since(e.startedAt), e.call.FailedPeerTimeout
	isAwaiting := func(p Participant) bool { return p.Reply != nil && len(p.Reply.Awaited) > 0 }
	if e.hasEnded() || timeout > 0 && elapsed >= timeout && slices.ContainsFunc(e.call.Participants, isAwaiting) {
		e.finish(OutcomeRejected)
		return
	}
	e.loop.After(min(elapsed/8, maxBackoff), func() {
		if e.call != nil {
			next()
		}
	})
}
