package transport

import (
	"context"
	"errors"
	"fmt"
	"slices"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/rondo/rondo/keyspace"
)

// maxMismatchRedials bounds the dials with which an external host finds a discovered peer again behind
// a load balancer. Each succeeds with a probability of one over the number of backends.
const maxMismatchRedials = 64

// Connect dials address, checks the protocol version and the ring key, and exchanges contacts. It
// returns the remote peer's ID. Errors are single-line. Without a ring key, a non-loopback address
// fails with ErrWrongRingKey and is not dialed.
func (t *Transport) Connect(ctx context.Context, address Address) (keyspace.PeerID, error) {
	ctx, cancel := t.withCloseCancel(ctx)
	defer cancel()
	id, err := t.connect(ctx, address)
	if !t.ownsHost && errors.Is(err, errClosedInHandshake) {
		err = fmt.Errorf("%w; between two external libp2p hosts, clock skew of over an hour also causes this", err)
	}
	if err != nil {
		return "", fmt.Errorf("cannot connect to %s: %w", address.endpoint, err)
	}
	return id, nil
}

func (t *Transport) connect(ctx context.Context, address Address) (_ keyspace.PeerID, err error) {
	redialsLeft := 0
	switch {
	case t.ctx.Err() != nil:
		return "", errClosed
	case address.endpoint == nil:
		return "", errNoAddress
	case address.peer == "":
		var release func()
		address.peer, release, err = t.discoverPeerID(ctx, address.endpoint)
		if err != nil {
			return "", err
		}
		defer release()
		redialsLeft = maxMismatchRedials
	}
	id := keyspace.PeerID(address.peer)
	if id == t.ID() {
		return "", ErrSelf
	}
	// openStream skips the dial if id is connected, and a rejected endpoint must not enter the
	// AddrBook.
	if _, err := t.filterEndpoints(ctx, []ma.Multiaddr{address.endpoint}); err != nil {
		return "", err
	}
	r, err := t.acquire(id)
	if err != nil {
		return "", err
	}
	defer t.release(r)
	s, err := t.openStream(ctx, r, purposeContacts, address.endpoint)
	for ; redialsLeft > 0 && errors.Is(err, ErrOtherPeer); redialsLeft-- {
		s, err = t.openStream(ctx, r, purposeContacts, address.endpoint)
	}
	if err != nil {
		return "", err
	}
	defer s.release()
	s.closeWriteAndDrain()
	t.book.setConfigured(id, address.endpoint)
	return id, nil
}

// IsOwnAddress reports whether this peer listens on or announces address, which has an IP address.
// A load balancer or a tunnel may lead to the peer from other addresses.
func (t *Transport) IsOwnAddress(ctx context.Context, address Address) bool {
	endpoint := address.endpoint
	listening, _ := t.host.Network().InterfaceListenAddresses() // after an error, only the announced ones count
	// A wildcard listener also has all of 127.0.0.0/8, where Debian puts the machine's own name.
	coversEndpoint := func(listener ma.Multiaddr) bool {
		return manet.IsIPUnspecified(listener) && manet.IsIPLoopback(endpoint) && listener[1:].Equal(endpoint[1:])
	}
	if ma.Contains(listening, endpoint) || slices.ContainsFunc(t.host.Network().ListenAddresses(), coversEndpoint) {
		return true
	}
	return slices.ContainsFunc(t.book.endpoints(t.ID()), func(announced ma.Multiaddr) bool {
		resolved, err := t.resolveEndpoint(ctx, announced)
		return err == nil && ma.Contains(resolved, endpoint)
	})
}
