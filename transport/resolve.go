package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

var errUnresolved = errors.New("the host name does not resolve")

// Resolve returns an IP address unchanged. For a DNS name it returns one Address
// for each IP address, sorted and distinct, with the same port and peer ID. Its
// errors are one line.
//
// It uses libp2p's default resolver, as dialing does. libp2p does not expose a
// custom resolver of Config.Host.
func (t *Transport) Resolve(ctx context.Context, address Address) ([]Address, error) {
	if address.endpoint == nil {
		return nil, errNoAddress
	}
	ctx, cancel := t.withCloseCancel(ctx)
	defer cancel()
	endpoints, err := t.resolveEndpoint(ctx, address.endpoint)
	if err != nil {
		return nil, fmt.Errorf("cannot resolve %s: %w", address.endpoint, err)
	}
	addresses := make([]Address, len(endpoints))
	for i, endpoint := range endpoints {
		addresses[i] = Address{endpoint: endpoint, peer: address.peer}
	}
	return addresses, nil
}

// resolveEndpoint returns at least one IP endpoint, or an error.
func (t *Transport) resolveEndpoint(ctx context.Context, endpoint ma.Multiaddr) ([]ma.Multiaddr, error) {
	if manet.IsThinWaist(endpoint) {
		return []ma.Multiaddr{endpoint}, nil
	}
	endpoints, err := t.resolver.Resolve(ctx, endpoint)
	if err != nil {
		return nil, fmt.Errorf("%w (%w); check the name and its DNS records", errUnresolved, cmp.Or(context.Cause(ctx), err))
	}
	if len(endpoints) == 0 {
		return nil, fmt.Errorf("%w (no record matches /%s); check the name and its DNS records", errUnresolved, endpoint[0].Protocol().Name)
	}
	slices.SortFunc(endpoints, ma.Multiaddr.Compare)
	return slices.CompactFunc(endpoints, ma.Multiaddr.Equal), nil
}
