package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
)

// tlsSecurity is libp2p's TLS handshake, with libp2p's certificates and verification.
// libp2ptls.Transport offers neither a validity period nor an identifyHook.
type tlsSecurity struct {
	identity *libp2ptls.Identity
	self     peer.ID
}

// An identifyHook receives the ID that the dialed peer claims, and may pause or fail the handshake.
// The rest of the handshake proves that ID.
type identifyHook func(peer.ID) error

// identifyHookKey is the context key of an identifyHook. A dial that has one accepts any peer.
type identifyHookKey struct{}

func newTLSSecurity(key crypto.PrivKey) (*tlsSecurity, error) {
	self, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return nil, err
	}
	// libp2p's default period runs from an hour ago for 100 years, so it only rejects skewed clocks.
	// Authentication rests on the identity key's signature.
	identity, err := libp2ptls.NewIdentity(key, libp2ptls.WithCertTemplate(&x509.Certificate{
		Subject:   pkix.Name{SerialNumber: "1"}, // RFC 5280 requires a nonempty issuer
		NotBefore: time.Date(1950, time.January, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:  time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	}))
	return &tlsSecurity{identity, self}, err
}

func (*tlsSecurity) ID() protocol.ID { return libp2ptls.ID }

func (s *tlsSecurity) SecureInbound(ctx context.Context, conn net.Conn, expected peer.ID) (sec.SecureConn, error) {
	return s.runHandshake(ctx, conn, expected, tls.Server, nil)
}

func (s *tlsSecurity) SecureOutbound(ctx context.Context, conn net.Conn, expected peer.ID) (sec.SecureConn, error) {
	hook, _ := ctx.Value(identifyHookKey{}).(identifyHook)
	if hook != nil {
		expected = ""
	}
	return s.runHandshake(ctx, conn, expected, tls.Client, hook)
}

// runHandshake accepts any peer if expected is empty. hook may be nil.
func (s *tlsSecurity) runHandshake(ctx context.Context, raw net.Conn, expected peer.ID, newConn func(net.Conn, *tls.Config) *tls.Conn, hook identifyHook) (_ sec.SecureConn, err error) {
	// The handshake parses unauthenticated input, and libp2p's listener does not recover from a panic.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in the TLS handshake: %v", cause)
		}
	}()
	config, _ := s.identity.ConfigForPeer(expected)
	config.NextProtos = append([]string{yamux.ID}, config.NextProtos...) // saves the muxer's negotiation
	conn := &tlsConn{local: s.self}
	config.VerifyPeerCertificate = func(chain [][]byte, _ [][]*x509.Certificate) (err error) {
		conn.remoteKey, err = verifyCertificateChain(chain)
		if err != nil {
			return err
		}
		conn.remote, err = peer.IDFromPublicKey(conn.remoteKey)
		switch {
		case err != nil:
			return err
		case expected != "" && conn.remote != expected:
			return sec.ErrPeerIDMismatch{Expected: expected, Actual: conn.remote}
		case hook != nil:
			return hook(conn.remote)
		}
		return nil
	}
	conn.Conn = newConn(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	return conn, nil
}

// verifyCertificateChain returns the identity key that signed the chain's key. It accepts a certificate
// that is not valid yet, as an external host's is if that machine's clock is over an hour ahead.
func verifyCertificateChain(encoded [][]byte) (crypto.PubKey, error) {
	var chain []*x509.Certificate
	for _, der := range encoded {
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		certificate.NotBefore = time.Time{}
		chain = append(chain, certificate)
	}
	return libp2ptls.PubKeyFromCertChain(chain)
}

// A tlsConn implements sec.SecureConn.
type tlsConn struct {
	*tls.Conn
	local, remote peer.ID
	remoteKey     crypto.PubKey
}

func (c *tlsConn) LocalPeer() peer.ID             { return c.local }
func (c *tlsConn) RemotePeer() peer.ID            { return c.remote }
func (c *tlsConn) RemotePublicKey() crypto.PubKey { return c.remoteKey }

func (c *tlsConn) ConnState() network.ConnectionState {
	if c.ConnectionState().NegotiatedProtocol != yamux.ID {
		return network.ConnectionState{}
	}
	return network.ConnectionState{StreamMultiplexer: yamux.ID, UsedEarlyMuxerNegotiation: true}
}
