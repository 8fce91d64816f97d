package replica

import (
	"cmp"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/keyspace"
)

const (
	// HeartbeatInterval lets a few heartbeats be late or lost within heartbeatTimeout.
	HeartbeatInterval = 100 * time.Millisecond
	// An owner starts the recovery of an intent, or ends a reservation, after this long without a heartbeat.
	heartbeatTimeout = 500 * time.Millisecond
	// A committed vote blocks nothing, and only a lost ReleaseVotes leaves one behind.
	committedVoteTimeout = 2 * time.Second
	timeoutCheckInterval = 100 * time.Millisecond
)

// Abandoned is published, repeatedly, for a transaction whose coordinator seems to have stopped.
type Abandoned struct {
	Txn TxnID
	// Locations lists every participant if OwnsAnchor is set. Otherwise only the first, the anchor's, is valid.
	Locations  Locations
	OwnsAnchor bool
	// Owned has the intents of the keys that this peer owns, except the committed ones.
	Owned []Intent
}

// An intentTable has the intents of this data replica. Each change is saved in the same commit as the intent's key.
type intentTable struct {
	*env
	byTxn       map[TxnID]*txnIntents
	byKey       map[string]*storedIntent // the intents that lock their key
	timeoutTask *eventloop.Task
}

// A transaction with up to maxUnindexedIntents intents at this peer is searched linearly.
const maxUnindexedIntents = 32

type txnIntents struct {
	intents   []*storedIntent
	byIndex   map[int]*storedIntent // nil while there are few
	renewedAt time.Duration
}

type storedIntent struct {
	Intent
	// preparedAt is when its RecordPrepare was applied, which is before its transaction is committed. It is zero
	// for an intent from a repair or from the store.
	preparedAt time.Duration
	session    *followerSession // that added it, or nil
	page       *page            // nil once deleted
	txn        *txnIntents
	position   int // in txn.intents
}

func newIntentTable(e *env) *intentTable {
	t := &intentTable{env: e, byTxn: map[TxnID]*txnIntents{}, byKey: map[string]*storedIntent{}}
	t.timeoutTask = e.loop.NewTask(t.publishAbandoned)
	return t
}

func (t *intentTable) findStored(id VoteID) *storedIntent {
	txn := t.byTxn[id.Txn]
	switch {
	case txn == nil:
		return nil
	case txn.byIndex != nil:
		return txn.byIndex[id.Index]
	}
	for _, intent := range txn.intents {
		if intent.Vote.Index == id.Index {
			return intent
		}
	}
	return nil
}

// find returns the intent of id, or nil. The caller must not modify it.
func (t *intentTable) find(id VoteID) *Intent {
	if stored := t.findStored(id); stored != nil {
		return &stored.Intent
	}
	return nil
}

func (t *intentTable) hasPendingWrite(key string) bool {
	intent := t.byKey[key]
	return intent != nil && intent.Write != nil
}

// blocksRead reports whether the intent may be a write that was committed before a read arrived.
func (i *storedIntent) blocksRead(arrivedAt time.Duration) bool {
	return i != nil && i.Write != nil && i.preparedAt <= arrivedAt
}

// findPendingWrite returns the key of an intent in arc that blocks a read. It chooses the one that is likely
// to be resolved last.
func (t *intentTable) findPendingWrite(arc keyspace.Arc, arrivedAt time.Duration) (key string, found bool) {
	var last *storedIntent
	for _, intent := range t.byKey {
		if intent.blocksRead(arrivedAt) && arc.Contains(intent.Point) && (last == nil || compareIntents(last.Intent, intent.Intent) < 0) {
			last = intent
		}
	}
	if last == nil {
		return "", false
	}
	return last.Key, true
}

