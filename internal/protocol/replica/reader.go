package replica

import (
	"math"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// A Reader serves gets at any holder.
//
// A leased read is optimistic, so that the store can be read outside the loop: Begin, LeasedRead.Load,
// and then Validate. Begin and Validate do not modify the Reader, so they may run concurrently with each other.
type Reader struct {
	*env
	leases   *Leases
	follower *Follower
	owner    *Owner
}

// A LeasedRead is one get under a read lease.
type LeasedRead struct {
	// NeedsRenewal says that the caller of Begin should have the loop call Leases.Renew.
	NeedsRenewal bool
	// Command, unless nil, is run by Load. Any holder must serve it, and it must have no condition.
	Command *command.Command
	Limit   int // see Request.Limit
	// Result is that of Command, unless RequiredLimit is nonzero. See Reply.RequiredLimit.
	Result        command.Result
	RequiredLimit int

	state              Change
	reader             *Reader // nil unless Begin succeeded
	epoch, repairCount uint64
	changeCount        uint32
}

// Begin starts read, and reports whether key is clean and unlocked locally, and under a lease.
func (r *Reader) Begin(read *LeasedRead, p keyspace.Point, key string, now eventloop.Time) bool {
	epoch, needsRenewal := r.leases.check(p, now)
	read.NeedsRenewal = needsRenewal
	return r.beginInEpoch(read, p, key, epoch)
}

func (r *Reader) beginInEpoch(read *LeasedRead, p keyspace.Point, key string, epoch uint64) bool {
	if epoch == 0 || r.needsOwner(key) {
		return false
	}
	read.state.Point, read.state.Key = p, key
	read.reader, read.epoch, read.repairCount = r, epoch, r.follower.repairCount
	read.changeCount = *r.follower.changeCount(p)
	return true
}

// needsOwner reports whether the stored state of key may be uncommitted, or older than a committed transaction.
func (r *Reader) needsOwner(key string) bool {
	return r.dirty.has(key) || r.intents.hasPendingWrite(key)
}

// Load reads the key from source, and runs Command. It then frees the value, so that pending reads hold no
// more memory than their limits allow. It does nothing unless Begin succeeded. After an error, Validate is false.
func (read *LeasedRead) Load(source store.Reader) error {
	if read.reader == nil {
		return nil
	}
	size, err := read.loadState(source)
	if err != nil {
		read.reader = nil
	}
	if err != nil || read.Command == nil {
		return err
	}
	state := read.state.toCommandState(store.Version{}, 0)
	read.Command.Execute(&state, &read.Result)
	resultSize := len(read.Result.Value)
	switch read.Command.Kind { // for these, loadState may have omitted the value
	case command.KindStat:
		read.Result.Number = int64(size)
	case command.KindGet:
		resultSize = size
	}
	if read.Limit > 0 && resultSize > read.Limit {
		read.RequiredLimit, read.Result.Value = resultSize, nil
	}
	read.state.Value = nil
	return nil
}

// A KindStat command reads a value up to maxStatReadSize, so that the store can cache its entry.
const maxStatReadSize = 4 << 10

// loadState returns the size of the value. It does not read a large one that Command would not return.
func (read *LeasedRead) loadState(source store.Reader) (size int, err error) {
	getter, ok := source.(store.LimitedGetter)
	maxSize, state := math.MaxInt, &read.state
	switch {
	case !ok || read.Command == nil:
		err = state.load(source)
		return len(state.Value), err
	case read.Command.Kind == command.KindStat && !read.Command.ReturnsOldValue:
		maxSize = maxStatReadSize
	case read.Command.Kind == command.KindGet && read.Limit > 0:
		maxSize = read.Limit
	}
	entry, size, found, err := getter.GetUpTo(state.Point, state.Key, maxSize)
	state.Value, state.Version, state.Expires, state.Absent = entry.Value, entry.Version, entry.Expires, !found
	return size, err
}

// Validate reports whether the client may have read.Result.
//
// The key was clean before the read. If it is still clean, the value read is committed, unless a
// repair has reverted it. An expired value is left to the owner, which deletes it according to its own
// clock.
func (r *Reader) Validate(read *LeasedRead, now eventloop.Time) bool {
	if read.state.Absent {
		read.Result.Version = r.follower.absentVersion(read.state.Point)
	}
	return read.reader == r && !r.dirty.has(read.state.Key) && r.follower.repairCount == read.repairCount &&
		!read.state.ExpiredAt(now.UnixMilli()) && view.EpochOf(r.table.Local().At(read.state.Point)) == read.epoch
}

// IsUnchanged reports whether the validated read has been current from its Begin until now, which must be
// read from the clock after that Begin. Reads that all began before any is checked are then one snapshot.
func (r *Reader) IsUnchanged(read *LeasedRead, now eventloop.Time) bool {
	epoch, _ := r.leases.check(read.state.Point, now)
	return read.reader == r && epoch == read.epoch && *r.follower.changeCount(read.state.Point) == read.changeCount
}

func (r *Reader) serveGet(c call) {
	v := r.table.Local().At(c.Point)
	if !v.IsHolder(r.self) {
		r.rejectCall(c)
		return
	}
	var read LeasedRead
	switch leased := r.Begin(&read, c.Point, c.Key, r.loop.Now()); {
	case leased:
		r.finishRead(c, read)
	case r.needsOwner(c.Key):
		r.redirectToOwner(c)
	default:
		r.leases.confirmEpoch(c.Point, func(confirmed bool) { r.resumeGet(c, v.Epoch, confirmed) })
	}
	if read.NeedsRenewal {
		r.leases.Renew(c.Point)
	}
}

// resumeGet continues c after a lease round for epoch.
func (r *Reader) resumeGet(c call, epoch uint64, confirmed bool) {
	if !confirmed {
		r.rejectCall(c)
		return
	}
	var read LeasedRead
	clean := r.beginInEpoch(&read, c.Point, c.Key, epoch)
	if clean {
		r.finishRead(c, read)
	} else {
		r.redirectToOwner(c)
	}
}

func (r *Reader) finishRead(c call, read LeasedRead) {
	state, known := r.peekKey(c.Point, c.Key)
	if known {
		read.state = state
		r.replyIfValid(c, &read)
		return
	}
	pending := read // only this copy escapes to the heap
	if c.Commands.Len() == 1 && c.Commands.First.Conditions == 0 && !c.Commands.First.Required {
		pending.Command, pending.Limit = &c.Commands.First, c.Limit
	}
	r.loop.Disk.Read(pending.Load, func() { r.replyIfValid(c, &pending) })
}

func (r *Reader) replyIfValid(c call, read *LeasedRead) {
	switch {
	case !r.Validate(read, r.loop.Now()):
		r.redirectToOwner(c)
	case read.Command == nil:
		r.replyWithState(c, read.state.toCommandState(read.Result.Version, 0))
	default:
		r.sendReply(c, read.Reply())
	}
}

// Reply returns the reply to a validated read that has a Command.
func (read *LeasedRead) Reply() *Reply {
	if read.RequiredLimit > 0 {
		return &Reply{Status: StatusTooLarge, RequiredLimit: read.RequiredLimit}
	}
	reply := new(Reply)
	reply.Results.First = read.Result
	return reply
}

func (r *Reader) replyWithState(c call, state command.State) {
	reply := new(Reply)
	reply.execute(c.Request, &state)
	r.sendReply(c, reply)
}

func (r *Reader) redirectToOwner(c call) {
	if r.table.Local().At(c.Point).Owner() == r.self {
		r.owner.dispatchCall(c)
	} else {
		r.sendReply(c, &Reply{Status: StatusRedirectToOwner})
	}
}

func (r *Reader) serveStaleGet(c call) {
	state, known := r.peekKey(c.Point, c.Key)
	reply := func() {
		if state.Absent && !r.table.Local().At(c.Point).IsHolder(r.self) {
			r.rejectCall(c) // only a complete copy can say "not found"
			return
		}
		state.Absent = state.Absent || state.ExpiredAt(r.loop.Now().UnixMilli())
		r.replyWithState(c, state.toCommandState(store.Version{}, 0))
	}
	if known {
		reply()
		return
	}
	r.loop.Disk.Read(func(reader store.Reader) (err error) {
		state, err = loadKeyState(reader, c.Point, c.Key)
		return err
	}, reply)
}
