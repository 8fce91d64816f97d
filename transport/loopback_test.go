package transport

import (
	"context"
	"path"
	"sync/atomic"
	"testing"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	libp2ptransport "github.com/libp2p/go-libp2p/core/transport"
	relayclient "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/testutil"
)

const (
	// externalIP never reaches a socket: redirectingTCP replaces it with 127.0.0.1.
	externalIP     = "192.0.2.1"
	missingKeyText = "pass --ring-key-file"
)

// A redirectingTCP dials 127.0.0.1 instead of any non-loopback address, and
// reports the requested address as the connection's remote address.
type redirectingTCP struct {
	libp2ptransport.Transport
	externalDialCount atomic.Int32
}

type redirectedConn struct {
	libp2ptransport.CapableConn
	remoteAddr ma.Multiaddr
}

func (c redirectedConn) RemoteMultiaddr() ma.Multiaddr { return c.remoteAddr }

func (r *redirectingTCP) Dial(ctx context.Context, addr ma.Multiaddr, id peer.ID) (libp2ptransport.CapableConn, error) {
	if manet.IsIPLoopback(addr) {
		return r.Transport.Dial(ctx, addr, id)
	}
	r.externalDialCount.Add(1)
	conn, err := r.Transport.Dial(ctx, manet.IP4Loopback.Encapsulate(addr[1:]), id)
	if err != nil {
		return nil, err
	}
	return redirectedConn{conn, addr}, nil
}

func startRedirectingHost(t *testing.T) (host.Host, *redirectingTCP) {
	t.Helper()
	redirector := &redirectingTCP{}
	h, err := libp2p.New(libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"), libp2p.DisableMetrics(),
		libp2p.Transport(func(upgrader libp2ptransport.Upgrader) (_ *redirectingTCP, err error) {
			redirector.Transport, err = tcp.NewTCPTransport(upgrader, nil, nil, tcp.DisableReuseport())
			return redirector, err
		}))
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { testutil.RequireNoError(t, h.Close()) })
	return h, redirector
}

func (p *testPeer) port() string { return path.Base(p.endpoint()) }

func (p *testPeer) externalEndpoint() string { return "/ip4/" + externalIP + "/tcp/" + p.port() }

// dialFromProgram connects the external host as the application would, without the Transport.
func dialFromProgram(t *testing.T, from, to *testPeer, endpoint string) network.Conn {
	t.Helper()
	id := peer.ID(to.ID())
	testutil.RequireNoError(t, from.host.Connect(t.Context(), peer.AddrInfo{ID: id, Addrs: []ma.Multiaddr{ma.StringCast(endpoint)}}))
	return from.host.Network().ConnsToPeer(id)[0]
}

// handshakeOnConn opens a stream on conn without the opener's own address checks.
func (p *testPeer) handshakeOnConn(t *testing.T, conn network.Conn) error {
	t.Helper()
	raw, err := conn.NewStream(t.Context())
	testutil.RequireNoError(t, err)
	s := bindStream(t.Context(), raw)
	defer s.release()
	r, err := p.acquire(s.peer())
	testutil.RequireNoError(t, err)
	defer p.release(r)
	return p.handshakeOutbound(s, r, purposeContacts)
}

func TestKeylessPeerRejectsStreamsOnExternalConnection(t *testing.T) {
	var log logBuffer
	h, _ := startRedirectingHost(t)
	embedded := newPeer(t, Config{Host: h, Logger: zerolog.New(&log).Level(zerolog.WarnLevel)}).serve()
	external := newPeer(t, newListenConfig()).serve()
	conn := dialFromProgram(t, embedded, external, external.externalEndpoint())

	t.Run("incoming", func(t *testing.T) {
		_, err := external.connectTo(t, embedded.Addrs()[0])
		expectError(t, err, nil, "reset")
		if log.count(missingKeyText) == 0 {
			t.Error("the rejection was not logged")
		}
	})
	t.Run("outgoing", func(t *testing.T) {
		// The address is loopback, but libp2p returns the existing connection.
		_, err := embedded.connectTo(t, external.Addrs()[0])
		expectError(t, err, ErrWrongRingKey, externalIP)
		_, err = embedded.Call(t.Context(), external.ID(), nil)
		expectError(t, err, ErrWrongRingKey, missingKeyText)
		embedded.send(external, PriorityData, "secret")
		expectEvent(t, embedded.broken, external.ID())
		expectNoEvent(t, external.frames)
	})
	if embedded.AddrBook().Revision()+external.AddrBook().Revision() > 0 {
		t.Error("contacts were exchanged")
	}
	embedded.Reset(external.ID())
	testutil.RequireNoError(t, embedded.Close())
	if conn.IsClosed() {
		t.Error("the program's connection was closed")
	}
}