// add stores a copy of intent, in place of any with its VoteID.
func (t *intentTable) add(intent *Intent, session *followerSession) *storedIntent {
	if old := t.findStored(intent.Vote); old != nil {
		t.deleteDurably(old)
	}
	txn := t.byTxn[intent.Vote.Txn]
	if txn == nil {
		txn = &txnIntents{renewedAt: t.loop.Now().Mono}
		t.byTxn[intent.Vote.Txn] = txn
		t.timeoutTask.ScheduleAfter(timeoutCheckInterval)
	}
	stored := &storedIntent{Intent: *intent, session: session, page: t.pages.pinCurrentPage(intentItemCount), txn: txn, position: len(txn.intents)}
	if !t.pages.volatile {
		stored.page.intents = append(stored.page.intents, stored)
	}
	txn.append(stored)
	if intent.State != IntentCommitted {
		t.byKey[intent.Key] = stored
	}
	return stored
}

// intentItemCount is the number of nested messages in an encoded Intent.
const intentItemCount = 3

func (txn *txnIntents) append(intent *storedIntent) {
	txn.intents = append(txn.intents, intent)
	switch {
	case txn.byIndex != nil:
		txn.byIndex[intent.Vote.Index] = intent
	case len(txn.intents) > maxUnindexedIntents:
		txn.byIndex = map[int]*storedIntent{}
		for _, other := range txn.intents {
			txn.byIndex[other.Vote.Index] = other
		}
	}
}

// resolve gives intent a later state.
func (t *intentTable) resolve(intent *storedIntent, state IntentState) {
	t.pages.saveResolution(intent.page, intent.Vote, state)
	switch state {
	case IntentAborted:
		t.delete(intent)
	case IntentCommitted:
		t.unlock(intent)
		intent.Write = nil
	}
	intent.State = state
}

func (t *intentTable) unlock(intent *storedIntent) {
	if intent.State != IntentCommitted && t.byKey[intent.Key] == intent {
		delete(t.byKey, intent.Key)
	}
}

// delete removes intent, which a crash may restore in its last resolved state.
func (t *intentTable) delete(intent *storedIntent) {
	t.unlock(intent)
	t.pages.unpinPage(&intent.page)
	txn := intent.txn
	lastIndex := len(txn.intents) - 1
	last := txn.intents[lastIndex]
	txn.intents[intent.position], last.position = last, intent.position
	txn.intents[lastIndex] = nil
	txn.intents = txn.intents[:lastIndex]
	delete(txn.byIndex, intent.Vote.Index)
	if lastIndex == 0 {
		delete(t.byTxn, intent.Vote.Txn)
	}
	intent.Write = nil
}

func (t *intentTable) deleteDurably(intent *storedIntent) {
	t.pages.scheduleSave(intent.page)
	t.delete(intent)
}

func compareIntents(a, b Intent) int {
	return cmp.Or(a.Vote.Txn.Compare(b.Vote.Txn), cmp.Compare(a.Vote.Index, b.Vote.Index))
}

// list returns the matching intents in a repeatable order.
func (t *intentTable) list(match func(*Intent) bool) (intents []Intent) {
	for _, txn := range t.byTxn {
		for _, stored := range txn.intents {
			if match(&stored.Intent) {
				intents = append(intents, stored.Intent)
			}
		}
	}
	slices.SortFunc(intents, compareIntents)
	return intents
}

func (t *intentTable) deleteMatching(match func(*Intent) bool) {
	for _, intent := range t.list(match) {
		t.deleteDurably(t.findStored(intent.Vote))
	}
}

// deleteUnconfirmed deletes the intents of arc that a learner still has from an earlier session.
func (t *intentTable) deleteUnconfirmed(arc keyspace.Arc, session *followerSession) {
	t.deleteMatching(func(intent *Intent) bool {
		return arc.Contains(intent.Point) && t.findStored(intent.Vote).session != session
	})
}

func (t *intentTable) dropCommitted(id TxnID) {
	txn := t.byTxn[id]
	if txn == nil {
		return
	}
	for _, intent := range slices.Backward(txn.intents) { // delete moves only those that were visited
		if intent.State == IntentCommitted {
			t.delete(intent)
		}
	}
}

