//go:build unix

package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
)

func (r *ring) expectAddr(p *cluster.Peer, endpoint string) {
	r.t.Helper()
	if !strings.HasPrefix(p.Addr, endpoint+"/p2p/") {
		r.t.Errorf("%s printed %s, expected %s", p.Name, p.Addr, endpoint)
	}
}

func TestRingOnIPv6(t *testing.T) {
	r := newNetworkRing(t)
	peers, keys := r.addPeers(3), makeContents(50, "value")
	for _, p := range peers {
		p.Listen = netip.AddrPortFrom(p.Host.IPv6, 7400).String()
	}
	peers[1].Bootstrap = cluster.ListAddresses(peers[0])
	peers[2].Bootstrap = []string{fmt.Sprintf("/ip6/%v/tcp/7400", peers[0].Host.IPv6)}
	r.startPeers(peers...)
	r.putKeys(peers[1], keys)
	r.verifyRing(keys)
	r.expectAddr(peers[2], fmt.Sprintf("/ip6/%v/tcp/7400", peers[2].Host.IPv6))
}

// Each peer also announces 127.0.0.1:7400, where the others find themselves.
func TestOneConfigurationForEveryMachine(t *testing.T) {
	r := newNetworkRing(t)
	peers, keys := r.addWithFullList(3), makeContents(50, "value")
	for _, p := range peers {
		p.Listen = "0.0.0.0:7400"
	}
	r.startPeers(peers...)
	for i, p := range peers {
		p.Listen = p.Bootstrap[i] // for clients to dial
		r.expectAddr(p, fmt.Sprintf("/ip4/%v/tcp/7400", p.Host.IPv4))
	}
	r.putKeys(peers[1], keys)
	r.verifyRing(keys)
	r.expectOneFounding()
}

func TestPeersReconnectAfterDNSRecordsChange(t *testing.T) {
	r := newNetworkRing(t)
	peers, keys := r.addPeers(2), makeContents(50, "value")
	assignHost := func(p *cluster.Peer, host *cluster.Host) {
		name := p.Name + ".rondo.test"
		r.requireNoError(cluster.SetHostName(name, host.IPv4))
		p.Host, p.Listen = host, netip.AddrPortFrom(host.IPv4, 7400).String()
		p.Flags = []string{"--announce", "/dns4/" + name + "/tcp/7400"}
	}
	for _, p := range peers {
		assignHost(p, p.Host)
		p.Bootstrap = []string{"peer0.rondo.test:7400", "/dns4/peer1.rondo.test/tcp/7400"}
	}
	r.startPeers(peers...)
	r.expectAddr(peers[1], "/dns4/peer1.rondo.test/tcp/7400")
	r.putKeys(peers[0], keys)
	r.verifyRing(keys)

	// Both move, so only the stored DNS names can reconnect them.
	r.killPeers(peers...)
	for _, p := range peers {
		host, err := r.Network.AddHost()
		r.requireNoError(err)
		assignHost(p, host)
		p.Bootstrap = nil
	}
	r.startPeers(peers...)
	r.verifyRing(keys)
}

// The peer listens only on its host's loopback, which others cannot reach.
func TestOthersDialTheAnnouncedAddress(t *testing.T) {
	r := newNetworkRing(t)
	peers, keys := r.growRing(2), makeContents(50, "value")
	proxiedPeer := r.addPeers(1)[0]
	proxiedPeer.Host, proxiedPeer.Listen, proxiedPeer.Bootstrap = r.Network.LocalHost, testutil.FreeAddress(), cluster.ListAddresses(peers...)
	proxy, err := cluster.NewProxy(netip.AddrPortFrom(r.Network.LocalHost.IPv4, 0).String(), proxiedPeer.Listen, 0)
	r.requireNoError(err)
	defer proxy.Close()
	proxiedPeer.Flags = []string{"--announce", proxy.Address()}
	r.startPeers(proxiedPeer)
	r.expectAddr(proxiedPeer, fmt.Sprintf("/ip4/%v/tcp/%d", r.Network.LocalHost.IPv4, netip.MustParseAddrPort(proxy.Address()).Port()))
	r.putKeys(proxiedPeer, keys)

	// At a new port, a peer is unreachable for the others, and must itself dial the proxied one.
	r.stopPeers(peers[0])
	r.stopPeers(peers[1])
	peers[1].Listen, peers[1].Bootstrap = netip.AddrPortFrom(peers[1].Host.IPv4, 7401).String(), nil
	r.startPeers(peers[1])
	r.verifyRing(keys)
}
