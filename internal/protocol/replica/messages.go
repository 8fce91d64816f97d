package replica

import (
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// Append carries the next records of a replication stream. Record indexes start at 1.
type Append struct {
	StreamID    uint64
	First       uint64
	CommitIndex uint64 // each record up to this index is committed, or its RecordEndSession was acknowledged
	Acked       uint64 // highest Ack.Through that the owner has received
	Probe       bool   // requests an Ack even if Records is empty
	Records     []*Record
}

// Fields lists the fields for the codec.
func (m *Append) Fields(c *codec.Coder) {
	c.Uint(1, &m.StreamID)
	c.Uint(2, &m.First)
	c.Uint(3, &m.CommitIndex)
	c.Uint(4, &m.Acked)
	c.Bool(5, &m.Probe)
	recordsFields(c, 6, &m.Records)
}

// Size estimates the encoded size.
func (m *Append) Size() int {
	size := overheadBytes
	for _, r := range m.Records {
		size += r.size()
	}
	return size
}

// Ack reports that a stream's records up to Through are durable, except those of the owner sessions in
// Rejected.
type Ack struct {
	StreamID  uint64
	InboundID uint64 // changes if the replica has lost its inbound stream state
	Through   uint64
	Missing   uint64 // if nonzero, the index to retransmit from
	Rejected  []uint64
}

// Fields lists the fields for the codec.
func (m *Ack) Fields(c *codec.Coder) {
	c.Uint(1, &m.StreamID)
	c.Uint(2, &m.InboundID)
	c.Uint(3, &m.Through)
	c.Uint(4, &m.Missing)
	c.Uints(5, &m.Rejected)
}

// ScanResponse is the reply to a RecordBeginSession or RecordCompare. Record is that record's index.
// It is unrelated to OpScan.
type ScanResponse struct {
	StreamID, Record uint64
	Dirty            []string
	More             bool  // Dirty is truncated
	Differing        []int // indexes of buckets
	HeldBytes        int64 // in the compared arc, if the learner is full
}

// Fields lists the fields for the codec.
func (m *ScanResponse) Fields(c *codec.Coder) {
	c.Uint(1, &m.StreamID)
	c.Uint(2, &m.Record)
	c.Strings(3, &m.Dirty)
	c.Bool(4, &m.More)
	c.Uints(5, &m.Differing)
	c.Uint(6, &m.HeldBytes)
}

// Size estimates the encoded size.
func (m *ScanResponse) Size() int {
	size := overheadBytes + 4*len(m.Differing)
	for _, key := range m.Dirty {
		size += 8 + len(key)
	}
	return size
}

// LeaseRequest asks a data replica for a lease on Arc, which it grants if it is still in Epoch.
type LeaseRequest struct {
	Round uint64
	Arc   keyspace.Arc
	Epoch uint64
}

// Fields lists the fields for the codec.
func (m *LeaseRequest) Fields(c *codec.Coder) {
	c.Uint(1, &m.Round)
	c.Arc(2, &m.Arc)
	c.Uint(3, &m.Epoch)
}

// LeaseResponse is the reply to a LeaseRequest.
type LeaseResponse struct {
	Round   uint64
	Point   keyspace.Point // the end of the arc
	Granted bool
}

// Fields lists the fields for the codec.
func (m *LeaseResponse) Fields(c *codec.Coder) {
	c.Uint(1, &m.Round)
	c.Point(2, &m.Point)
	c.Bool(3, &m.Granted)
}

// LeaseRevocation sends a newer view to a former holder, which makes it drop its lease. The holder
// echoes the message with Done set.
type LeaseRevocation struct {
	ArcView view.ArcView
	Done    bool
}

// Fields lists the fields for the codec.
func (m *LeaseRevocation) Fields(c *codec.Coder) {
	view.RequiredArcView(c, 1, &m.ArcView)
	c.Bool(2, &m.Done)
}
