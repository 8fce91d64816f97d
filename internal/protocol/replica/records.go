package replica

import (
	"math"
	"slices"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/feature"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// overheadBytes is a conservative estimate of the size of an entry or message, excluding keys and
// values.
const overheadBytes = 64

func entrySize(e *store.Entry) int { return overheadBytes + len(e.Key) + len(e.Value) }

func entryFields(e *store.Entry, c *codec.Coder) {
	c.String(1, &e.Key)
	c.Bytes(2, &e.Value)
	c.Uint(3, &e.Version.Epoch)
	c.Uint(4, &e.Version.Counter)
	c.Uint(5, &e.Expires)
	if c.Decoding() {
		e.Point = store.PointOf(e.Key)
	}
}

// A Change is the state of a key, which is its entry or its absence, or else a patch of its entry.
type Change struct {
	store.Entry
	Absent bool
	// IsPatch says that Value replaces the bytes at Offset; see store.Batch.Patch.
	IsPatch bool
	Offset  int
}

// minPatchSavings is the size of the unchanged part of a value from which a patch is cheaper than the value.
const minPatchSavings = 1 << 10

// newChange returns the state of a key after its commands.
func newChange(point keyspace.Point, key string, state *command.State) Change {
	return Change{Point: point, Key: key, Value: state.Value, Version: state.Version, Expires: state.Expires, Absent: !state.Exists}
}

// shrinkToPatch makes ch, which is the result of newChange for state, a patch if that is much smaller.
func (ch *Change) shrinkToPatch(state *command.State) {
	if offset, data, ok := state.Patch(); ok && len(ch.Value)-len(data) >= minPatchSavings {
		ch.Value, ch.IsPatch, ch.Offset = data, true, offset
	}
}

// toCommandState returns a state of a key as commands see it. absentVersion is its version if it is absent.
func (ch *Change) toCommandState(absentVersion store.Version, now int64) command.State {
	if ch.Absent {
		return command.State{Version: absentVersion, Now: now}
	}
	return command.State{Exists: true, Value: ch.Value, Version: ch.Version, Expires: ch.Expires, Now: now}
}

// Fields lists the fields for the codec.
func (ch *Change) Fields(c *codec.Coder) {
	entryFields(&ch.Entry, c)
	c.Bool(6, &ch.Absent)
	c.Bool(7, &ch.IsPatch)
	c.Uint(8, &ch.Offset)
	c.Require(ch.Offset >= 0 && ch.Offset <= command.MaxValueSize, "Change.Offset is out of range")
}

// A DedupRecord stores the results of an attempt that took effect.
type DedupRecord struct {
	Session, Seq uint64
	Point        keyspace.Point
	Results      command.Results
}

// Fields lists the fields for the codec. Pages of data directory format 2 used the numbers 3 to 5.
func (r *DedupRecord) Fields(c *codec.Coder) {
	c.Uint(1, &r.Session)
	c.Uint(2, &r.Seq)
	c.Point(6, &r.Point)
	r.Results.Fields(c, 7)
}

func (r *DedupRecord) size() int { return overheadBytes + r.Results.EncodedSize() }

// A RecordKind says what a record does.
type RecordKind uint8

// The kinds of record. Their numbers are fixed on the wire.
const (
	RecordWrite         RecordKind = iota // store Change, set its dirty flag, and add a dedup record
	RecordBarrier                         // no-op whose acknowledgment proves that the owner session is still active
	RecordBeginSession                    // begin the owner session and report the dirty keys
	RecordRepair                          // like RecordWrite for each of Changes; DedupRecords and Intents replace theirs
	RecordCompare                         // DedupRecords replaces those in Arc; report which Buckets differ, if any are given
	RecordSnapshotChunk                   // replace the contents of Arc with Changes, without dirty flags
	RecordEndSession                      // end the owner session; its dirty flags remain until a repair
	RecordSnapshotEnd                     // the learner's copy of Arc is complete
	RecordPrepare                         // store Intent, set its key's dirty flag, and add a dedup record
	RecordResolve                         // give the intent of Vote the state Resolution, and set its key's dirty flag
	RecordPrefix                          // DedupRecords and Intents belong to the session's next RecordRepair or RecordCompare
	RecordDropIntents                     // delete the intents of Arc that this session has not stored
)

type recordProperties struct {
	isKnown      bool
	needsPayload bool
	feature      feature.Set // an owner sends it only to replicas that have this
}

var recordTable = [math.MaxUint8 + 1]recordProperties{
	RecordWrite:         {isKnown: true},
	RecordBarrier:       {isKnown: true},
	RecordBeginSession:  {isKnown: true, needsPayload: true},
	RecordRepair:        {isKnown: true, needsPayload: true},
	RecordCompare:       {isKnown: true, needsPayload: true},
	RecordSnapshotChunk: {isKnown: true, needsPayload: true},
	RecordEndSession:    {isKnown: true},
	RecordSnapshotEnd:   {isKnown: true, needsPayload: true, feature: feature.SnapshotEnd},
	RecordPrepare:       {isKnown: true},
	RecordResolve:       {isKnown: true},
	RecordDropIntents:   {isKnown: true, needsPayload: true},
	RecordPrefix:        {isKnown: true, needsPayload: true},
}

func (k RecordKind) isSupported(features feature.Set) bool {
	return recordTable[k].isKnown && features.Has(recordTable[k].feature)
}

// A Record is one entry of a replication stream.
type Record struct {
	Kind         RecordKind
	Resolution   IntentState
	SiblingCount int // see Request.SiblingCount
	OwnerSession uint64

	Change Change
	Intent *Intent
	Vote   VoteID
	// The dedup record, unless Session is zero.
	Session, Seq uint64
	Results      command.Results

	*RangePayload
}

// RangePayload holds the fields that a RecordWrite does not need.
type RangePayload struct {
	Arc          keyspace.Arc
	View         *view.View
	Changes      []Change
	DedupRecords []DedupRecord
	Intents      []Intent
	Buckets      []Bucket
}

// A Bucket summarizes a few adjacent keys. It starts where the previous bucket ends.
type Bucket struct {
	Through     keyspace.Point
	Fingerprint uint64
}

// recordsFields decodes all the records into one allocation.
func recordsFields(c *codec.Coder, field int, records *[]*Record) {
	if !c.Decoding() {
		c.List(field, records, func(r **Record, c *codec.Coder) { (*r).fields(c) })
		return
	}
	var decoded []Record
	c.List(field, &decoded, (*Record).fields)
	*records = slices.Grow(*records, len(decoded))
	for i := range decoded {
		*records = append(*records, &decoded[i])
	}
}

func (r *Record) fields(c *codec.Coder) {
	c.Uint(1, &r.Kind)
	c.Uint(2, &r.OwnerSession)
	if r.Kind == RecordWrite {
		c.Require(c.Group(3, func() { r.Change.Fields(c) }), "RecordWrite has no Change")
	}
	c.Uint(4, &r.Session)
	c.Uint(5, &r.Seq)
	if r.Session != 0 {
		r.Results.Fields(c, 6)
	}
	c.Optional(8, &r.RangePayload, (*RangePayload).fields)
	c.Optional(9, &r.Intent, (*Intent).Fields)
	r.Vote.fields(c, 10)
	c.Uint(13, &r.Resolution)
	c.Uint(14, &r.SiblingCount)
	c.Require(r.Resolution <= IntentAborted, "Record.Resolution is unknown")
	c.Require(r.Kind != RecordPrepare || r.Intent != nil, "RecordPrepare has no Intent")
	c.Require(r.RangePayload != nil || !recordTable[r.Kind].needsPayload, "Record.Kind requires a RangePayload")
	c.Require(r.Kind != RecordBeginSession || r.RangePayload != nil && r.View != nil, "RecordBeginSession has no View")
}

func (b *RangePayload) fields(c *codec.Coder) {
	c.Arc(1, &b.Arc)
	c.Optional(2, &b.View, (*view.View).Fields)
	c.List(3, &b.Changes, (*Change).Fields)
	c.List(4, &b.DedupRecords, (*DedupRecord).Fields)
	c.List(5, &b.Buckets, func(b *Bucket, c *codec.Coder) {
		c.Point(1, &b.Through)
		c.Uint(2, &b.Fingerprint)
	})
	c.List(6, &b.Intents, (*Intent).Fields)
}

func (r *Record) size() int {
	size := entrySize(&r.Change.Entry)
	if r.Session != 0 {
		size += r.Results.EncodedSize()
	}
	if r.Intent != nil {
		size += r.Intent.size()
	}
	if r.RangePayload == nil {
		return size
	}
	size += overheadBytes * len(r.Buckets)
	for i := range r.Changes {
		size += entrySize(&r.Changes[i].Entry)
	}
	for i := range r.DedupRecords {
		size += r.DedupRecords[i].size()
	}
	for i := range r.Intents {
		size += r.Intents[i].size()
	}
	return size
}

// isLazy reports whether no client waits for the record. See lazyFlushDelay.
func (r *Record) isLazy() bool {
	return r.Kind == RecordResolve && r.Resolution != IntentPinned && r.Session == 0
}
