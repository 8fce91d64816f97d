package chord

import "github.com/rondo/rondo/keyspace"

// A Message is one of the four messages below. The Env chooses their encoding.
type Message interface {
	handle(r *Ring, from keyspace.PeerID)
}

func (m *Stabilize) handle(r *Ring, from keyspace.PeerID) { r.onStabilize(from, m) }
func (m *Neighbors) handle(r *Ring, from keyspace.PeerID) { r.onNeighbors(from, m) }
func (m *FindSuccessorRequest) handle(r *Ring, from keyspace.PeerID) {
	r.env.Send(from, r.buildResponse(m))
}
func (m *FindSuccessorResponse) handle(r *Ring, from keyspace.PeerID) { r.onResponse(from, m) }

// Stabilize requests the predecessor and successor list of some of the receiver's
// positions, and notifies it of their possible predecessors. One message batches all
// adjacent position pairs of two peers.
type Stabilize struct{ Links []Link }

// A Link pairs a position (From) with its presumed successor (To).
type Link struct{ From, To keyspace.Point }

// Neighbors is the response to Stabilize. It is also pushed after a change.
type Neighbors struct{ Reports []Report }

// A Report describes the position at Link.To.
type Report struct {
	Link
	Gone        bool // the peer has no such position
	Predecessor keyspace.Position
	Successors  []keyspace.Position
}

// FindSuccessorRequest is the request for one hop of a lookup.
type FindSuccessorRequest struct {
	Lookup uint64
	Point  keyspace.Point
}

// FindSuccessorResponse is the response to one hop: the responder's routing state around the point.
type FindSuccessorResponse struct {
	Lookup uint64
	// Following is the peer's first position at or after the point, and then its
	// successors. Predecessor is that position's.
	Following   []keyspace.Position
	Predecessor keyspace.Position
	// Preceding is the peer's last position before the point. NextHops are positions
	// that it knows to be closer to the point, on either side.
	Preceding keyspace.Point
	NextHops  []keyspace.Position
	// Complete is true if NextHops omits no position up to the owner and some beyond.
	Complete bool
}
