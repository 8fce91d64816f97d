package replica

import (
	"cmp"
	"encoding/binary"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// MaxParticipants limits the keys of a transaction, so that its anchor's intent fits in one frame.
const MaxParticipants = 1 << 20

// A TxnID identifies one attempt to commit a transaction, or the holder of reservations.
type TxnID struct {
	Session, Seq uint64 // of the coordinator's router
}

// Compare orders IDs by Seq, which is about the time of their creation.
func (id TxnID) Compare(other TxnID) int {
	return cmp.Or(cmp.Compare(id.Seq, other.Seq), cmp.Compare(id.Session, other.Session))
}

// fields uses the numbers first and first+1.
func (id *TxnID) fields(c *codec.Coder, first int) {
	c.Uint(first, &id.Session)
	c.Uint(first+1, &id.Seq)
}

// A VoteID identifies one participant of a transaction. Index 0 is the anchor.
type VoteID struct {
	Txn   TxnID
	Index int
}

// fields uses the numbers first to first+2.
func (id *VoteID) fields(c *codec.Coder, first int) {
	id.Txn.fields(c, first)
	c.Uint(first+2, &id.Index)
}

// A Location is a participant's point, and the only epoch in which its prepare may run.
type Location struct {
	Point keyspace.Point
	Epoch uint64
}

const locationSize = len(keyspace.Point{}) + 8

// Locations is a packed list, so that a long one counts as one element for the codec.
type Locations []byte

// NewLocations returns an empty list with the given capacity.
func NewLocations(capacity int) Locations { return make(Locations, 0, capacity*locationSize) }

// First returns the list of only the first location.
func (l Locations) First() Locations { return l[:locationSize:locationSize] }

// Append returns the list with location added.
func (l Locations) Append(location Location) Locations {
	return binary.BigEndian.AppendUint64(append(l, location.Point[:]...), location.Epoch)
}

// Len returns the number of locations.
func (l Locations) Len() int { return len(l) / locationSize }

// At returns the location at index.
func (l Locations) At(index int) Location {
	packed := l[index*locationSize:]
	return Location{keyspace.Point(packed), binary.BigEndian.Uint64(packed[len(keyspace.Point{}):])}
}

// An Anchor says how to recover a transaction. Locations starts with the anchor's. Only the anchor's own
// intent lists the other participants too.
type Anchor struct{ Locations Locations }

// Fields lists the fields for the codec.
func (a *Anchor) Fields(c *codec.Coder) {
	c.Bytes(1, (*[]byte)(&a.Locations))
	c.Require(len(a.Locations) > 0 && len(a.Locations)%locationSize == 0, "Anchor.Locations is empty or truncated")
}

func (a *Anchor) size() int {
	if a == nil {
		return 0
	}
	return len(a.Locations)
}

// An IntentState is the stage of an Intent. Its number is fixed on the wire and on disk.
type IntentState uint8

// The states.
const (
	IntentPrepared  IntentState = iota
	IntentPinned                // recovery has counted the vote, so the coordinator cannot revoke it
	IntentCommitted             // the write is applied and the key unlocked; only the vote remains
	IntentAborted               // never stored
)

// An Intent is a participant's yes vote. Until it is committed, it locks its key.
type Intent struct {
	Vote   VoteID
	State  IntentState
	Point  keyspace.Point
	Key    string
	Anchor Anchor
	Write  *Change // nil if the transaction only reads the key
}

// Fields lists the fields for the codec.
func (i *Intent) Fields(c *codec.Coder) {
	i.Vote.fields(c, 1)
	c.Uint(4, &i.State)
	c.Nested(5, &i.Anchor)
	c.Optional(6, &i.Write, (*Change).Fields)
	switch {
	case i.Write == nil:
		c.String(7, &i.Key)
		if c.Decoding() {
			i.Point = store.PointOf(i.Key)
		}
	case c.Decoding():
		i.Point, i.Key = i.Write.Point, i.Write.Key
	}
	c.Require(i.State < IntentAborted && len(i.Anchor.Locations) > 0, "Intent has an invalid State, or no Anchor")
}

func (i *Intent) size() int {
	size := 2*overheadBytes + len(i.Key) + i.Anchor.size()
	if i.Write != nil {
		size += len(i.Write.Value)
	}
	return size
}

// A Priority orders the requests that wait for a key. Tickets are a logical clock, as in the bakery
// algorithm: an owner hands out one above any that it has seen, and a request keeps its own across retries.
type Priority struct {
	Ticket uint64
	Holder TxnID // zero for a request without reservations
}

// Compare returns a negative number if p goes before other.
func (p Priority) Compare(other Priority) int {
	return cmp.Or(cmp.Compare(p.Ticket, other.Ticket), p.Holder.Compare(other.Holder))
}

// A TxnList is the body of the messages about transactions.
type TxnList struct{ IDs []TxnID }

// Fields lists the fields for the codec.
func (l *TxnList) Fields(c *codec.Coder) {
	c.List(1, &l.IDs, func(id *TxnID, c *codec.Coder) { id.fields(c, 1) })
}

// Size estimates the encoded size.
func (l *TxnList) Size() int { return overheadBytes + 24*len(l.IDs) }

type (
	// A Heartbeat says that the coordinator of these transactions and reservations is running.
	Heartbeat struct{ TxnList }
	// ReleaseVotes says that no participant of these transactions has an uncommitted intent.
	ReleaseVotes struct{ TxnList }
	// ReleaseReservations ends the reservations of these holders.
	ReleaseReservations struct{ TxnList }
)
