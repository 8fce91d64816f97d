package bootstrap

import (
	"fmt"

	"github.com/rondo/rondo/keyspace"
)

// RingInfo identifies a ring, and has the settings that its founder fixed. Its ID is random, and is unrelated
// to a peer's ring ID, which is a position.
type RingInfo struct {
	ID     uint64 `json:"id"` // zero for no ring
	Copies int    `json:"copies"`
	Memory bool   `json:"memory"`
}

// Name returns the ID as users see it.
func (r RingInfo) Name() string { return fmt.Sprintf("%016x", r.ID) }

// A Hello asks a peer for its ring. With a Ring, it also invites a peer that has none.
type Hello struct {
	Ring RingInfo `json:"ring"`
	// LostMember says that Ring has lost a member at the address that was dialed.
	LostMember bool `json:"lost_member,omitempty"`
	// RequestsVote says that the sender is about to found a ring.
	RequestsVote bool `json:"requests_vote,omitempty"`
	// Address is the address that was dialed. The Dialer sets it.
	Address string `json:"address,omitempty"`
	// Locate, if not empty, asks for the addresses of that peer.
	Locate keyspace.PeerID `json:"locate,omitempty"`
}

// A Reply answers a Hello.
type Reply struct {
	// Ring has no ID if the peer has no ring. Its Copies is then the number that the peer asks for, or zero.
	Ring RingInfo `json:"ring"`
	// Starting says that the peer has a ring, which it cannot serve or has not saved yet.
	Starting bool `json:"starting,omitempty"`
	// Candidate says that it may found a ring, or does not know yet.
	Candidate bool `json:"candidate,omitempty"`
	Voted     bool `json:"voted,omitempty"`
	// Indirect says that a peer without a ring neither listens on nor announces Hello.Address. That may be a
	// load balancer's, with a ring or another founder behind it.
	Indirect bool `json:"indirect,omitempty"`
	// Incarnation distinguishes two processes with one peer ID.
	Incarnation uint64   `json:"incarnation"`
	Located     []string `json:"located,omitempty"`
}

// A Response is the result of sending a Hello to one address.
type Response struct {
	Reply
	Address string
	Peer    keyspace.PeerID
	// Self says that the address leads to the dialing peer. The Reply then has only Indirect.
	Self bool
	Err  error
	// Permanent says that another attempt would end in Err too, as with a wrong ring key.
	Permanent bool
}

// HasRing reports whether a member of some ring answered.
func (r *Response) HasRing() bool { return r.Ring.ID != 0 }

// An Endpoint is one address of a seed.
type Endpoint struct {
	Address string
	IPv6    bool
}

// A Dialer reaches peers by address. It calls done in a later step of the loop, or never.
type Dialer interface {
	Resolve(seed string, done func([]Endpoint, error))
	SendHello(address string, hello Hello, done func(Response))
	// Addresses returns where a peer was last known to listen.
	Addresses(keyspace.PeerID) []string
}
