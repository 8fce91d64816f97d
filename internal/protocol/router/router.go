// Package router routes client requests to the responsible peer and retries them.
//
// A request is a series of attempts with increasing sequence numbers. A rejected attempt had no effect
// and is retried. If the reply to a write is lost, the router queries the outcome of that attempt: the
// owner either returns its dedup record or fences it. A write therefore executes exactly once, even
// across a failover, and the client observes only a delay.
package router

import (
	"container/list"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/locator"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// DefaultTimeout bounds a call without a Deadline.
const DefaultTimeout = 10 * time.Second

const (
	// Calls beyond this total size are queued, which keeps the queues of links and owners short. Any
	// single call fits.
	maxActiveBytes = command.MaxValueSize
	// A queued call of largeCallBytes or more lets smaller ones go first, until it has waited for maxOvertakenTime.
	largeCallBytes   = maxActiveBytes / 4
	maxOvertakenTime = 2 * time.Second
	// Minimum accounted size of a call, which allows several thousand concurrent calls.
	minCallBytes = 2 << 10
	// A read is accounted at the size of recent replies. This is the initial estimate.
	initialReplyBytes = 256 << 10
	// A rejected call is retried when a view changes, or after 1/8 of its elapsed time, capped at
	// maxBackoff.
	maxBackoff = 50 * time.Millisecond
	// StatusNoSpace is final after this many attempts, which lets the router learn a newer view first.
	maxNoSpaceAttempts = 5
)

// A Call is one client request. The router drops its references to it before calling Done.
type Call struct {
	// Request omits Session, Seq and BootID, which are set per attempt. Its Epoch is the lowest in which it may
	// run, and for OpPrepare the only one.
	Request  replica.Request
	Deadline time.Duration // on the monotonic clock; zero for DefaultTimeout from its start
	// FailedPeerTimeout, if nonzero, cancels the call that long after its start if failed peers block it.
	FailedPeerTimeout time.Duration
	// Done receives the reply. If the call fails, Status is StatusRejected or StatusNoSpace if it had no
	// effect, and StatusInDoubt if it may have had one.
	Done func(*replica.Reply)
	// Next, if not nil, starts when this call has its final reply, with the same deadline. If this call
	// fails, Next is rejected: a write that is in doubt could otherwise be applied after it.
	Next *Call

	element         *list.Element // in Router.active or Router.queued; nil once done
	retryElement    *list.Element // in Router.retryQueue, or nil
	sizeBytes       int           // zero until it is admitted
	startedAt       time.Duration
	admittedAt      time.Duration
	attemptCount    int
	rejectionCount  int
	noSpaceCount    int
	timeoutCount    int
	epoch           uint64 // highest epoch used by any attempt
	redirectToOwner bool
	hasWaited       bool              // for a transaction
	awaited         []keyspace.PeerID // the peers that block the call; see replica.Reply.Awaited
	minCopies       int               // from the last rejection

	// The attempt in flight, if seq is nonzero.
	seq    uint64
	target keyspace.PeerID
	sentAt eventloop.Time
	view   *view.View
	// Abandoned read attempts. Their late replies are still valid.
	abandonedSeqs []uint64

	// The write attempt with an unknown outcome, if inDoubtSeq is nonzero.
	inDoubtSeq   uint64
	inDoubtSince eventloop.Time
}

// unresolvedWriteSeq returns the seq of a write attempt that may have taken effect, or zero.
func (c *Call) unresolvedWriteSeq() uint64 {
	if c.inDoubtSeq == 0 && c.Request.Op.IsWrite() {
		return c.seq
	}
	return c.inDoubtSeq
}

// IsBlocked reports whether failed peers keep the running call from completing.
func (c *Call) IsBlocked() bool { return c.element != nil && len(c.awaited) > 0 }

// A Router runs the calls of one peer or client.
type Router struct {
	// CallCount counts the answered calls, and SingleAttemptCount those that took one attempt.
	CallCount, SingleAttemptCount int64

	loop    *eventloop.Loop
	table   *view.Table
	health  *health.Monitor
	locator *locator.Locator

	session             uint64
	seq                 uint64
	active              list.List
	queued              list.List
	activeBytes         int
	estimatedReplyBytes int
	attempts            map[uint64]*Call
	loads               peerLoads
	retryQueue          list.List
	writtenViews        map[*view.View]bool // views with dedup records to release

	retryTask, staleCheckTask, timeoutTask *eventloop.Task
}

// New returns a router with a new client session.
func New(l *eventloop.Loop, table *view.Table, monitor *health.Monitor, locator *locator.Locator) *Router {
	r := &Router{
		loop: l, table: table, health: monitor, locator: locator, session: l.NewID(),
		attempts: map[uint64]*Call{}, loads: peerLoads{}, writtenViews: map[*view.View]bool{},
		estimatedReplyBytes: initialReplyBytes,
	}
	r.retryTask, r.staleCheckTask, r.timeoutTask = l.NewTask(r.retryCalls), l.NewTask(r.abandonStaleAttempts), l.NewTask(r.checkTimeouts)
	return r
}

// NewTxnID returns an ID that is greater than the earlier ones, and than the low watermarks seen so far.
func (r *Router) NewTxnID() replica.TxnID { return replica.TxnID{Session: r.session, Seq: r.nextSeq()} }

// nextSeq tracks the wall clock, which keeps a new session's seq above the owners' low watermarks.
func (r *Router) nextSeq() uint64 {
	r.seq = max(r.seq+1, uint64(r.loop.Now().Wall))
	return r.seq
}

// Start begins a call.
func (r *Router) Start(c *Call) {
	if c.Deadline == 0 {
		c.Deadline = r.loop.Now().Mono + DefaultTimeout
	}
	c.epoch, c.startedAt = c.Request.Epoch, r.loop.Now().Mono
	r.timeoutTask.ScheduleAfter(tickInterval)
	switch {
	case r.queued.Len() == 0 && r.activeBytes < maxActiveBytes:
		r.admitCall(c)
		return
	case c.Request.Op.IsVoteOp(): // the active calls may be waiting for it
		c.element = r.queued.PushFront(c)
	default:
		r.enqueueCall(c)
	}
	if r.queued.Len() == 1 {
		r.health.AnnounceOverload()
	}
}

// enqueueCall lets c overtake large calls, which would each delay it by a commit of their size.
func (r *Router) enqueueCall(c *Call) {
	c.element = r.queued.PushBack(c)
	for previous := c.element.Prev(); previous != nil && c.Request.Size() < largeCallBytes; previous = c.element.Prev() {
		if other := previous.Value.(*Call); other.Request.Size() < largeCallBytes || r.loop.Since(other.startedAt) >= maxOvertakenTime {
			return
		}
		r.queued.MoveBefore(c.element, previous)
	}
}

// returnsValues reports whether the size of the reply to q is unrelated to that of q.
func returnsValues(q *replica.Request) bool {
	return !q.Op.IsWrite() && !q.Op.IsVoteOp() && (q.Commands.Len() > 1 || q.Commands.First.ReturnsValue())
}

func (r *Router) admitCall(c *Call) {
	c.element, c.sizeBytes = r.active.PushBack(c), max(minCallBytes, c.Request.Size())
	if returnsValues(&c.Request) {
		c.sizeBytes = max(c.sizeBytes, r.estimatedReplyBytes)
	}
	r.activeBytes += c.sizeBytes
	c.admittedAt = r.loop.Now().Mono
	r.startAttempt(c)
}

// Cancel ends a call now, unless it has ended.
func (r *Router) Cancel(c *Call) {
	if c.element == nil {
		return
	}
	reply := &replica.Reply{Status: replica.StatusRejected, Awaited: c.awaited, MinCopies: c.minCopies, Waited: c.hasWaited}
	if c.unresolvedWriteSeq() != 0 {
		reply.Status = replica.StatusInDoubt
	}
	r.finishCall(c, reply)
}

// CancelAll ends every call.
func (r *Router) CancelAll() {
	r.forEachCall(&r.queued, r.Cancel)
	r.forEachCall(&r.active, r.Cancel)
}

// PendingCount counts the calls that have not ended.
func (r *Router) PendingCount() int { return r.active.Len() + r.queued.Len() }

func (r *Router) finishCall(c *Call, reply *replica.Reply) {
	r.endAttempt(c)
	for _, seq := range c.abandonedSeqs {
		delete(r.attempts, seq)
	}
	if returnsValues(&c.Request) && reply.Status.IsFinal() {
		r.estimatedReplyBytes = min(maxActiveBytes/4, max(reply.Size(), r.estimatedReplyBytes-r.estimatedReplyBytes/8))
	}
	if c.sizeBytes > 0 {
		removeCall(&r.active, c.element)
		r.activeBytes -= c.sizeBytes
	} else {
		removeCall(&r.queued, c.element)
	}
	if c.retryElement != nil {
		r.retryQueue.Remove(c.retryElement)
	}
	c.element, c.retryElement = nil, nil
	r.reportReply(c, reply)
	r.admitQueuedCalls()
}

func (r *Router) admitQueuedCalls() {
	for r.queued.Len() > 0 && r.activeBytes < maxActiveBytes {
		r.admitCall(removeCall(&r.queued, r.queued.Front()))
	}
}

// reportReply calls c.Done, and starts or rejects the calls that follow c.
func (r *Router) reportReply(c *Call, reply *replica.Reply) {
	next, deadline := c.Next, c.Deadline
	c.Done(reply)
	if next != nil && reply.Status.IsFinal() {
		next.Deadline = deadline
		r.Start(next)
		return
	}
	for next != nil {
		c, next = next, next.Next
		c.Done(&replica.Reply{Status: replica.StatusRejected, Awaited: reply.Awaited, MinCopies: reply.MinCopies})
	}
}

// removeCall also empties element, for forEachCall.
func removeCall(calls *list.List, element *list.Element) *Call {
	c := calls.Remove(element).(*Call)
	element.Value = nil
	return c
}

// forEachCall calls visit on each call that is in calls now, unless an earlier visit has ended or moved it.
func (*Router) forEachCall(calls *list.List, visit func(*Call)) {
	elements := make([]*list.Element, 0, calls.Len())
	for e := calls.Front(); e != nil; e = e.Next() {
		elements = append(elements, e)
	}
	for _, e := range elements {
		if c, ok := e.Value.(*Call); ok {
			visit(c)
		}
	}
}

// HandleReply completes or retries the call of the attempt that reply answers.
func (r *Router) HandleReply(from keyspace.PeerID, reply *replica.Reply) {
	switch c := r.attempts[reply.Seq]; {
	case c == nil || reply.Session != r.session:
	case c.seq == reply.Seq && c.target == from:
		r.onReply(c, reply)
	case c.seq != reply.Seq && reply.Status.IsFinal(): // a late reply to an abandoned read attempt
		r.CallCount++
		r.finishCall(c, reply)
	}
}

// onReply handles the reply to the current attempt of c. While c.inDoubtSeq is nonzero, that attempt is an
// OpQueryOutcome: StatusOK means that the write took effect, and StatusNotFound that it has no dedup record.
func (r *Router) onReply(c *Call, reply *replica.Reply) {
	r.seq = max(r.seq, reply.LowWatermark)
	if reply.Status == replica.StatusInDoubt {
		r.health.Probe(c.target) // it may have restarted
		r.abandonAttempt(c)
		return
	}
	target := c.target
	r.endAttempt(c)
	switch {
	case reply.Status == replica.StatusRedirectToOwner:
		c.redirectToOwner = true
		r.startAttempt(c)
	case reply.Status == replica.StatusLocked:
		r.requeueCall(c, reply.Ticket)
	case reply.Status == replica.StatusRejected || reply.Status == replica.StatusNoSpace:
		r.onRejected(c, target, reply)
	case c.inDoubtSeq == 0 || reply.Status == replica.StatusOK:
		r.CallCount++
		if c.attemptCount == 1 {
			r.SingleAttemptCount++
		}
		reply.Waited = reply.Waited || c.hasWaited
		r.finishCall(c, reply)
	case reply.Status == replica.StatusNotFound && r.loop.Now().Before(c.inDoubtSince.Add(replica.DedupWindow)):
		c.inDoubtSeq = 0 // the attempt has no dedup record and is now fenced
		r.startAttempt(c)
	default:
		r.Cancel(c) // its dedup record may have expired
	}
}

// requeueCall retries a call that waits for a transaction after the queued calls, which that transaction may need.
func (r *Router) requeueCall(c *Call, ticket uint64) {
	c.Request.Priority.Ticket = max(c.Request.Priority.Ticket, ticket)
	c.awaited, c.hasWaited = nil, true
	if c.Request.Op.IsWrite() && c.Deadline-r.loop.Now().Mono < replica.MaxLockWait+minRetryBudget {
		r.Cancel(c) // another wait could end with an unknown outcome
		return
	}
	removeCall(&r.active, c.element)
	r.activeBytes -= c.sizeBytes
	c.element, c.sizeBytes = r.queued.PushBack(c), 0
	r.admitQueuedCalls()
}

func (r *Router) onRejected(c *Call, from keyspace.PeerID, reply *replica.Reply) {
	c.rejectionCount++
	c.awaited, c.minCopies = reply.Awaited, reply.MinCopies
	if reply.Status == replica.StatusNoSpace {
		c.noSpaceCount++
		if c.noSpaceCount == maxNoSpaceAttempts {
			r.finishCall(c, reply)
			return
		}
	}
	switch known := r.table.KnownArcView(c.Request.Point); {
	case view.EpochOf(known.View) > c.epoch:
		r.startAttempt(c)
		return
	case reply.Epoch < c.epoch && known.View != nil:
		r.loop.Send(from, &view.Update{ArcViews: []view.ArcView{known}})
	}
	if c.rejectionCount > 1 {
		r.locator.Find(c.Request.Point)
	}
	r.scheduleRetry(c)
}

func (r *Router) scheduleRetry(c *Call) {
	c.retryElement = r.retryQueue.PushBack(c)
	r.retryTask.ScheduleAfter(min(time.Millisecond+r.loop.Since(c.admittedAt)/8, maxBackoff))
}

func (r *Router) retryCalls() {
	// A call's Done may end other calls.
	for remaining := r.retryQueue.Len(); remaining > 0 && r.retryQueue.Len() > 0; remaining-- {
		c := r.retryQueue.Remove(r.retryQueue.Front()).(*Call)
		c.retryElement = nil
		// A blocked prepare holds up the other keys of its transaction, so it is retried only to end a doubt.
		isBlockedPrepare := c.Request.Op == replica.OpPrepare && c.inDoubtSeq == 0
		hasTimedOut := c.FailedPeerTimeout > 0 && r.loop.Since(c.startedAt) >= c.FailedPeerTimeout
		if len(c.awaited) > 0 && (isBlockedPrepare || hasTimedOut) {
			r.Cancel(c)
		} else {
			r.startAttempt(c)
		}
	}
}

// HandleTopologyChange reacts to a later view, or to a change in a peer's health.
func (r *Router) HandleTopologyChange() {
	if r.active.Len() > 0 {
		r.staleCheckTask.Schedule()
		r.retryTask.Schedule()
	}
}
