package transport

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/rondo/rondo/internal/testutil"
)

func newTestSecurity(t *testing.T) *tlsSecurity {
	t.Helper()
	return testutil.Must(newTLSSecurity(testutil.Must(parseIdentity(nil))(t)))(t)
}

// runHandshakes returns the errors of both ends. The client accepts only expected.
func runHandshakes(ctx context.Context, client, server sec.SecureTransport, expected peer.ID) error {
	clientEnd, serverEnd := net.Pipe()
	defer func() { _ = serverEnd.Close() }()
	accepted := make(chan error)
	go func() {
		_, err := server.SecureInbound(ctx, serverEnd, "")
		accepted <- err
	}()
	_, err := client.SecureOutbound(ctx, clientEnd, expected)
	_ = clientEnd.Close()
	return errors.Join(err, <-accepted)
}

func TestCertificatesAreValidByAnyClock(t *testing.T) {
	a, b := newTestSecurity(t), newTestSecurity(t)
	synctest.Test(t, func(t *testing.T) { // its clock starts in the year 2000
		testutil.RequireNoError(t, runHandshakes(t.Context(), a, b, b.self))
		time.Sleep(200 * 365 * 24 * time.Hour)
		testutil.RequireNoError(t, runHandshakes(t.Context(), a, b, b.self))
	})
}

func TestHandshakeNeedsTheCertificatesKey(t *testing.T) {
	client, server, other := newTestSecurity(t), newTestSecurity(t), newTestSecurity(t)
	if _, ok := errors.AsType[sec.ErrPeerIDMismatch](runHandshakes(t.Context(), client, server, other.self)); !ok {
		t.Error("the client accepted an unexpected peer")
	}

	// The server presents another peer's certificate, with its own private key.
	serverConfig, _ := server.identity.ConfigForPeer("")
	otherConfig, _ := other.identity.ConfigForPeer("")
	serverConfig.Certificates[0].Certificate[0] = otherConfig.Certificates[0].Certificate[0]
	var claimed peer.ID
	ctx := context.WithValue(t.Context(), identifyHookKey{}, identifyHook(func(id peer.ID) error {
		claimed = id
		return nil
	}))
	if err := runHandshakes(ctx, client, server, ""); err == nil || claimed != other.self {
		t.Errorf("the server claimed to be %v, and the handshake ended with %v", claimed, err)
	}
}

// startSkewedHost returns a host with libp2p's own TLS, whose certificate was made by a clock that is ahead by skew.
func startSkewedHost(t *testing.T, skew time.Duration) host.Host {
	t.Helper()
	key, muxers := testutil.Must(parseIdentity(nil))(t), []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: yamux.DefaultTransport}}
	var security sec.SecureTransport
	skewedNow := time.Now().Add(skew)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(skewedNow))
		security = testutil.Must(libp2ptls.New(libp2ptls.ID, key, muxers))(t)
	})
	id, peers := testutil.Must(peer.IDFromPrivateKey(key))(t), testutil.Must(pstoremem.NewPeerstore())(t)
	testutil.RequireNoError(t, peers.AddPrivKey(id, key))
	network := testutil.Must(swarm.NewSwarm(id, peers, eventbus.NewBus()))(t)
	upgrade := testutil.Must(upgrader.New([]sec.SecureTransport{security}, muxers, nil, nil, nil))(t)
	testutil.RequireNoError(t, network.AddTransport(testutil.Must(tcp.NewTCPTransport(upgrade, nil, nil))(t)))
	testutil.RequireNoError(t, network.Listen(ma.StringCast("/ip4/127.0.0.1/tcp/0")))
	h := testutil.Must(basichost.NewHost(network, nil))(t)
	h.Start()
	t.Cleanup(func() { testutil.RequireNoError(t, h.Close()) })
	return h
}

func TestExternalHostWithSkewedClockConnects(t *testing.T) {
	for _, externalDials := range []bool{false, true} {
		a, b := newPeer(t, newListenConfig()).serve(), newPeer(t, Config{Host: startSkewedHost(t, 3*time.Hour)}).serve()
		if externalDials {
			a, b = b, a
		}
		testutil.AssertEqual(t, "the peer", testutil.Must(a.connectTo(t, b.endpoint()))(t), b.ID())
		a.deliver(t, b, PriorityData, "hello")
	}
}

func TestErrorNamesTheClockSkewBetweenExternalHosts(t *testing.T) {
	correct, skewed := newPeer(t, Config{Host: startSkewedHost(t, 0)}).serve(), newPeer(t, Config{Host: startSkewedHost(t, 3*time.Hour)}).serve()
	_, err := correct.connectTo(t, skewed.endpoint())
	expectError(t, err, nil, "clock skew")
	_, err = skewed.connectTo(t, correct.endpoint())
	expectError(t, err, nil, "clock skew")
}

type panickingConn struct{ net.Conn }

func (panickingConn) Read([]byte) (int, error) { panic("injected fault") }
func (panickingConn) Close() error             { return nil }

func TestPanicInHandshakeFailsOnlyThatConnection(t *testing.T) {
	_, err := newTestSecurity(t).SecureInbound(t.Context(), panickingConn{}, "")
	if err == nil || !strings.Contains(err.Error(), "injected fault") {
		t.Errorf("SecureInbound = %v, expected the panic as an error", err)
	}
}
