package replica

import (
	"maps"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/eventloop"
)

// MaxLockWait is how long a request waits for a key before it gets StatusLocked. Its router therefore knows
// that it had no effect, and does not time out.
const MaxLockWait = 250 * time.Millisecond

// A lockTable has the reservations of an owner's keys, and the requests that wait for them or for intents.
//
// A reservation only orders requests, and no result depends on it, so it is neither stored nor replicated.
// There is no deadlock: a prepare waits only for older transactions' intents, so every intent is resolved, and
// a request takes a reservation from any holder with a later priority.
type lockTable struct {
	owner       *Owner
	byKey       map[string]*keyLock
	holders     map[TxnID]*holder
	ticket      uint64 // the highest of any OpReserve
	timeoutTask *eventloop.Task
}

type keyLock struct {
	reservedBy Priority  // Holder is zero if the key is not reserved
	queue      []*waiter // writes and reservations, by priority and then by arrival
	readers    []*waiter // they wait only for an intent
}

func (l *keyLock) isReserved() bool { return l.reservedBy.Holder != TxnID{} }

type waiter struct {
	call     // zero once the wait has ended
	priority Priority
}

func (w *waiter) isDone() bool { return w.Request == nil }

type holder struct {
	keys      []string // that it was granted; it may have lost some
	renewedAt time.Duration
}

func newLockTable(o *Owner) *lockTable {
	t := &lockTable{owner: o, byKey: map[string]*keyLock{}, holders: map[TxnID]*holder{}}
	t.timeoutTask = o.loop.NewTask(t.releaseTimedOutHolders)
	return t
}

func (t *lockTable) nextTicket() uint64 { return t.ticket + 1 }

// addHolder notes the arrival of an OpReserve.
func (t *lockTable) addHolder(priority Priority) {
	t.ticket = max(t.ticket, priority.Ticket)
	if t.holders[priority.Holder] == nil {
		t.holders[priority.Holder] = new(holder)
	}
	t.renew(priority.Holder)
	t.timeoutTask.ScheduleAfter(timeoutCheckInterval)
}

func (t *lockTable) renew(id TxnID) {
	if h := t.holders[id]; h != nil {
		h.renewedAt = t.owner.loop.Now().Mono
	}
}

func (t *lockTable) getOrCreate(key string) *keyLock {
	lock := t.byKey[key]
	if lock == nil {
		lock = new(keyLock)
		t.byKey[key] = lock
	}
	return lock
}

// admit reports whether c may run now. Otherwise it has answered c, or will dispatch it again.
func (t *lockTable) admit(c call, isExpired bool) bool {
	intent, lock := t.owner.intents.byKey[c.Key], t.byKey[c.Key]
	switch {
	case intent == nil && lock == nil && c.Op != OpReserve:
		return true
	case c.Op == OpPrepare:
		return t.admitPrepare(c, intent, lock)
	case c.Op == OpWrite || c.Op == OpReserve:
		return t.admitByPriority(c)
	case intent == nil || !intent.blocksRead(c.arrivedAt) && !isExpired: // a locked key must not be deleted
		return true
	default:
		t.waitForIntent(c.Key, c)
		return false
	}
}

// admitPrepare lets a prepare without a reservation wait, but neither behind a reservation, whose holder may be
// waiting for this transaction, nor ahead of any request that has a priority.
func (t *lockTable) admitPrepare(c call, intent *storedIntent, lock *keyLock) bool {
	if lock == nil {
		lock = new(keyLock)
	}
	isOwnTurn := lock.reservedBy == c.Priority
	if !lock.isReserved() {
		isOwnTurn = len(lock.queue) == 0 || c.hasWaited
	}
	if intent == nil && isOwnTurn {
		return true
	}
	priority := Priority{Holder: c.Vote.Txn}
	isYoungest := (intent == nil || intent.Vote.Txn.Compare(c.Vote.Txn) < 0) &&
		(len(lock.queue) == 0 || lock.queue[len(lock.queue)-1].priority.Compare(priority) < 0)
	checksVersion := c.Commands.First.Conditions&command.IfVersion != 0 // which the other transaction will change
	if !isYoungest || lock.isReserved() || checksVersion || c.Priority.Ticket != 0 {
		t.owner.sendReply(c, &Reply{Status: StatusConflict, Ticket: t.nextTicket()})
		return false
	}
	w := t.newWaiter(c.Key, c)
	w.priority = priority
	lock.queue, t.byKey[c.Key] = append(lock.queue, w), lock
	return false
}

func (t *lockTable) admitByPriority(c call) bool {
	h := t.holders[c.Priority.Holder]
	if c.Op == OpReserve && h == nil {
		t.owner.sendReply(c, &Reply{Status: StatusLocked}) // its holder was released while it waited
		return false
	}
	if c.Priority.Ticket == 0 {
		c.Priority.Ticket = t.nextTicket()
	}
	lock := t.getOrCreate(c.Key)
	if t.isBlocked(c.Key, lock, c.Priority) {
		index := len(lock.queue)
		for index > 0 && c.Priority.Compare(lock.queue[index-1].priority) < 0 {
			index--
		}
		lock.queue = slices.Insert(lock.queue, index, t.newWaiter(c.Key, c))
		return false
	}
	if c.Op == OpReserve && lock.reservedBy != c.Priority {
		lock.reservedBy, h.keys = c.Priority, append(h.keys, c.Key)
	}
	return true
}

