package replica

import (
	"slices"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// runAfterLeasesExpire calls resume once every lease that this peer granted in an earlier epoch has
// expired or been released.
func (o *Owner) runAfterLeasesExpire(session *ownerSession, resume func()) {
	remaining := o.grants.blockedUntil(session.ArcView) - o.loop.Now().Mono
	if remaining <= 0 {
		session.resume = nil
		resume()
		return
	}
	session.resume = resume
	o.loop.After(remaining, func() {
		if !session.ended && session.resume != nil {
			o.runAfterLeasesExpire(session, resume)
		}
	})
}

func (o *Owner) resumeWaitingSessions() {
	for _, session := range o.sessions.All() {
		if session != nil && session.resume != nil {
			o.runAfterLeasesExpire(session, session.resume)
		}
	}
}

// repairDirtyKeys replicates the owner's state of every key that is dirty on any replica.
func (o *Owner) repairDirtyKeys(session *ownerSession, responses []*ScanResponse) {
	var keys []string
	finish := o.finishRepair
	if len(session.View.Learners) > 0 {
		// A snapshot chunk has no intents, so the learners receive them here, each with the state of its key.
		for _, intent := range o.intents.list(func(intent *Intent) bool { return session.Arc.Contains(intent.Point) }) {
			keys = append(keys, intent.Key)
		}
	}
	for _, response := range responses {
		keys = append(keys, response.Dirty...)
		if response.More {
			finish = o.endSession // the next session repairs the remaining keys
		}
	}
	slices.Sort(keys)
	o.repairKeys(session, slices.Compact(keys), finish)
}

func (o *Owner) finishRepair(session *ownerSession) {
	if learners := session.streams[len(session.View.Holders):]; len(learners) > 0 {
		o.replicateRecord(session, learners, &pendingOp{record: &Record{Kind: RecordDropIntents, RangePayload: &RangePayload{Arc: session.Arc}}})
	}
	o.startServing(session)
}

// repairKeys keeps one record in flight at a time, which bounds memory use with large values.
func (o *Owner) repairKeys(session *ownerSession, keys []string, finish func(*ownerSession)) {
	if len(keys) == 0 {
		finish(session)
		return
	}
	var changes []Change
	o.readInSession(session, func(reader store.Reader) error {
		for size := 0; size < maxAppendBytes && len(changes) < len(keys); {
			key := keys[len(changes)]
			change, err := loadKeyState(reader, store.PointOf(key), key)
			if err != nil {
				return err
			}
			changes, size = append(changes, change), size+entrySize(&change.Entry)
		}
		return nil
	}, func() {
		o.replicateRepair(session, changes, &pendingOp{done: func() {
			// Deferred, so that the commit index that clears the dirty flags advances before any next session
			// begins.
			o.loop.Defer(func() {
				if !session.ended {
					o.repairKeys(session, keys[len(changes):], finish)
				}
			})
		}})
	})
}

// replicateRepair replicates states with their dedup records and intents, as the record of op.
func (o *Owner) replicateRepair(session *ownerSession, states []Change, op *pendingOp) {
	for i := range states {
		states[i].Value = slices.Clip(states[i].Value)
	}
	payload := &RangePayload{Changes: states, DedupRecords: o.dedup.list(newPointFilter(states)), Intents: o.intents.list(newKeyFilter(states))}
	o.replicatePrefixes(session, session.streams, payload)
	op.record = &Record{Kind: RecordRepair, RangePayload: payload}
	o.replicateRecord(session, session.streams, op)
}

// replicatePrefixes moves the dedup records and intents of payload into RecordPrefix records, unless they
// are small. They may contain any number of large values, which must take effect together with payload.
func (o *Owner) replicatePrefixes(session *ownerSession, streams []*replicationStream, payload *RangePayload) {
	var prefix RangePayload
	size := 0
	flushIfFull := func(addedSize int) {
		size += addedSize
		if size >= maxAppendBytes {
			o.replicateRecord(session, streams, &pendingOp{record: &Record{Kind: RecordPrefix, RangePayload: new(prefix)}})
			prefix, size = RangePayload{}, 0
		}
	}
	for _, dedupRecord := range payload.DedupRecords {
		prefix.DedupRecords = append(prefix.DedupRecords, dedupRecord)
		flushIfFull(dedupRecord.size())
	}
	for _, intent := range payload.Intents {
		prefix.Intents = append(prefix.Intents, intent)
		flushIfFull(intent.size())
	}
	payload.DedupRecords, payload.Intents = prefix.DedupRecords, prefix.Intents
}

func newPointFilter(changes []Change) func(keyspace.Point) bool {
	points := make(map[keyspace.Point]bool, len(changes))
	for i := range changes {
		points[changes[i].Point] = true
	}
	return func(p keyspace.Point) bool { return points[p] }
}

func newKeyFilter(changes []Change) func(*Intent) bool {
	keys := make(map[string]bool, len(changes))
	for i := range changes {
		keys[changes[i].Key] = true
	}
	return func(intent *Intent) bool { return keys[intent.Key] }
}