// listUncommitted returns the intents of transaction id that lock their keys.
func (t *intentTable) listUncommitted(id TxnID) (intents []*Intent) {
	if txn := t.byTxn[id]; txn != nil {
		intents = make([]*Intent, 0, len(txn.intents))
		for _, intent := range txn.intents {
			if intent.State != IntentCommitted {
				intents = append(intents, &intent.Intent)
			}
		}
	}
	return intents
}

func (t *intentTable) renew(id TxnID) {
	if txn := t.byTxn[id]; txn != nil {
		txn.renewedAt = t.loop.Now().Mono
	}
}

func (t *intentTable) countOf(id TxnID) int {
	if txn := t.byTxn[id]; txn != nil {
		return len(txn.intents)
	}
	return 0
}

func (t *intentTable) count() (total int) {
	for _, txn := range t.byTxn {
		total += len(txn.intents)
	}
	return total
}

// hasTimedOut reports whether timeout has passed since renewedAt, beyond what local overload explains.
func (e *env) hasTimedOut(renewedAt, timeout time.Duration) bool {
	return e.loop.Since(renewedAt) >= timeout+health.WorkDelayFactor*e.health.SchedulingDelay()
}

func (t *intentTable) publishAbandoned() {
	if len(t.byTxn) > 0 {
		t.timeoutTask.ScheduleAfter(timeoutCheckInterval)
	}
	var timedOut []TxnID
	for id, txn := range t.byTxn {
		if t.hasTimedOut(txn.renewedAt, heartbeatTimeout) {
			timedOut = append(timedOut, id)
		}
	}
	slices.SortFunc(timedOut, TxnID.Compare)
	for _, id := range timedOut {
		txn := t.byTxn[id]
		abandoned, hasCommittedVote := t.describe(id)
		if abandoned.OwnsAnchor || len(abandoned.Owned) > 0 || hasCommittedVote && t.hasTimedOut(txn.renewedAt, committedVoteTimeout) {
			txn.renewedAt = t.loop.Now().Mono
			t.loop.Publish(abandoned)
		}
	}
}

func (t *intentTable) describe(id TxnID) (abandoned Abandoned, hasCommittedVote bool) {
	abandoned.Txn = id
	for _, stored := range t.byTxn[id].intents {
		intent := &stored.Intent
		v := t.table.Local().At(intent.Point)
		if !v.IsDataReplica(t.self) {
			continue // it stays with the orphaned copy, which forget may need
		}
		if abandoned.Locations == nil || intent.Vote.Index == 0 {
			abandoned.Locations, abandoned.OwnsAnchor = intent.Anchor.Locations, intent.Vote.Index == 0 && v.Owner() == t.self
		}
		if intent.State == IntentCommitted {
			hasCommittedVote = true
		} else if v.Owner() == t.self {
			abandoned.Owned = append(abandoned.Owned, *intent)
		}
	}
	return abandoned, hasCommittedVote
}

const (
	intentPollInterval = 2 * time.Millisecond
	// A transaction stays unresolved for longer only if a participant is unavailable.
	maxIntentWait = time.Second
)

// AwaitIntents calls done once the store has the writes of the transactions that were committed before
// this call, or after maxIntentWait.
func (r *Replica) AwaitIntents(done func()) {
	if len(r.intents.byTxn) == 0 {
		done()
		return
	}
	startedAt, isDone := r.loop.Now().Mono, false
	finish := func() {
		if !isDone {
			isDone = true
			done()
		}
	}
	var poll func()
	poll = func() {
		for _, intent := range r.intents.byKey {
			if !isDone && intent.blocksRead(startedAt) {
				r.loop.After(intentPollInterval, poll)
				return
			}
		}
		r.loop.Disk.Sync(finish)
	}
	poll()
	r.loop.After(maxIntentWait, finish)
}