func (t *lockTable) isBlocked(key string, lock *keyLock, priority Priority) bool {
	return t.owner.intents.byKey[key] != nil || lock.isReserved() && lock.reservedBy.Compare(priority) < 0
}

// waitForIntent dispatches c again once key has no intent. An internal request is dropped instead.
func (t *lockTable) waitForIntent(key string, c call) {
	if c.from != "" {
		lock := t.getOrCreate(key)
		lock.readers = append(lock.readers, t.newWaiter(key, c))
	}
}

func (t *lockTable) newWaiter(key string, c call) *waiter {
	c.hasWaited = true
	w := &waiter{call: c, priority: c.Priority}
	t.owner.loop.After(MaxLockWait-t.owner.loop.Since(c.arrivedAt), func() {
		if !w.isDone() {
			reply := &Reply{Status: StatusLocked, Ticket: w.priority.Ticket}
			if w.Op == OpPrepare { // its transaction has other keys locked
				reply = &Reply{Status: StatusConflict, Ticket: t.nextTicket()}
			}
			t.owner.sendReply(w.take(), reply)
			t.wake(key)
		}
	})
	return w
}

// take ends the wait, and returns the call.
func (w *waiter) take() call {
	c := w.call
	w.call = call{}
	return c
}

// cancel removes the attempt (session, seq) on key, so that it cannot execute after an OpQueryOutcome for it.
func (t *lockTable) cancel(key string, session, seq uint64) {
	if lock := t.byKey[key]; lock != nil {
		for _, w := range lock.queue {
			if !w.isDone() && w.Session == session && w.Seq == seq {
				w.take()
			}
		}
		t.wake(key)
	}
}

// consumeReservation ends the reservation, if any, under which c has written or prepared.
func (t *lockTable) consumeReservation(c call) {
	if c.Priority.Holder != (TxnID{}) {
		t.releaseKey(c.Key, c.Priority.Holder)
	}
}

func (t *lockTable) releaseKey(key string, id TxnID) {
	if lock := t.byKey[key]; lock != nil && lock.reservedBy.Holder == id {
		lock.reservedBy = Priority{}
		t.wake(key)
	}
}

func (t *lockTable) releaseHolder(id TxnID) {
	if h := t.holders[id]; h != nil {
		delete(t.holders, id)
		for _, key := range h.keys {
			t.releaseKey(key, id)
		}
	}
}

// HandleReleaseReservations ends the reservations of the holders in m.
func (o *Owner) HandleReleaseReservations(m *ReleaseReservations) {
	for _, id := range m.IDs {
		o.locks.releaseHolder(id)
	}
}

func (t *lockTable) releaseTimedOutHolders() {
	for _, id := range slices.SortedFunc(maps.Keys(t.holders), TxnID.Compare) {
		if t.owner.hasTimedOut(t.holders[id].renewedAt, heartbeatTimeout) {
			t.releaseHolder(id)
		} else {
			t.timeoutTask.ScheduleAfter(timeoutCheckInterval)
		}
	}
}

// wake dispatches the requests for key that may run now. It is deferred, because the caller may be
// executing other requests on a state of key that it has read earlier.
func (t *lockTable) wake(key string) {
	if t.byKey[key] != nil {
		t.owner.loop.Defer(func() { t.dispatchWaiters(key) })
	}
}

func (t *lockTable) wakeAll() {
	for _, key := range slices.Sorted(maps.Keys(t.byKey)) {
		t.wake(key)
	}
}

func (t *lockTable) dispatchWaiters(key string) {
	lock := t.byKey[key]
	if lock == nil {
		return
	}
	mayRun := func(w *waiter, isBlocked bool) bool {
		return w.isDone() || !isBlocked || t.owner.sessions.At(w.Point) == nil // the last is rejected
	}
	dispatch := func(w *waiter) {
		if !w.isDone() {
			t.owner.dispatchCall(w.take())
		}
	}
	for range len(lock.readers) {
		if w, intent := lock.readers[0], t.owner.intents.byKey[key]; mayRun(w, intent != nil && intent.preparedAt <= w.arrivedAt) {
			lock.readers = lock.readers[1:]
			dispatch(w)
		}
	}
	for len(lock.queue) > 0 && mayRun(lock.queue[0], t.isBlocked(key, lock, lock.queue[0].priority)) {
		w := lock.queue[0]
		lock.queue = lock.queue[1:]
		dispatch(w)
	}
	if !lock.isReserved() && len(lock.queue)+len(lock.readers) == 0 {
		delete(t.byKey, key)
	}
}
