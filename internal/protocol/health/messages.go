package health

import (
	"time"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/feature"
	"github.com/rondo/rondo/keyspace"
)

// A State is the health of a peer.
type State uint8

// A peer reports StateUp to StateSlow about itself. Its observers assign the other two.
const (
	StateUnknown  State = iota // it has not answered yet
	StateUp                    // it may be given copies
	StateStopping              // it is draining from its views, and may return
	StateLeaving               // it is handing over all its copies
	StateFull                  // it has no space for new values
	StateSlow                  // its disk takes seconds
	StateSuspected
)

func (s State) String() string {
	return [...]string{"unknown", "up", "stopping", "leaving", "disk full", "disk slow", "suspected"}[s]
}

// Describe is String, but names the limit that a full peer of a ring in memory has reached.
func (s State) Describe(inMemory bool) string {
	if s == StateFull && inMemory {
		return "memory full"
	}
	return s.String()
}

// IsDeparting reports whether the peer is stopping or leaving gracefully.
func (s State) IsDeparting() bool { return s == StateStopping || s == StateLeaving }

// IsDiskFault reports whether the peer runs, but its store is full or slow.
func (s State) IsDiskFault() bool { return s == StateFull || s == StateSlow }

// The causes of a suspicion, besides the text of a dial error.
const (
	CauseStopped    = "stopped"
	CauseNoResponse = "no response"
	CauseClosed     = "connection closed"
)

// ReportedState codes a self-reported state. One that only a later version knows is decoded as StateSlow:
// the peer is alive, and is given no new copies.
func ReportedState(c *codec.Coder, field int, state *State) {
	c.Uint(field, state)
	if c.Decoding() && *state > StateSlow {
		*state = StateSlow
	}
}

// A Report is a peer's self-reported state.
type Report struct {
	Store    uint64 // zero for a client
	BootID   uint64 // drawn at each start
	Sequence uint64 // rises with each change of State
	State    State
	Features feature.Set
}

// A Ping asks for a pong, or is one.
type Ping struct {
	Pong   bool
	Report Report
	// The requester's boot ID and clock, which the pong echoes.
	RequesterBootID uint64
	Sent            time.Duration
	SchedulingDelay time.Duration // of the sender; the receiver extends its timeouts accordingly
}

// Fields lists the fields for the codec.
func (p *Ping) Fields(c *codec.Coder) {
	c.Bool(1, &p.Pong)
	c.Uint(2, &p.Report.Store)
	c.Uint(3, &p.Report.BootID)
	c.Uint(4, &p.Report.Sequence)
	ReportedState(c, 5, &p.Report.State)
	c.Uint(6, &p.RequesterBootID)
	c.Uint(7, &p.Sent)
	c.Uint(8, &p.SchedulingDelay)
	c.Uint(9, &p.Report.Features)
	c.Require(p.Report.State != StateUnknown, "Ping.Report.State is missing")
}

// Nack says that a relayed ping could not be delivered.
type Nack struct{ Peer keyspace.PeerID }

// Fields lists the fields for the codec.
func (m *Nack) Fields(c *codec.Coder) { c.String(1, &m.Peer) }

// A Relay is a message that is forwarded by a third peer.
type Relay struct {
	From    keyspace.PeerID
	Store   uint64 // of From
	To      keyspace.PeerID
	Message any
}
