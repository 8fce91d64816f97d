package view

import (
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/keyspace"
)

// Fields lists the fields for the codec.
func (b *Ballot) Fields(c *codec.Coder) {
	c.Uint(1, &b.Round)
	c.Uint(2, &b.Nonce)
	c.Require(b.Round <= codec.MaxCounter, "Paxos round is out of range")
}

// RequiredArcView encodes or decodes a mandatory ArcView field.
func RequiredArcView(c *codec.Coder, field int, p *ArcView) {
	c.Nested(field, p)
	c.Require(p.View != nil, "required arc view is missing")
}

// Prepare is the first phase of Paxos for the view after Base.
type Prepare struct {
	Base   ArcView
	Ballot Ballot
}

// Fields lists the fields for the codec.
func (m *Prepare) Fields(c *codec.Coder) {
	RequiredArcView(c, 1, &m.Base)
	c.Nested(2, &m.Ballot)
}

// Accept is the second phase. Next covers the arc of Base.
type Accept struct {
	Base   ArcView
	Ballot Ballot
	Next   []ArcView
}

// Fields lists the fields for the codec.
func (m *Accept) Fields(c *codec.Coder) {
	RequiredArcView(c, 1, &m.Base)
	c.Nested(2, &m.Ballot)
	c.List(3, &m.Next, (*ArcView).Fields)
}

// VoteResponse answers Prepare or Accept.
type VoteResponse struct {
	Point         keyspace.Point // the end of the arc
	Ballot        Ballot
	PromisedRound uint64 // in a rejection, the round of the higher ballot that was promised
	Accepted      bool   // it answers Accept
	PriorVotes    []Vote
}

// Fields lists the fields for the codec.
func (m *VoteResponse) Fields(c *codec.Coder) {
	c.Point(1, &m.Point)
	c.Nested(2, &m.Ballot)
	c.Uint(3, &m.PromisedRound)
	c.Bool(4, &m.Accepted)
	c.List(5, &m.PriorVotes, (*Vote).Fields)
	c.Require(m.PromisedRound < codec.MaxCounter/2, "Paxos round is out of range")
}

// A Vote is what a voter has promised and accepted for an arc.
type Vote struct {
	Arc keyspace.Arc
	vote
}

// Fields lists the fields for the codec.
func (v *Vote) Fields(c *codec.Coder) {
	c.Arc(1, &v.Arc)
	c.Nested(2, &v.promised)
	c.Nested(3, &v.accepted)
	c.Optional(4, &v.value, (*View).Fields)
}

// Update carries decided views.
type Update struct {
	ArcViews []ArcView
	Compare  bool   // requests an Update with any newer views
	Delivery uint64 // if not zero, requests an UpdateAck with this ID
}

// Fields lists the fields for the codec.
func (m *Update) Fields(c *codec.Coder) {
	c.List(1, &m.ArcViews, (*ArcView).Fields)
	c.Bool(2, &m.Compare)
	c.Uint(3, &m.Delivery)
}

// UpdateAck confirms that the views of an Update are durable.
type UpdateAck struct{ Delivery uint64 }

// Fields lists the fields for the codec.
func (m *UpdateAck) Fields(c *codec.Coder) { c.Uint(1, &m.Delivery) }

// A Digest is a checksum of the views that include both sender and receiver.
type Digest struct{ Sum uint64 }

// Fields lists the fields for the codec.
func (m *Digest) Fields(c *codec.Coder) { c.Uint(1, &m.Sum) }

// A Broadcast gossips recent views. It updates existing cache entries, and adds none.
type Broadcast struct{ ArcViews []ArcView }

// Fields lists the fields for the codec.
func (m *Broadcast) Fields(c *codec.Coder) { c.List(1, &m.ArcViews, (*ArcView).Fields) }
