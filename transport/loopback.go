package transport

import (
	"context"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// Without a ring key the handshake accepts any peer, so streams are restricted to loopback
// connections. Checking the listeners is not enough: an external host also has the connections
// that the application dials, and can gain listeners after New.

// errNotLoopback matches ErrWrongRingKey, which callers do not retry.
var errNotLoopback = fmt.Errorf("%w: none was given, so only direct loopback connections are allowed", ErrWrongRingKey)

func newNotLoopbackError(detail string) error {
	return fmt.Errorf("%w, and %s; pass --ring-key-file", errNotLoopback, detail)
}

// isDirectLoopback excludes relayed addresses, whose IP is the relay's, not the peer's.
func isDirectLoopback(addr ma.Multiaddr) bool {
	return manet.IsIPLoopback(addr) && !slices.ContainsFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT })
}

// allowsConn reports whether streams may run over conn, in either direction.
func (t *Transport) allowsConn(conn network.Conn) bool {
	if t.ringKey != nil {
		return true
	}
	// An outbound QUIC connection can report its socket's wildcard as the local address.
	return isDirectLoopback(conn.RemoteMultiaddr()) &&
		(conn.Stat().Direction == network.DirOutbound || isDirectLoopback(conn.LocalMultiaddr()))
}

// checkConn is allowsConn with an error that names the connection.
func (t *Transport) checkConn(conn network.Conn) error {
	if t.allowsConn(conn) {
		return nil
	}
	return newNotLoopbackError(fmt.Sprintf("the libp2p host's connection is from %s to %s", conn.LocalMultiaddr(), conn.RemoteMultiaddr()))
}

// listAllowedConns returns the open connections to id that allowsConn accepts, oldest first.
func (t *Transport) listAllowedConns(id peer.ID) []network.Conn {
	return slices.DeleteFunc(t.host.Network().ConnsToPeer(id), func(conn network.Conn) bool {
		return conn.IsClosed() || !t.allowsConn(conn)
	})
}

// newAllowedStream opens a stream on an existing connection that allowsConn accepts.
func (t *Transport) newAllowedStream(ctx context.Context, id peer.ID) (network.Stream, error) {
	if t.ringKey != nil {
		// Host.NewStream may wait for identify, and may not negotiate until the first write.
		return t.host.Network().NewStream(network.WithNoDial(ctx, "the caller dials"), id)
	}
	// Network.NewStream would choose among all connections to id.
	for _, conn := range slices.Backward(t.listAllowedConns(id)) {
		if s, err := conn.NewStream(ctx); err == nil || !conn.IsClosed() {
			return s, err
		}
	}
	return nil, network.ErrNoConn
}

// filterEndpoints returns the endpoints that may be dialed, or an error if that
// excludes all. Without a ring key it replaces names with their loopback
// addresses, as a second lookup by libp2p could return others.
func (t *Transport) filterEndpoints(ctx context.Context, endpoints []ma.Multiaddr) ([]ma.Multiaddr, error) {
	if t.ringKey != nil {
		return endpoints, nil
	}
	var allowed []ma.Multiaddr
	var lastErr error
	for _, endpoint := range endpoints {
		resolved, err := t.resolveEndpoint(ctx, endpoint)
		if err != nil {
			lastErr = err
		}
		for _, addr := range resolved {
			if isDirectLoopback(addr) {
				allowed = append(allowed, addr)
			} else {
				lastErr = newNotLoopbackError(addr[0].Value() + " is not a loopback address")
			}
		}
	}
	if len(allowed) == 0 {
		return nil, lastErr
	}
	return allowed, nil
}
