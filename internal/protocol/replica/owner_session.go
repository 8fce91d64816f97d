package replica

import (
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// An ownerSession is an owner's write session for one arc in one epoch. It is never split: when part
// of its arc changes epoch, it ends and the remainder gets a new session.
type ownerSession struct {
	view.ArcView
	id      uint64
	streams []*replicationStream // holders first, then learners

	established bool // every data replica has accepted RecordBeginSession
	serving     bool // the repair is complete, so the session executes requests
	ended       bool

	ops              []*pendingOp          // uncommitted ops, oldest first; may include committed ones
	latestOps        map[string]*pendingOp // latest uncommitted op per key
	loading          map[string][]call     // requests that wait for their key's state, in order
	pendingCommits   int                   // uncommitted ops with isDecided
	pendingScan      *pendingScan
	scanTimeoutCount int
	resume           func() // continues the repair; non-nil while waiting for leases to expire
	transfer         *snapshotTransfer
	// chunksSkipped is true if the last transfer omitted chunks because a learner was full.
	chunksSkipped bool
}

func (o *Owner) startSessions() {
	if !o.isOpen {
		return
	}
	for _, arcView := range o.table.LocalArcs() {
		if arcView.View.Owner() != o.self || o.IsServing(arcView.Arc) || len(o.listDownReplicas(arcView.View)) > 0 || o.NeedsEpoch(arcView) {
			continue
		}
		for arc, session := range o.sessions.In(arcView.Arc) {
			if session == nil {
				o.startSession(view.ArcView{Arc: arc, View: arcView.View})
			}
		}
	}
	o.transfers.start()
}

// NeedsEpoch reports whether arcView needs a new epoch to accept writes, because this peer or another
// data replica has restarted in the current one.
func (o *Owner) NeedsEpoch(arcView view.ArcView) bool {
	for _, epoch := range o.rejectedEpochs.In(arcView.Arc) {
		if epoch == arcView.View.Epoch {
			return true
		}
	}
	return o.table.PredatesBoot(arcView)
}

// IsServing reports whether this peer accepts writes for all of arc.
func (o *Owner) IsServing(arc keyspace.Arc) bool {
	for _, session := range o.sessions.In(arc) {
		if session == nil || !session.serving {
			return false
		}
	}
	return true
}

// startSession sends RecordBeginSession, waits for the leases of earlier epochs, and then repairs the dirty keys.
func (o *Owner) startSession(arcView view.ArcView) {
	o.counter++
	session := &ownerSession{ArcView: arcView, id: o.counter, latestOps: map[string]*pendingOp{}, loading: map[string][]call{}}
	for _, m := range arcView.View.DataReplicas() {
		session.streams = append(session.streams, o.getOrCreateStream(m))
	}
	o.sessions.Set(session.Arc, session)
	o.grants.requestRelease(session.ArcView)
	o.requestScan(session, session.streams, &Record{Kind: RecordBeginSession, RangePayload: &RangePayload{Arc: session.Arc, View: session.View}}, o.endSession, func(responses []*ScanResponse) {
		session.established = true
		o.runAfterLeasesExpire(session, func() { o.repairDirtyKeys(session, responses) })
	})
}

func (o *Owner) onSessionRejected(id uint64) {
	for _, session := range o.sessions.All() {
		if session == nil || session.id != id {
			continue
		}
		if !session.established {
			o.rejectedEpochs.Set(session.Arc, session.View.Epoch)
			o.loop.Publish(Progressed{})
		}
		o.endSession(session)
	}
}

// readInSession runs work on the store, and then calls done unless session has ended.
func (o *Owner) readInSession(session *ownerSession, work func(store.Reader) error, done func()) {
	o.loop.Disk.Read(work, func() {
		if !session.ended {
			done()
		}
	})
}

func (o *Owner) startServing(session *ownerSession) {
	session.serving = true
	o.locks.wakeAll() // the repair may have removed intents
	o.queue.retryTask.Schedule()
	o.transfers.start()
}

// commitOp completes op, which every stream has acknowledged, and sends its reply, if any.
func (o *Owner) commitOp(op *pendingOp) {
	session := op.session
	o.inFlightBytes -= op.size
	for len(session.ops) > 0 && session.ops[0].missingAcks == 0 {
		session.ops[0] = nil
		session.ops = session.ops[1:]
	}
	if op.state != nil && session.latestOps[op.state.Key] == op {
		delete(session.latestOps, op.state.Key)
	}
	if op.isDecided {
		session.pendingCommits--
	}
	if op.reply != nil {
		o.sendReply(op.caller, op.reply)
	}
	if op.done != nil {
		op.done()
	}
	if len(o.queue.calls) > 0 {
		o.queue.retryTask.ScheduleAfter(commitIndexDelay)
	}
}

// endSession aborts the uncommitted records of session. The next repair determines their outcome.
func (o *Owner) endSession(session *ownerSession) {
	if session == nil || session.ended {
		return
	}
	session.ended = true
	o.sessions.Set(session.Arc, nil)
	if session.pendingScan != nil {
		session.pendingScan.cancel()
	}
	for _, op := range session.ops {
		if op.missingAcks == 0 {
			continue
		}
		o.inFlightBytes -= op.size
		if op.record.Session != 0 {
			o.sendReply(op.caller, &Reply{Status: StatusInDoubt})
		} else {
			o.rejectCall(op.caller)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(session.loading)) {
		for _, c := range session.loading[key] {
			o.rejectCall(c)
		}
	}
	session.ops, session.latestOps, session.loading = nil, nil, nil

	streams := slices.DeleteFunc(slices.Clone(session.streams), func(stream *replicationStream) bool { return stream.dropped })
	for _, stream := range streams {
		stream.lastEndSessionIndex = stream.lastIndex() + 1
	}
	o.replicateRecord(session, streams, &pendingOp{record: &Record{Kind: RecordEndSession}})
	o.startSessionsTask.Schedule()
	o.locks.wakeAll()
}