func TestKeylessPeerBypassesRelayedConnection(t *testing.T) {
	relayHost, _ := startRedirectingHost(t)
	service, err := relay.New(relayHost, relay.WithInfiniteLimits())
	testutil.RequireNoError(t, err)
	defer func() { testutil.RequireNoError(t, service.Close()) }()
	dialerHost, _ := startRedirectingHost(t)
	listenerHost, _ := startRedirectingHost(t)
	dialer, listener := newPeer(t, Config{Host: dialerHost}).serve(), newPeer(t, Config{Host: listenerHost}).serve()
	_, err = relayclient.Reserve(t.Context(), listenerHost, *host.InfoFromHost(relayHost))
	testutil.RequireNoError(t, err)
	relayed := dialFromProgram(t, dialer, listener, relayHost.Addrs()[0].String()+"/p2p/"+relayHost.ID().String()+"/p2p-circuit")

	expectError(t, dialer.handshakeOnConn(t, relayed), nil, "reset")
	conns := listenerHost.Network().ConnsToPeer(dialerHost.ID())
	expectError(t, listener.handshakeOnConn(t, conns[0]), nil, "reset")

	// Both ends reject the relayed connection, so delivery needs a direct one.
	dialer.mustConnect(t, listener)
	dialer.deliver(t, listener, PriorityData, "request")
	listener.deliver(t, dialer, PriorityData, "reply")
}

func TestKeylessPeerDialsOnlyLoopback(t *testing.T) {
	installResolver(t, fakeResolver{records: map[string][]string{
		"external.test": {externalIP},
		"mixed.test":    {externalIP, "127.0.0.1"},
		"localhost":     {"127.0.0.1"},
	}})
	var log logBuffer
	h, redirector := startRedirectingHost(t)
	client := newPeer(t, Config{Host: h, Logger: zerolog.New(&log).Level(zerolog.WarnLevel)}).serve()
	server := newPeer(t, newListenConfig()).serve()

	client.AddrBook().Learn(Contact{Peer: server.ID(), Seq: 1, Addrs: [][]byte{ma.StringCast(server.externalEndpoint()).Bytes()}})
	_, err := client.Call(t.Context(), server.ID(), nil)
	expectError(t, err, ErrWrongRingKey, missingKeyText)
	client.send(server, PriorityData, "secret")
	expectEvent(t, client.broken, server.ID())
	if log.count(missingKeyText) == 0 {
		t.Error("the link's failure was not logged")
	}

	expectRejected := func() {
		t.Helper()
		for _, endpoint := range []string{server.externalEndpoint(), "/dns/external.test/tcp/" + server.port()} {
			for _, suffix := range []string{"", "/p2p/" + server.ID().String()} {
				_, err := client.connectTo(t, endpoint+suffix)
				expectError(t, err, ErrWrongRingKey, missingKeyText)
			}
		}
	}
	expectRejected()
	for _, name := range []string{"mixed.test", "localhost"} {
		_, err = client.connectTo(t, name+":"+server.port())
		testutil.RequireNoError(t, err)
		// The AddrBook now has the external address and the name, as with an SSH tunnel.
		client.Reset(server.ID())
		client.deliver(t, server, PriorityData, name)
	}
	expectRejected() // also while a loopback connection exists
	if count := redirector.externalDialCount.Load(); count != 0 {
		t.Errorf("dialled %s %d times, expected 0", externalIP, count)
	}
}

// libp2p never dials 0.0.0.0, so this sends nothing even if the check fails.
func TestKeylessOwnHostRejectsNonLoopbackName(t *testing.T) {
	installResolver(t, fakeResolver{records: map[string][]string{"unspecified.test": {"0.0.0.0"}}})
	_, err := newPeer(t, Config{}).connectTo(t, "unspecified.test:7400")
	expectError(t, err, ErrWrongRingKey, missingKeyText)
}

func TestRingKeyAllowsExternalConnection(t *testing.T) {
	key := NewRingKey()
	h, redirector := startRedirectingHost(t)
	embedded := newPeer(t, Config{Host: h, RingKey: key}).serve()
	external := newPeer(t, Config{Listen: []string{anyPort}, RingKey: key}).serve()
	_, err := embedded.connectTo(t, external.externalEndpoint())
	testutil.RequireNoError(t, err)
	embedded.deliver(t, external, PriorityData, "request")
	external.deliver(t, embedded, PriorityData, "reply")
	if redirector.externalDialCount.Load() == 0 {
		t.Errorf("%s was not dialled", externalIP)
	}
}
