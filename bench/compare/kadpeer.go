//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p"
	dht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	tls "github.com/libp2p/go-libp2p/p2p/security/tls"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
)

const (
	// kadPeerMode, as the first argument, makes this program a kad-dht peer.
	kadPeerMode = "kad-peer"
	// A value goes to as many peers as a bucket holds.
	kadCopies = 3
	// kadDiscoveryTime is time for connected peers to enter each other's routing tables.
	kadDiscoveryTime = 2 * time.Second
)

func runKadPeer(ctx context.Context, others []string) error {
	p, err := newKadPeer(ctx, others)
	if err != nil {
		return err
	}
	fmt.Println(formatKadAddress(p))
	<-ctx.Done()
	return nil
}

func newKadPeer(ctx context.Context, others []string) (*dht.IpfsDHT, error) {
	host, err := libp2p.New(libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"),
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()), libp2p.Security(tls.ID, tls.New),
		libp2p.ResourceManager(&network.NullResourceManager{}), libp2p.DisableRelay(), libp2p.DisableMetrics())
	if err != nil {
		return nil, err
	}
	// Its own prefix, and no bootstrap peers, keep it apart from any public DHT.
	p, err := dht.New(host, dht.Mode(dht.ModeServer), dht.ProtocolPrefix("/bench"), dht.BootstrapPeers(),
		dht.BucketSize(kadCopies), dht.Concurrency(kadCopies), dht.Validator(acceptAllValidator{}), dht.DisableProviders())
	if err != nil {
		return nil, errors.Join(err, host.Close())
	}
	for _, address := range others {
		info, err := peer.AddrInfoFromString(address)
		if err == nil {
			err = host.Connect(ctx, *info)
		}
		if err != nil {
			return nil, errors.Join(err, p.Close(), host.Close())
		}
	}
	return p, nil
}

func formatKadAddress(p *dht.IpfsDHT) string {
	return fmt.Sprintf("%s/p2p/%s", p.Host().Addrs()[0], p.Host().ID())
}

// acceptAllValidator lets every put win, and costs nothing.
type acceptAllValidator struct{}

func (acceptAllValidator) Validate(string, []byte) error        { return nil }
func (acceptAllValidator) Select(string, [][]byte) (int, error) { return 0, nil }
