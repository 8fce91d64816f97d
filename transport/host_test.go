package transport

import (
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/testutil"
)

// startBasicHost returns the kind of host that libp2p.New returns.
func startBasicHost(t *testing.T) host.Host {
	t.Helper()
	parts, _, err := newMinimalHost(newListenConfig())
	testutil.RequireNoError(t, err)
	h, err := basichost.NewHost(parts.Network(), nil)
	testutil.RequireNoError(t, err)
	h.Start()
	t.Cleanup(func() {
		testutil.RequireNoError(t, h.Close())
		testutil.RequireNoError(t, parts.Close())
	})
	return h
}

func TestExternalHost(t *testing.T) {
	key, h := NewRingKey(), startBasicHost(t)
	embedded := newPeer(t, Config{Host: h, RingKey: key}).serve()
	member := newPeer(t, Config{Listen: []string{anyPort}, RingKey: key}).serve()
	_, err := embedded.connectTo(t, member.endpoint())
	testutil.RequireNoError(t, err)
	embedded.deliver(t, member, PriorityData, "out")
	member.deliver(t, embedded, PriorityData, "in")

	_, err = newPeer(t, Config{}).connectTo(t, embedded.endpoint())
	expectError(t, err, ErrWrongRingKey, "")
	_, err = New(Config{Host: h, RingKey: key})
	expectError(t, err, nil, "already runs Rondo")

	testutil.RequireNoError(t, embedded.Close())
	expectEvent(t, member.broken, embedded.ID())
	if h.Network().Connectedness(peer.ID(member.ID())) != network.Connected {
		t.Error("Close ended the program's connection")
	}
	member.mustConnect(t, newPeer(t, Config{Host: h, RingKey: key}))
}

func TestEveryListenAddressMustBind(t *testing.T) {
	usedEndpoint := newPeer(t, newListenConfig()).endpoint()
	_, err := New(Config{Listen: []string{anyPort, usedEndpoint}})
	expectError(t, err, errPortInUse, usedEndpoint)
}

func TestClosedListenerIsReplaced(t *testing.T) {
	a, b := startPair(t)
	own := b.host.(*minimalHost).swarm
	own.ListenClose(own.ListenAddresses()...)
	testutil.WaitUntilTrue(t, "a connection", func() bool {
		_, err := newPeer(t, Config{}).connectTo(t, b.Addrs()[0])
		return err == nil
	})
	a.deliver(t, b, PriorityData, "hello")
}

func TestNewRejectsInvalidConfig(t *testing.T) {
	for text, config := range map[string]Config{
		"identity is corrupt": {Identity: []byte("junk")},
		"cannot announce":     {Announce: []string{"0.0.0.0:7400"}},
		"has 32 bytes, not 0": {RingKey: []byte{}},
	} {
		_, err := New(config)
		expectError(t, err, nil, text)
	}
}

func TestCheckListen(t *testing.T) {
	testutil.RequireNoError(t, CheckListen([]string{anyPort, "localhost:7400", "[::1]:7400", "/dns6/localhost/tcp/1"}, nil))
	for _, nonLoopback := range []string{"0.0.0.0:7400", ":7400", "/ip6/::/tcp/0", "192.0.2.1:7400"} {
		testutil.RequireNoError(t, CheckListen([]string{nonLoopback}, NewRingKey()))
		expectError(t, CheckListen([]string{anyPort, nonLoopback}, nil), nil, "`rondo keygen` and pass --ring-key-file")
	}
	expectError(t, CheckListen([]string{"peer.test:7400"}, NewRingKey()), nil, "needs an IP address")
	expectError(t, CheckListen([]string{"/ip4/127.0.0.1/udp/7400"}, nil), nil, "TCP port")
}

func TestWildcardIsExpandedWithLoopbackLast(t *testing.T) {
	addrs := newPeer(t, Config{Listen: []string{"0.0.0.0:0"}, RingKey: NewRingKey()}).Addrs()
	if !manet.IsIPLoopback(ma.StringCast(addrs[len(addrs)-1])) || strings.Contains(strings.Join(addrs, " "), "/0.0.0.0/") {
		t.Errorf("got %v", addrs)
	}
}

func TestAnnounceReplacesTheListeningAddresses(t *testing.T) {
	p := newPeer(t, Config{Listen: []string{anyPort}, Announce: []string{"peer.test:7400"}})
	if addrs := p.Addrs(); len(addrs) != 1 || p.endpoint() != "/dns/peer.test/tcp/7400" {
		t.Errorf("got %v", addrs)
	}
}

// This calls the resource manager directly, because it exempts loopback connections.
func TestLimitsAdmitManyConnectionsFromOneAddress(t *testing.T) {
	for _, from := range []string{"/ip4/192.0.2.1/tcp/1", "/ip6/2001:db8::1/tcp/1"} {
		resources := testutil.Must(newResourceManager(2 * maxConnsPerSubnet))(t)
		t.Cleanup(func() { _ = resources.Close() })
		for range maxConnsPerSubnet {
			_, err := resources.OpenConnection(network.DirInbound, true, ma.StringCast(from))
			testutil.RequireNoError(t, err)
		}
		_, err := resources.OpenConnection(network.DirInbound, true, ma.StringCast(from))
		expectError(t, err, nil, "limit exceeded")
	}
}

func TestInboundConnectionsLeaveCapacityForOutbound(t *testing.T) {
	resources := testutil.Must(newResourceManager(16))(t)
	defer resources.Close()
	countAdmitted := func(direction network.Direction) int {
		for count := 0; ; count++ {
			if _, err := resources.OpenConnection(direction, true, ma.StringCast("/ip4/127.0.0.1/tcp/1")); err != nil {
				return count
			}
		}
	}
	testutil.AssertEqual(t, "inbound connections", countAdmitted(network.DirInbound), 12)
	testutil.AssertEqual(t, "outbound connections", countAdmitted(network.DirOutbound), 4)
}

func TestLibp2pLogsAtDebugLevel(t *testing.T) {
	var log logBuffer
	newPeer(t, Config{Logger: zerolog.New(&log)}).mustConnect(t, newPeer(t, newListenConfig()))
	if log.count(`{"level":"debug","libp2p":{"logger":"swarm2"`) == 0 {
		t.Error("libp2p's log did not arrive")
	}
}

// An ipv4OnlyBinder acts like a swarm on a kernel without IPv6.
type ipv4OnlyBinder struct{ bound []ma.Multiaddr }

func (b *ipv4OnlyBinder) AddListenAddr(endpoint ma.Multiaddr) error {
	if endpoint[0].Code() == ma.P_IP6 {
		return &net.OpError{Op: "listen", Err: os.NewSyscallError("socket", syscall.EAFNOSUPPORT)}
	}
	b.bound = append(b.bound, endpoint)
	return nil
}

func (b *ipv4OnlyBinder) InterfaceListenAddresses() ([]ma.Multiaddr, error) { return b.bound, nil }

func TestOnlyTheIPv6WildcardIsOptional(t *testing.T) {
	for list, succeeds := range map[string]bool{"0.0.0.0:7400 [::]:7400": true, "[::]:7400": false, "0.0.0.0:7400 [::1]:7400": false} {
		_, err := listen(new(ipv4OnlyBinder), testutil.Must(parseListen(strings.Fields(list), NewRingKey()))(t))
		testutil.AssertEqual(t, "the success of "+list, err == nil, succeeds)
	}
}
