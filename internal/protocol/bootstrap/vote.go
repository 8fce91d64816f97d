package bootstrap

import (
	"time"

	"github.com/rondo/rondo/keyspace"
)

// voteLifetime outlasts the round in which a vote is counted, also if clocks run at different rates.
const voteLifetime = HelloTimeout + time.Second

// A vote supports one founder at a time. Peer IDs alone choose among candidates with equal seed lists.
// The vote covers lists that only overlap, and a seed whose ID changes in the middle of a round.
type vote struct {
	grantee   keyspace.PeerID
	expiresAt time.Duration
	// challenger is the lowest candidate that was denied. It gets the next vote, so that two cannot block each other.
	challenger keyspace.PeerID
}

func (v *vote) isHeld(now time.Duration) bool { return now < v.expiresAt }

// request grants the vote to candidate for voteLifetime if possible, and reports whether it did.
func (v *vote) request(candidate keyspace.PeerID, now time.Duration) bool {
	if now >= v.expiresAt+voteLifetime {
		v.challenger = ""
	}
	if v.isHeld(now) && candidate != v.grantee {
		if candidate < v.grantee && (v.challenger == "" || candidate < v.challenger) {
			v.challenger = candidate
		}
		return false
	}
	if v.challenger != "" && v.challenger < candidate {
		return false
	}
	*v = vote{grantee: candidate, expiresAt: now + voteLifetime}
	return true
}
