package convergence

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/keyspace"
)

// A Link is a working path to another ring member.
type Link struct {
	Peer keyspace.PeerID
	Via  keyspace.PeerID // the relay, or empty for a direct link
}

// Fields lists the fields for the codec.
func (l *Link) Fields(c *codec.Coder) {
	c.String(1, &l.Peer)
	c.String(2, &l.Via)
}

// A Relay is a peer whose failure would disconnect each pair in Between.
type Relay struct {
	Peer    keyspace.PeerID
	Between [][2]keyspace.PeerID
}

func newPair(a, b keyspace.PeerID) [2]keyspace.PeerID {
	return [2]keyspace.PeerID{min(a, b), max(a, b)}
}

// FindSoleRelays returns, sorted, the relays in use that no other peer is known to be able to replace.
func FindSoleRelays(reports []*Report) (relays []Relay) {
	running := map[keyspace.PeerID]bool{}
	for _, r := range reports {
		running[r.Replica.Peer] = true
	}
	// A link counts as relayed if either end says so.
	via := map[[2]keyspace.PeerID]keyspace.PeerID{}
	for _, r := range reports {
		for _, link := range r.Links {
			if pair := newPair(r.Replica.Peer, link.Peer); running[link.Peer] {
				via[pair] = max(via[pair], link.Via)
			}
		}
	}
	isDirect := func(a, b keyspace.PeerID) bool {
		relay, known := via[newPair(a, b)]
		return known && relay == ""
	}
	pairsByRelay := map[keyspace.PeerID][][2]keyspace.PeerID{}
	for pair, relay := range via {
		canReplace := func(r *Report) bool {
			other := r.Replica.Peer
			return other != relay && isDirect(pair[0], other) && isDirect(pair[1], other)
		}
		if running[relay] && !slices.ContainsFunc(reports, canReplace) {
			pairsByRelay[relay] = append(pairsByRelay[relay], pair)
		}
	}
	for _, relay := range slices.Sorted(maps.Keys(pairsByRelay)) {
		pairs := pairsByRelay[relay]
		slices.SortFunc(pairs, func(a, b [2]keyspace.PeerID) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
		relays = append(relays, Relay{relay, pairs})
	}
	return relays
}
