package peer

import (
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

// A Driver performs the effects of a Core. Its methods must not block, or call Core.Step. It passes each
// done function back to a later step, as a Completion.
type Driver interface {
	// Transmit sends message over the direct link, and may lose it.
	Transmit(to keyspace.PeerID, message any)
	// Redial drops a link that is unresponsive.
	Redial(keyspace.PeerID)
	eventloop.AsyncStorage
	bootstrap.Dialer
	// Notify reports one of the notifications below, or one that a component has published.
	Notify(eventloop.Notification)
}

// Started says that the core has a new Peer. It precedes that peer's first message.
type Started struct {
	Founded bool
	// Reset says that the peer replaces one that has discarded its store ID: the store was rolled back, or
	// the peer was invited to another ring.
	Reset bool
	// Known lists the peers through which it joins.
	Known []keyspace.PeerID
}

// JoinFailed says that the core found no ring to join, for a reason that only the operator can correct.
type JoinFailed struct{ Err error }

// Halted says that the core has stopped by itself. Err is nil if it was draining. Its calls end at Shutdown.
type Halted struct{ Err error }
