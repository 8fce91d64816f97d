package missing

import (
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/keyspace"
)

// A Peer is a ring member that does not respond.
type Peer struct {
	ID keyspace.PeerID
	// LastSeen is when it last responded to any observer, or zero. Since is when the first observer
	// suspected it after that. Both are Unix times in milliseconds.
	LastSeen, Since int64
	Cause           string // see health.PeerStatus
}

// Fields lists the fields for the codec.
func (p *Peer) Fields(c *codec.Coder) {
	c.Peer(1, &p.ID)
	c.Uint(2, &p.LastSeen)
	c.Uint(3, &p.Since)
	c.String(4, &p.Cause)
	c.Require(p.ID != "", "missing peer has no ID")
}

// ListIDs returns the ID of each of peers.
func ListIDs(peers []Peer) (ids []keyspace.PeerID) {
	for _, p := range peers {
		ids = append(ids, p.ID)
	}
	return ids
}

// Merge combines two observations of one peer. The earlier Since applies, unless the peer was seen after it.
func (p Peer) Merge(other Peer) Peer {
	lastSeen := max(p.LastSeen, other.LastSeen)
	if p.Since < lastSeen || other.Since >= lastSeen && other.Since < p.Since {
		p = other
	}
	p.LastSeen = lastSeen
	return p
}

// An Update is piggybacked on pings while the sender has missing peers.
type Update struct {
	Peers []Peer
	// Removed answers an Update that listed peers which have left or were forgotten.
	Removed []keyspace.PeerID
}

// Fields lists the fields for the codec.
func (m *Update) Fields(c *codec.Coder) {
	c.List(1, &m.Peers, (*Peer).Fields)
	c.Strings(2, &m.Removed)
}
