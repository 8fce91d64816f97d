package balancer

import (
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

// PredecessorLists carries the predecessor lists of some of the receiver's positions.
type PredecessorLists struct{ Neighbors []PointNeighbors }

// Fields lists the fields for the codec.
func (m *PredecessorLists) Fields(c *codec.Coder) { c.List(1, &m.Neighbors, (*PointNeighbors).fields) }

// A PointNeighbors lists the nearest position of each of the first few peers on either
// side of Point.
type PointNeighbors struct {
	Point         keyspace.Point
	Before, After []keyspace.Position
}

func (s *PointNeighbors) fields(c *codec.Coder) {
	c.Point(1, &s.Point)
	c.List(2, &s.Before, codec.Position)
	c.List(3, &s.After, codec.Position)
}

// A Load is a peer's report of its weight and load.
type Load struct {
	placement.Peer
	// CoveringForPeer is true while a down neighbor is in its GracePeriod. The sender then holds part of
	// that peer's load, so receivers suspend balancing.
	CoveringForPeer bool
	ReplyRequested  bool // the receiver should reply with its own Load
}

// Fields lists the fields for the codec.
func (m *Load) Fields(c *codec.Coder) {
	c.String(1, &m.ID)
	c.Float(2, &m.Weight)
	c.Float(3, &m.Load)
	c.Bool(4, &m.CoveringForPeer)
	c.Bool(5, &m.ReplyRequested)
	c.Require(m.Weight > 0, "Load.Weight must be positive")
}

// NeighborhoodRequest requests the neighbors of Points, which the receiver owns.
type NeighborhoodRequest struct {
	ProbeID uint64
	Points  []keyspace.Point
}

// Fields lists the fields for the codec.
func (m *NeighborhoodRequest) Fields(c *codec.Coder) {
	c.Uint(1, &m.ProbeID)
	c.List(2, &m.Points, func(p *keyspace.Point, c *codec.Coder) { c.Point(1, p) })
}

// NeighborhoodResponse answers NeighborhoodRequest. Loads covers the peers in Neighbors.
type NeighborhoodResponse struct {
	ProbeID   uint64
	Neighbors []PointNeighbors
	Loads     []Load
}

// Fields lists the fields for the codec.
func (m *NeighborhoodResponse) Fields(c *codec.Coder) {
	c.Uint(1, &m.ProbeID)
	c.List(2, &m.Neighbors, (*PointNeighbors).fields)
	c.List(3, &m.Loads, (*Load).Fields)
}
