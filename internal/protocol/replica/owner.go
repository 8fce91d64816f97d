package replica

import (
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

// An Owner orders the writes to the arcs that this peer owns, and replicates them.
type Owner struct {
	*env
	minCopies int
	follower  *Follower
	leases    *Leases
	grants    *Grants
	transfers *Transfers

	isOpen         bool
	sessions       keyspace.Map[*ownerSession]
	rejectedEpochs keyspace.Map[uint64] // epoch in which a data replica rejected the owner session
	streams        []*replicationStream
	counter        uint64 // source of owner session IDs, and of versions within an epoch
	inFlightBytes  int    // total size of uncommitted records
	clientSessions clientSessionTable
	queue          pendingQueue
	locks          *lockTable
	expiry         expiryState

	startSessionsTask, flushTask, commitIndexTask, stallCheckTask *eventloop.Task
}

func newOwner(dependencies Dependencies, r *Replica) *Owner {
	o := &Owner{env: r.env, minCopies: dependencies.MinCopies, follower: r.Follower, leases: r.Leases, grants: r.Grants}
	o.transfers = &Transfers{env: r.env, owner: o, copies: dependencies.Copies}
	o.clientSessions = clientSessionTable{byID: map[uint64]*clientSession{}}
	o.queue = pendingQueue{retryTask: o.loop.NewTask(o.retryQueuedCalls), timeoutTask: o.loop.NewTask(o.rejectTimedOutCalls)}
	o.locks = newLockTable(o)
	o.startSessionsTask = o.loop.NewTask(o.startSessions)
	o.flushTask = o.loop.NewTask(o.flushStreams)
	o.commitIndexTask = o.loop.NewTask(o.sendCommitIndexes)
	o.stallCheckTask = o.loop.NewTask(o.checkStalledStreams)
	return o
}

func (o *Owner) open() {
	o.isOpen = true
	o.startSessionsTask.Schedule()
}

// scheduleRetry starts the missing sessions, and retries the queued calls, later in this step.
func (o *Owner) scheduleRetry() {
	o.startSessionsTask.Schedule()
	o.queue.retryTask.Schedule()
}

// endSessions discards the state of arc's previous epoch.
func (o *Owner) endSessions(arc keyspace.Arc) {
	for _, session := range o.sessions.In(arc) {
		o.endSession(session)
	}
	o.rejectedEpochs.Set(arc, 0)
	o.transfers.copiedEpochs.Set(arc, 0)
	// Also for arcs of other owners: arc may have been merged with a local one and blocked its session.
	o.scheduleRetry()
}

// WriteCounter returns a counter that increases with each write that this peer orders.
func (o *Owner) WriteCounter() uint64 { return o.counter }
