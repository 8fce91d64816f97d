package router

import (
	"time"

	"github.com/rondo/rondo/keyspace"
)

// Attempts sent to one peer within burstDuration often share a frame, and the per-frame cost
// dominates. A read therefore prefers a peer with an open burst, unless it has maxBurstLead more
// attempts in flight than another holder.
const (
	burstDuration = 500 * time.Microsecond
	maxBurstLead  = 8
)

// peerLoads has an entry for each peer with attempts in flight.
type peerLoads map[keyspace.PeerID]peerLoad

type peerLoad struct {
	attempts    int
	burstEndsAt time.Duration
}

func (ls peerLoads) add(peer keyspace.PeerID, now time.Duration) {
	l := ls[peer]
	l.attempts++
	if now >= l.burstEndsAt {
		l.burstEndsAt = now + burstDuration
	}
	ls[peer] = l
}

func (ls peerLoads) remove(peer keyspace.PeerID) {
	l := ls[peer]
	l.attempts--
	if l.attempts == 0 {
		delete(ls, peer)
	} else {
		ls[peer] = l
	}
}

// cost is lowest for the peer that should get the next read.
func (ls peerLoads) cost(peer keyspace.PeerID, now time.Duration) int {
	l := ls[peer]
	if now < l.burstEndsAt {
		return l.attempts - maxBurstLead
	}
	return l.attempts
}
