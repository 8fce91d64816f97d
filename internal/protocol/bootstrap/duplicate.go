package bootstrap

import (
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

// duplicateTimeout bounds the startup delay caused by an address that drops packets.
const duplicateTimeout = 2 * time.Second

// A DuplicateError says that another process runs with this peer's identity.
type DuplicateError struct {
	Peer    keyspace.PeerID
	Address string
}

func (e *DuplicateError) Error() string {
	return fmt.Sprintf("peer %v is already running at %s, so this data directory is a copy of that peer's; to add a peer, give --data a new directory", e.Peer, e.Address)
}

// A DuplicateQuery describes the peer whose duplicate to look for.
type DuplicateQuery struct {
	Peer        keyspace.PeerID
	Incarnation uint64 // of this process
	// Addresses are where the peer last listened. Neighbors may know later ones.
	Addresses []string
	Neighbors []string
}

type duplicateSearch struct {
	DuplicateQuery
	dialer           Dialer
	probed           []string
	pendingProbes    int
	pendingNeighbors int
	done             func(error) // nil once it has ended
}

// FindDuplicate calls done with a DuplicateError, or with nil if no other process answers as query.Peer.
// The dialer must use another identity, or the neighbors would take it for the peer.
func FindDuplicate(l *eventloop.Loop, dialer Dialer, query DuplicateQuery, done func(error)) {
	s := &duplicateSearch{DuplicateQuery: query, dialer: dialer, pendingNeighbors: len(query.Neighbors), done: done}
	l.After(duplicateTimeout, func() { s.finish(nil) })
	s.probe(query.Addresses)
	for _, neighbor := range query.Neighbors {
		dialer.SendHello(neighbor, Hello{Locate: query.Peer}, func(response Response) {
			s.pendingNeighbors--
			if len(response.Located) > 0 {
				s.pendingNeighbors = 0 // so that a neighbor that is down delays nothing
			}
			s.probe(response.Located)
		})
	}
}

func (s *duplicateSearch) probe(addresses []string) {
	for _, address := range addresses {
		if s.done == nil || slices.Contains(s.probed, address) {
			continue
		}
		s.probed = append(s.probed, address)
		s.pendingProbes++
		s.dialer.SendHello(address, Hello{}, func(response Response) {
			s.pendingProbes--
			if response.Err == nil && response.Peer == s.Peer && response.Incarnation != s.Incarnation {
				s.finish(&DuplicateError{s.Peer, address})
			}
			s.finishIfComplete()
		})
	}
	s.finishIfComplete()
}

func (s *duplicateSearch) finishIfComplete() {
	if s.pendingProbes == 0 && s.pendingNeighbors <= 0 {
		s.finish(nil)
	}
}

func (s *duplicateSearch) finish(err error) {
	if done := s.done; done != nil {
		s.done = nil
		done(err)
	}
}
