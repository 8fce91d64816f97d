package replica

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/store"
)

const (
	// maxInFlightBytes limits an owner's uncommitted bytes, and thereby its replicas' queues. It fits two
	// values of the maximum size.
	maxInFlightBytes = 2 * command.MaxValueSize
)

// unreadState is a placeholder for requests that do not depend on the stored state of their key.
var unreadState = Change{Absent: true}

// admitCall dispatches c, unless it is a delayed or duplicate attempt.
func (o *Owner) admitCall(c call) {
	switch {
	case c.Op == OpGetAtOwner:
		o.commitIndexTask.ScheduleAfter(commitIndexDelay) // a stale dirty flag may have redirected it
	case c.Op == OpReserve:
		o.locks.addHolder(c.Priority)
	case c.Op.IsWrite() && c.BootID != o.health.BootID(o.self.Peer):
		o.sendReply(c, &Reply{Status: StatusInDoubt})
		return
	case c.Op.properties().isFenced:
		lowWatermark, admitted := o.clientSessions.admit(c.Session, c.Seq, o.loop.Now().Mono)
		if !admitted {
			o.sendReply(c, &Reply{Status: StatusInDoubt, LowWatermark: lowWatermark})
			return
		}
	}
	if c.Op == OpQueryOutcome {
		o.cancelQueriedAttempt(c)
	}
	o.dispatchCall(c)
}

// cancelQueriedAttempt removes the attempt that query asks about from every queue, so that it cannot execute
// after the reply. A store read keeps the order of its calls, but one of them may then wait for a lock.
func (o *Owner) cancelQueriedAttempt(query call) {
	o.queue.cancel(query.Session, query.QueriedSeq)
	o.locks.cancel(query.Key, query.Session, query.QueriedSeq)
	if session := o.sessions.At(query.Point); session != nil && session.loading[query.Key] != nil {
		session.loading[query.Key] = slices.DeleteFunc(session.loading[query.Key], func(c call) bool {
			return c.Session == query.Session && c.Seq == query.QueriedSeq
		})
	}
}

// dispatchCall executes c at the owner, or queues it until that is possible.
func (o *Owner) dispatchCall(c call) {
	v, session := o.table.Local().At(c.Point), o.sessions.At(c.Point)
	switch {
	case v == nil || v.Owner() != o.self || v.Epoch != c.Epoch && c.Op.properties().isFenced:
		o.rejectCall(c)
	case c.Op.IsWrite() && !o.acceptsWrites(v), c.Op.IsVoteOp() && !o.hasMinCopies(v):
		o.rejectBelowMinCopies(c, v)
	case session == nil || !session.serving || o.inFlightBytes > maxInFlightBytes:
		o.enqueueCall(c)
	case c.Op.IsWrite() && !o.expiry.tryAdmitWrite():
		o.enqueueCall(c)
	case c.Op == OpScan:
		o.scanKeys(session, c)
	case c.Op == OpCommitOwned:
		o.commitOwnedIntents(c)
	case c.Op.IsVoteOp():
		o.executeVoteOp(session, c)
	default:
		o.executeOnKey(session, c)
	}
}

// executeOnKey executes c after the earlier requests for c.Key, and with its state if c needs that.
func (o *Owner) executeOnKey(session *ownerSession, c call) {
	switch {
	case len(session.loading) > 0 && session.loading[c.Key] != nil:
		session.loading[c.Key] = append(session.loading[c.Key], c)
	case !o.needsState(session, c) || session.latestOps[c.Key] != nil:
		o.executeCall(session, c, &unreadState)
	default:
		o.loadAndExecute(session, c)
	}
}

func (o *Owner) needsState(session *ownerSession, c call) bool {
	switch c.Op {
	case OpQueryOutcome:
		return o.outcomeQueryNeedsRewrite(session, c)
	case OpCommit:
		intent := o.intents.find(c.Vote)
		return intent != nil && intent.Write != nil && intent.Write.IsPatch
	default:
		return c.Commands.NeedsState() || o.lacksSpace(session.View, c)
	}
}

// loadAndExecute reads the state of c.Key and executes c. Other requests for the key queue behind the
// read, so that the state cannot change.
func (o *Owner) loadAndExecute(session *ownerSession, c call) {
	if stored, known := o.peekKey(c.Point, c.Key); known {
		o.executeCall(session, c, &stored)
		return
	}
	session.loading[c.Key] = []call{c}
	var stored Change
	isValueOmitted := false
	o.readInSession(session, func(reader store.Reader) (err error) {
		if getter, ok := reader.(store.LimitedGetter); ok && c.onlyDeletes() {
			entry, size, found, err := getter.GetUpTo(c.Point, c.Key, maxStatReadSize)
			entry.Point, entry.Key = c.Point, c.Key
			stored, isValueOmitted = Change{Entry: entry, Absent: !found}, size > maxStatReadSize
			return err
		}
		stored, err = loadKeyState(reader, c.Point, c.Key)
		return err
	}, func() {
		calls := session.loading[c.Key]
		delete(session.loading, c.Key)
		for index, c := range calls {
			if !isValueOmitted || index == 0 && c.onlyDeletes() {
				o.executeCall(session, c, &stored)
			} else {
				o.executeOnKey(session, c)
			}
		}
	})
}

