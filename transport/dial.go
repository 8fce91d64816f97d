package transport

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/multiformats/go-multistream"
)

const (
	// dialTimeout allows for a TLS handshake with an overloaded peer, where redialing would only add
	// load. libp2p times out on lost SYNs after 5 s.
	dialTimeout = 15 * time.Second
	// retryInterval only keeps a failing link from busy-looping. Backoff belongs to the layer above,
	// which knows each peer's importance.
	retryInterval = 20 * time.Millisecond
)

// openStream returns a stream that has completed the handshake, and is reset when ctx ends. If it
// must dial, it dials configured or, if that is nil, the AddrBook's endpoints.
func (t *Transport) openStream(ctx context.Context, r *remotePeer, p purpose, configured ma.Multiaddr) (*stream, error) {
	if err := t.ensureConnected(ctx, r, configured); err != nil {
		return nil, simplifyDialError(ctx, err)
	}
	raw, err := t.newAllowedStream(ctx, peer.ID(r.id))
	if err != nil {
		return nil, simplifyDialError(ctx, err)
	}
	s := bindStream(ctx, raw)
	if err := t.handshakeOutbound(s, r, p); err != nil {
		s.release()
		return nil, simplifyDialError(ctx, err)
	}
	return s, nil
}

// handshakeOutbound is the initiator's side of the handshake.
func (t *Transport) handshakeOutbound(s *stream, r *remotePeer, p purpose) error {
	s.setTimeout(handshakeTimeout)
	if err := s.SetProtocol(protocolID); err != nil {
		return err
	}
	if err := multistream.SelectProtoOrFail(protocolID, s); err != nil {
		return err
	}
	if _, err := t.authenticate(s, p); err != nil {
		return err
	}
	return t.exchangeContacts(s, r)
}

func (t *Transport) ensureConnected(ctx context.Context, r *remotePeer, configured ma.Multiaddr) error {
	t.mu.Lock()
	dropped := r.dropped
	t.mu.Unlock()
	if dropped != nil {
		if err := waitForSignal(ctx, dropped); err != nil {
			return err
		}
	}
	if t.isConnected(r.id) {
		return nil
	}

	select {
	case r.dialing <- struct{}{}:
		defer func() { <-r.dialing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := t.waitForRetry(ctx, r); err != nil {
		return err
	}
	endpoints := []ma.Multiaddr{configured}
	if configured == nil {
		endpoints = t.book.endpoints(r.id)
	}
	// An inbound connection made during the dial also counts as success.
	err := t.dial(ctx, peer.ID(r.id), endpoints)
	if err == nil || t.isConnected(r.id) {
		return nil
	}
	t.mu.Lock()
	r.delayRetry()
	t.mu.Unlock()
	return err
}

func (t *Transport) dial(ctx context.Context, id peer.ID, endpoints []ma.Multiaddr) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	endpoints, err := t.filterEndpoints(ctx, endpoints)
	if err != nil {
		return err
	}

	// libp2p caches dialed and resolved addresses for minutes. Expire them, so that the next dial
	// starts from the AddrBook and DNS.
	peers := t.host.Peerstore()
	peers.AddAddrs(id, endpoints, peerstore.TempAddrTTL)
	defer peers.UpdateAddrs(id, peerstore.TempAddrTTL, 0)

	conn, err := t.host.Network().DialPeer(network.WithForceDirectDial(ctx, "skip the backoff"), id)
	if err != nil {
		return err
	}
	// An external host may return an existing connection, or dial an address that the application
	// added.
	return t.checkConn(conn)
}

// delayRetry sets retryAt. The caller must hold Transport.mu.
func (r *remotePeer) delayRetry() { r.retryAt = time.Now().Add(retryInterval) }

func (t *Transport) waitForRetry(ctx context.Context, r *remotePeer) error {
	t.mu.Lock()
	wait := time.Until(r.retryAt)
	t.mu.Unlock()
	if wait <= 0 {
		return nil
	}
	return waitForSignal(ctx, time.After(wait))
}
