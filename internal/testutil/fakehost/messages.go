package fakehost

import (
	"slices"

	"github.com/rondo/rondo/keyspace"
)

// An Envelope is a message with its sender and receiver.
type Envelope struct {
	From, To keyspace.PeerID
	Message  any
}

// Messages lists messages in the order in which they were sent.
type Messages []Envelope

// Take removes and returns the messages of type M that are addressed to the peer to.
func (list *Messages) Take[M any](to keyspace.PeerID) (taken []M) {
	matches := Match[M]("", to)
	*list = slices.DeleteFunc(*list, func(e Envelope) bool {
		if matches(e) {
			taken = append(taken, e.Message.(M))
		}
		return matches(e)
	})
	return taken
}

// Match returns a filter for the messages of type M between two peers. An empty ID matches every peer.
func Match[M any](from, to keyspace.PeerID) func(Envelope) bool {
	return func(e Envelope) bool {
		_, hasType := e.Message.(M)
		return hasType && (from == "" || e.From == from) && (to == "" || e.To == to)
	}
}
