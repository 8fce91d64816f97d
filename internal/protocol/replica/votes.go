package replica

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/command"
)

// prepareIntent votes yes for the commands of c, which have turned latest into state.
func (o *Owner) prepareIntent(session *ownerSession, c call, latest *Change, state *command.State, reply *Reply) {
	if fencedSeq := o.clientSessions.fencedSeq(c.Vote.Txn.Session); c.Vote.Txn.Seq <= fencedSeq {
		o.sendReply(c, &Reply{Status: StatusOutdated, LowWatermark: fencedSeq})
		return
	}
	intent := &Intent{Vote: c.Vote, Point: c.Point, Key: c.Key, Anchor: *c.Anchor}
	if state.Changed {
		write := newChange(c.Point, c.Key, state)
		write.shrinkToPatch(state)
		write.Value = slices.Clip(write.Value)
		// Intents stay in memory, and a short command can write a long value.
		if requiredLimit := reply.Results.Size() + len(write.Value) - c.Commands.Size() - minPatchSavings; c.Limit > 0 && requiredLimit > c.Limit {
			o.sendReply(c, &Reply{Status: StatusTooLarge, RequiredLimit: requiredLimit})
			return
		}
		if write.IsPatch && len(session.View.Learners) > 0 {
			o.replicateRepair(session, []Change{*latest}, new(pendingOp)) // a learner may lack the value
		}
		o.counter++
		intent.Write = &write
	}
	record := &Record{Kind: RecordPrepare, Intent: intent, SiblingCount: c.SiblingCount, Session: c.Session, Seq: c.Seq, Results: reply.Results}
	o.replicateRecord(session, session.streams, &pendingOp{record: record, caller: c, reply: reply})
	o.locks.consumeReservation(c)
}

// executeVoteOp acts on the intent of c.Vote. Every reply waits for the state that it reports to be committed.
func (o *Owner) executeVoteOp(session *ownerSession, c call) {
	intent := o.intents.find(c.Vote)
	switch {
	case intent == nil || intent.Point != c.Point:
		if c.Op == OpQueryVote || c.Op == OpPinVote {
			o.clientSessions.fence(c.Vote.Txn, o.loop.Now().Mono)
		}
		o.replyAfterBarrier(session, c, &Reply{Status: StatusNotFound})
	case intent.State == IntentCommitted:
		o.replyAfterBarrier(session, c, &Reply{Status: StatusCommitted})
	case c.Op == OpCommit:
		c.Key = intent.Key
		o.executeOnKey(session, c)
	case c.Op == OpAbort, c.Op == OpRevoke && intent.State == IntentPrepared:
		o.resolveIntent(session, c, intent.Key, IntentAborted)
	case c.Op == OpRevoke:
		o.replyAfterBarrier(session, c, &Reply{Status: StatusConflict})
	case c.Op == OpPinVote && intent.State == IntentPrepared:
		o.resolveIntent(session, c, intent.Key, IntentPinned)
	default:
		o.replyAfterBarrier(session, c, new(Reply))
	}
}

func newResolveOp(c call, vote VoteID, resolution IntentState) *pendingOp {
	record := &Record{Kind: RecordResolve, Vote: vote, Resolution: resolution}
	if c.Op.IsWrite() {
		record.Session, record.Seq = c.Session, c.Seq
	}
	return &pendingOp{record: record, caller: c}
}

func (o *Owner) resolveIntent(session *ownerSession, c call, key string, resolution IntentState) {
	op := newResolveOp(c, c.Vote, resolution)
	op.reply = new(Reply)
	o.replicateRecord(session, session.streams, op)
	o.locks.wake(key)
}

// commitIntent applies the intent of c.Vote to latest, which is only read for a patch.
func (o *Owner) commitIntent(session *ownerSession, c call, latest *Change) {
	intent := o.intents.find(c.Vote)
	if intent == nil || intent.State == IntentCommitted { // while latest was read
		o.executeVoteOp(session, c)
		return
	}
	op := newResolveOp(c, c.Vote, IntentCommitted)
	op.reply = new(Reply)
	o.replicateCommit(session, intent, latest, op)
}

func (o *Owner) replicateCommit(session *ownerSession, intent *Intent, latest *Change, op *pendingOp) {
	o.locks.wake(intent.Key)
	if intent.Write == nil {
		o.replicateRecord(session, session.streams, op)
		return
	}
	op.state, op.isDecided = intent.Write, true
	if intent.Write.IsPatch {
		op.state = &Change{Entry: latest.Patched(&intent.Write.Entry, intent.Write.Offset)}
	}
	o.counter++ // see Follower.absentVersion
	session.pendingCommits++
	o.replicateChange(session, op)
}

// commitOwnedIntents saves the coordinator a request for each key. An intent that it does not count, because it
// needs a read or its arc is not served, makes the coordinator send OpCommit after all.
func (o *Owner) commitOwnedIntents(c call) {
	reply, pendingCount := new(Reply), 0
	onCommitted := func() {
		pendingCount--
		if pendingCount == 0 {
			o.sendReply(c, reply)
		}
	}
	for _, intent := range o.intents.listUncommitted(c.Vote.Txn) {
		switch session := o.sessions.At(intent.Point); {
		case session == nil || !session.serving || !o.hasMinCopies(session.View):
		case intent.Write != nil && intent.Write.IsPatch || len(session.loading) > 0 && session.loading[intent.Key] != nil:
			o.executeOnKey(session, call{Request: &Request{Op: OpCommit, Vote: intent.Vote, Point: intent.Point, Key: intent.Key}})
		default:
			op := newResolveOp(c, intent.Vote, IntentCommitted)
			op.done = onCommitted
			reply.CommitCount, pendingCount = reply.CommitCount+1, pendingCount+1
			o.replicateCommit(session, intent, nil, op)
		}
	}
	if reply.CommitCount == 0 {
		o.sendReply(c, reply)
	}
}
