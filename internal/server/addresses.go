package server

import (
	"slices"
	"strings"

	"github.com/rondo/rondo/keyspace"
)

// PeerAddrs returns the last known full multiaddrs of a peer.
func (s *Server) PeerAddrs(id keyspace.PeerID) []string { return s.network.AddrBook().Addrs(id) }

// HaveSameAddresses reports whether two peers last announced the same addresses.
func (s *Server) HaveSameAddresses(a, b keyspace.PeerID) bool {
	first, second := s.network.listAddresses(a), s.network.listAddresses(b)
	slices.Sort(first)
	slices.Sort(second)
	return len(first) > 0 && slices.Equal(first, second)
}

// FormatAddresses formats the last known addresses of a peer, for an operator.
func (s *Server) FormatAddresses(id keyspace.PeerID) string { return s.network.formatAddresses(id) }

// DescribePeers formats full peer IDs with their addresses, for an operator.
func (s *Server) DescribePeers(ids ...keyspace.PeerID) string { return s.network.describePeers(ids) }

// DescribePeers is like Server.DescribePeers.
func (c *Client) DescribePeers(ids ...keyspace.PeerID) string { return c.network.describePeers(ids) }

// listAddresses returns the addresses of id without the /p2p suffix.
func (n *network) listAddresses(id keyspace.PeerID) []string {
	addresses := n.AddrBook().Addrs(id)
	for i, address := range addresses {
		addresses[i] = strings.TrimSuffix(address, "/p2p/"+id.String())
	}
	return addresses
}

// formatAddresses omits a peer's loopback addresses if it has others, as those identify no machine.
func (n *network) formatAddresses(id keyspace.PeerID) string {
	addresses := n.listAddresses(id)
	if external := slices.DeleteFunc(slices.Clone(addresses), isLoopbackAddress); len(external) > 0 {
		addresses = external
	}
	return strings.Join(addresses, ", ")
}

func (n *network) describePeers(ids []keyspace.PeerID) string {
	descriptions := make([]string, len(ids))
	for i, id := range ids {
		descriptions[i] = id.String()
		if addresses := n.formatAddresses(id); addresses != "" {
			descriptions[i] += " (" + addresses + ")"
		}
	}
	if last := len(ids) - 1; last > 0 {
		return strings.Join(descriptions[:last], ", ") + " and " + descriptions[last]
	}
	return strings.Join(descriptions, "")
}

func isLoopbackAddress(address string) bool {
	return strings.HasPrefix(address, "/ip4/127.") || strings.HasPrefix(address, "/ip6/::1/")
}
