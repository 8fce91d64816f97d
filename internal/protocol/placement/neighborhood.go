package placement

import "github.com/rondo/rondo/keyspace"

// A Peer is one peer's load report.
type Peer struct {
	ID keyspace.PeerID
	// Weight is above zero.
	Weight float64
	// Load is the fraction of the ring that the peer holds. See [Config.Load].
	Load float64
}

// loadPerWeight is equal for all peers of a perfectly even ring.
func (p Peer) loadPerWeight() float64 { return p.Load / p.Weight }

// A CandidateNeighbors lists the positions around one of a peer's candidates.
type CandidateNeighbors struct {
	// Candidate is the index for [keyspace.PeerID.Candidate].
	Candidate int
	// Before and After are the positions on each side, nearest first, until they
	// include Copies distinct other peers or the ring has no more. Further positions,
	// and the peer's own, are ignored.
	Before, After []keyspace.Position
}

// A Neighborhood is the input to one peer's placement decision.
type Neighborhood struct {
	Self   keyspace.PeerID
	Weight float64
	// Held has the neighbors of the peer's positions, and Free those of its other
	// candidates. Free may omit a candidate, for example if its lookup failed.
	Held, Free []CandidateNeighbors
	// Peers are the distinct other peers in Held and Free. A candidate is unusable
	// if it would move load to or from a peer that is missing here.
	Peers []Peer
}
