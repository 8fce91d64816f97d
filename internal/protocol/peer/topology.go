package peer

import (
	"slices"

	"github.com/rondo/rondo/keyspace"
)

// KnownPeers returns the peers in this one's views and successor lists. It may repeat them.
func (p *Peer) KnownPeers() []keyspace.PeerID {
	return slices.Concat(p.Report().ReferencedPeers(), p.Table.Roster())
}

// RecentPeers returns the reconnect targets and the recently contacted peers that have a store. It may
// repeat them.
func (p *Peer) RecentPeers() []keyspace.PeerID {
	withStore := slices.DeleteFunc(p.Health.Peers(), func(peer keyspace.PeerID) bool { return p.Health.StoreID(peer) == 0 })
	return append(withStore, p.Health.ReconnectTargets()...)
}