// executeCall runs c on the key's latest state, which is stored unless the key has an uncommitted op.
func (o *Owner) executeCall(session *ownerSession, c call, stored *Change) {
	latest := stored
	if pending := session.latestOps[c.Key]; pending != nil {
		latest = pending.state
	}
	isExpired := !latest.Absent && latest.ExpiredAt(o.loop.Now().UnixMilli())
	switch {
	case c.Op == OpQueryOutcome:
		o.queryOutcome(session, c, latest)
	case c.Op == OpCommit:
		o.commitIntent(session, c, latest)
	case !o.locks.admit(c, isExpired):
	case isExpired:
		// Expiry is a delete, so that a holder with a slower clock cannot revive the key.
		deleted := Change{Point: c.Point, Key: c.Key, Version: o.takeVersion(session), Absent: true}
		record := &Record{Change: deleted}
		o.replicateChange(session, &pendingOp{record: record, state: &record.Change})
		if c.from != "" {
			o.runCommands(session, c, &deleted)
		}
	case c.from != "":
		o.runCommands(session, c, latest)
	}
}

func (o *Owner) takeVersion(session *ownerSession) store.Version {
	o.counter++
	return store.Version{Epoch: session.View.Epoch, Counter: o.counter}
}

// runCommands replies once latest, or the state or intent that the commands write, is committed.
func (o *Owner) runCommands(session *ownerSession, c call, latest *Change) {
	var absentVersion store.Version
	if latest.Absent && c.Commands.NeedsState() {
		absentVersion = o.follower.absentVersion(c.Point)
	}
	state := latest.toCommandState(absentVersion, o.loop.Now().UnixMilli())
	state.NextVersion = store.Version{Epoch: session.View.Epoch, Counter: o.counter + 1}
	if c.Op != OpWrite || c.Commands.Len() > 1 {
		state.Value = slices.Clip(state.Value) // an append may be discarded
	}
	reply := &Reply{Waited: c.hasWaited}
	reply.execute(c.Request, &state)
	switch {
	case reply.Status != StatusOK || c.Op == OpReserve:
		reply.Ticket = o.locks.nextTicket()
		o.replyWhenCommitted(session, c, reply)
	case o.lacksSpace(session.View, c) && growsData(latest, &state):
		o.rejectForSpace(session.View, c)
	case c.Op == OpPrepare:
		o.prepareIntent(session, c, latest, &state, reply)
	case state.Changed:
		o.write(session, c, &state, reply)
	default:
		o.replyWhenCommitted(session, c, reply)
	}
}

func (o *Owner) write(session *ownerSession, c call, state *command.State, reply *Reply) {
	o.counter++
	record := &Record{Change: newChange(c.Point, c.Key, state), Session: c.Session, Seq: c.Seq, Results: reply.Results}
	op := &pendingOp{record: record, state: &record.Change, caller: c, reply: reply}
	if _, _, isPartial := state.Patch(); isPartial {
		op.state = new(record.Change)
		if len(session.View.Learners) == 0 { // a learner may lack the value
			record.Change.shrinkToPatch(state)
		}
	}
	record.Change.Value = slices.Clip(record.Change.Value)
	o.replicateChange(session, op)
	o.locks.consumeReservation(c)
}

// replicateChange replicates op, whose record gives a key the state op.state.
func (o *Owner) replicateChange(session *ownerSession, op *pendingOp) {
	session.latestOps[op.state.Key] = op
	if session.transfer != nil {
		session.transfer.recordChange(op.state)
	}
	o.replicateRecord(session, session.streams, op)
}

// replyWhenCommitted sends a reply that has read the latest state of c.Key, once that is known to be current.
func (o *Owner) replyWhenCommitted(session *ownerSession, c call, reply *Reply) {
	pending := session.latestOps[c.Key]
	epoch, needsRenewal := o.leases.check(c.Point, o.loop.Now())
	if (pending == nil || pending.isDecided) && epoch == session.View.Epoch {
		o.sendReply(c, reply)
	} else {
		o.replyAfterBarrier(session, c, reply)
	}
	if needsRenewal || epoch == 0 {
		o.leases.Renew(c.Point)
	}
}

// replyAfterBarrier sends reply once all earlier records are committed and every data replica has
// confirmed, after c arrived, that it is still in session.
func (o *Owner) replyAfterBarrier(session *ownerSession, c call, reply *Reply) {
	o.replicateRecord(session, session.streams, &pendingOp{record: &Record{Kind: RecordBarrier}, caller: c, reply: reply})
}

// queryOutcome reports whether attempt c.QueriedSeq took effect. That attempt is fenced: it has a
// lower Seq than c, or an earlier epoch.
func (o *Owner) queryOutcome(session *ownerSession, c call, state *Change) {
	dedupRecord := o.dedup.find(c.Session, c.QueriedSeq)
	if dedupRecord == nil {
		o.replyAfterBarrier(session, c, &Reply{Status: StatusNotFound})
		return
	}
	reply := &Reply{Results: dedupRecord.Results}
	switch {
	case !o.hasMinCopies(session.View):
		o.rejectBelowMinCopies(c, session.View)
	case o.outcomeQueryNeedsRewrite(session, c):
		o.replicateRepair(session, []Change{*state}, &pendingOp{caller: c, reply: reply})
	default:
		o.replyAfterBarrier(session, c, reply)
	}
}

// outcomeQueryNeedsRewrite reports whether c is an OpQueryOutcome that must replicate its key to the
// learners before replying. The write may have been repaired in a view without them.
func (o *Owner) outcomeQueryNeedsRewrite(session *ownerSession, c call) bool {
	return c.Op == OpQueryOutcome && len(session.View.Learners) > 0 && len(session.View.Holders) < o.minCopies
}

// onlyDeletes reports whether c is a delete or an expiry that does not need the key's value.
func (c call) onlyDeletes() bool {
	first := &c.Commands.First
	return c.from == "" && c.Op == OpGetAtOwner ||
		c.Commands.Len() == 1 && first.Kind == command.KindDelete && !first.ReturnsOldValue && first.Conditions&command.IfValue == 0
}
