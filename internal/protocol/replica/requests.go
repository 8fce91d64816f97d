package replica

import (
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/feature"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// A Request is one attempt by a router.
type Request struct {
	Session uint64 // client session ID, chosen randomly at each router start
	Seq     uint64 // increases with each attempt of the session
	Epoch   uint64 // a write executes only in this epoch
	BootID  uint64 // and only under this boot ID of the owner, since a restart loses the client session table

	Op     Op
	Values bool // a scan returns values too
	// SiblingCount, for OpPrepare, counts the participants on all of this one's data replicas, itself included. It only
	// helps them share a sync, and may be zero.
	SiblingCount int
	Point        keyspace.Point
	Key          string // in its stored form; the prefix, for OpScan; empty for most vote ops
	Commands     command.List
	// Limit is the maximum keys of a scan. Otherwise, if nonzero, it bounds the bytes of the results, and
	// those by which an intent exceeds its commands.
	Limit      int
	QueriedSeq uint64 // for OpQueryOutcome

	Priority Priority
	Vote     VoteID  // for OpPrepare and the vote ops
	Anchor   *Anchor // for OpPrepare
	// Features must all be known to the receiver. A sender sets one with any field that changes the
	// request's meaning, since an earlier version would skip that field.
	Features feature.Set
}

// NewRequest returns a request that runs commands on key, with the cheapest op that allows them.
func NewRequest(key string, point keyspace.Point, commands *command.List) Request {
	q := Request{Op: OpGetAtOwner, Key: key, Point: point, Commands: *commands}
	if commands.IsServedByAnyHolder() {
		q.Op = OpGet
	} else if commands.ContainsKind(command.Kind.IsWrite) {
		q.Op = OpWrite
	}
	return q
}

func (q *Request) isSupported(features feature.Set) bool {
	_, key := store.SplitKey(q.Key)
	mayWrite := q.Op == OpWrite || q.Op == OpPrepare
	return q.Op.properties().name != "" && features.Has(q.Features) && len(key) <= command.MaxKeySize &&
		q.Commands.IsSupported() && (mayWrite || !q.Commands.ContainsKind(command.Kind.IsWrite))
}

// resultLimit returns the maximum bytes of the results.
func (q *Request) resultLimit() int {
	if q.Limit > 0 {
		return min(q.Limit, command.MaxResultSize)
	}
	return command.MaxResultSize
}

// Fields lists the fields for the codec.
func (q *Request) Fields(c *codec.Coder) {
	c.Uint(1, &q.Session)
	c.Uint(2, &q.Seq)
	c.Uint(3, &q.Epoch)
	c.Uint(4, &q.Op)
	c.String(5, &q.Key)
	q.Commands.Fields(c, 6)
	c.Uint(8, &q.BootID)
	c.Uint(9, &q.Limit)
	if q.Op == OpScan || q.Op.IsVoteOp() {
		c.Point(10, &q.Point)
	} else if c.Decoding() {
		q.Point = store.PointOf(q.Key)
	}
	q.Vote.fields(c, 11)
	c.Optional(14, &q.Anchor, (*Anchor).Fields)
	c.Uint(15, &q.QueriedSeq)
	c.Bool(16, &q.Values)
	c.Uint(17, &q.Priority.Ticket)
	q.Priority.Holder.fields(c, 18)
	c.Uint(20, &q.Features)
	c.Uint(21, &q.SiblingCount)
	c.Require(max(q.Seq, q.Vote.Txn.Seq, q.Priority.Ticket) < codec.MaxCounter, "a sequence number or ticket of a Request is out of range")
	c.Require(q.Op != OpPrepare || q.Anchor != nil, "OpPrepare has no Anchor")
}

// Size estimates the encoded size.
func (q *Request) Size() int {
	return overheadBytes + len(q.Key) + q.Commands.EncodedSize() + q.Anchor.size()
}

// A Reply answers one attempt.
type Reply struct {
	Session, Seq uint64
	Status       Status
	Waited       bool // the request has waited for a transaction
	Results      command.Results

	Entries []store.Entry  // of a scan
	Through keyspace.Point // the last point that the scan covered

	Epoch        uint64            // with StatusRejected: the latest epoch that the peer knows
	Awaited      []keyspace.PeerID // with StatusRejected: the peers that block the request
	LowWatermark uint64            // with StatusInDoubt or StatusOutdated: sequence numbers must exceed this
	// MinCopies, with StatusRejected, is the required number of data replicas if the view has fewer.
	MinCopies   int
	CommitCount int // of OpCommitOwned: the intents that this attempt has committed
	// MemoryLimit, with StatusNoSpace, says that the ring is in memory, so no disk is at fault.
	MemoryLimit   bool
	RequiredLimit int    // with StatusTooLarge
	Ticket        uint64 // after contention: the Priority.Ticket for a later request
}

// Fields lists the fields for the codec.
func (r *Reply) Fields(c *codec.Coder) {
	c.Uint(1, &r.Session)
	c.Uint(2, &r.Seq)
	c.Uint(3, &r.Status)
	r.Results.Fields(c, 4)
	c.Uint(6, &r.Ticket)
	c.Bool(7, &r.Waited)
	c.Uint(8, &r.RequiredLimit)
	c.List(9, &r.Entries, entryFields)
	if c.Decoding() || r.Through != (keyspace.Point{}) {
		c.Point(10, &r.Through)
	}
	c.Uint(11, &r.Epoch)
	c.List(12, &r.Awaited, func(peer *keyspace.PeerID, c *codec.Coder) { c.Peer(1, peer) })
	c.Uint(13, &r.LowWatermark)
	c.Uint(14, &r.MinCopies)
	c.Uint(15, &r.CommitCount)
	c.Bool(16, &r.MemoryLimit)
	c.Require(max(r.LowWatermark, r.Ticket) < codec.MaxCounter, "Reply.LowWatermark or Reply.Ticket is out of range")
	if c.Decoding() && statusTable[r.Status] == classUnknown {
		r.Status = StatusInDoubt
	}
}

// Size estimates the encoded size.
func (r *Reply) Size() int {
	size := overheadBytes + r.Results.EncodedSize()
	for i := range r.Entries {
		size += entrySize(&r.Entries[i])
	}
	return size
}

// execute runs the commands of q on state, and fills in the reply.
func (r *Reply) execute(q *Request, state *command.State) {
	switch q.Commands.Execute(state, &r.Results, q.resultLimit()) {
	case command.OutcomeOK:
	case command.OutcomeFailed:
		r.Status = StatusFailed
	case command.OutcomeTooLarge:
		*r = Reply{Status: StatusTooLarge, RequiredLimit: r.Results.Size()}
	}
}

// Release reports that Session has the replies to all attempts with Seq < Below, other than those in
// Except, so their dedup records can be dropped.
type Release struct {
	Session, Below uint64
	Except         []uint64 // sorted
}

// Size estimates the encoded size.
func (r *Release) Size() int { return overheadBytes + 12*len(r.Except) }

// Fields lists the fields for the codec.
func (r *Release) Fields(c *codec.Coder) {
	c.Uint(1, &r.Session)
	c.Uint(2, &r.Below)
	c.Uints(3, &r.Except)
}
