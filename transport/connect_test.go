package transport

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	madns "github.com/multiformats/go-multiaddr-dns"

	"github.com/rondo/rondo/internal/testutil"
)

func TestConnectLearnsThePeerAndExchangesContacts(t *testing.T) {
	b := newPeer(t, newListenConfig())
	for _, text := range []string{b.Addrs()[0], b.endpoint(), "127.0.0.1:" + path.Base(b.endpoint())} {
		a := newPeer(t, newListenConfig())
		if id, err := a.connectTo(t, text); err != nil || id != b.ID() {
			t.Fatalf("Connect(%s) = %v, %v", text, id, err)
		}
		if !slices.Equal(a.AddrBook().Addrs(b.ID()), b.Addrs()) || !slices.Equal(b.AddrBook().Addrs(a.ID()), a.Addrs()) {
			t.Errorf("Connect(%s) did not exchange contacts", text)
		}
	}
}

func TestConnectNamesTheCause(t *testing.T) {
	a, b, dead := newPeer(t, newListenConfig()), newPeer(t, newListenConfig()), newPeer(t, newListenConfig())
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	closingServer := httptest.NewUnstartedServer(nil)
	closingServer.Config.ConnState = func(conn net.Conn, _ http.ConnState) { _ = conn.Close() }
	closingServer.Start()
	defer closingServer.Close()
	plainHost := startBasicHost(t)
	testutil.RequireNoError(t, dead.Close())

	for name, c := range map[string]struct {
		address string
		target  error
		text    string
	}{
		"self":                  {a.Addrs()[0], ErrSelf, ""},
		"self without ID":       {a.endpoint(), ErrSelf, ""},
		"self under another ID": {a.endpoint() + "/p2p/" + dead.ID().String(), nil, "another peer is at that address"},
		"another peer":          {b.endpoint() + "/p2p/" + dead.ID().String(), nil, "another peer is at that address: " + b.ID().String()},
		"refused":               {dead.Addrs()[0], nil, "refused"},
		"refused without ID":    {dead.endpoint(), nil, "refused"},
		"web server":            {web.Listener.Addr().String(), errNotRondo, ""},
		"closed at once":        {closingServer.Listener.Addr().String(), errClosedInHandshake, ""},
		"other libp2p program":  {plainHost.Addrs()[0].String(), errNotRondo, ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := a.connectTo(t, c.address)
			expectError(t, err, c.target, c.text)
		})
	}
}

func TestConnectTimesOut(t *testing.T) {
	silent, err := net.Listen("tcp", anyPort)
	testutil.RequireNoError(t, err)
	defer func() { testutil.RequireNoError(t, silent.Close()) }()
	address, err := ParseAddress(silent.Addr().String())
	testutil.RequireNoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = newPeer(t, Config{}).Connect(ctx, address)
	expectError(t, err, context.DeadlineExceeded, "timed out waiting for a reply")
}

func TestConfiguredAddressIsRedialed(t *testing.T) {
	dead := newPeer(t, newListenConfig())
	b := newPeer(t, newListenConfig()).serve()
	testutil.RequireNoError(t, dead.Close())
	a := newPeer(t, Config{}).serve()
	a.mustConnect(t, b)
	unreachable, _ := dead.AddrBook().Contact(dead.ID())
	a.AddrBook().Learn(Contact{Peer: b.ID(), Seq: 1, Addrs: unreachable.Addrs})
	a.Reset(b.ID())
	a.deliver(t, b, PriorityData, "through the tunnel")
}

// A switchedResolver resolves every name to loopback, or to nothing.
type switchedResolver struct {
	madns.BasicResolver
	on atomic.Bool
}

func (r *switchedResolver) LookupIPAddr(context.Context, string) ([]net.IPAddr, error) {
	if !r.on.Load() {
		return nil, io.EOF
	}
	return []net.IPAddr{{IP: net.IPv4(127, 0, 0, 1)}}, nil
}

func TestNamesAreResolvedOnEachDial(t *testing.T) {
	var names switchedResolver
	installResolver(t, &names)

	a, b := newPeer(t, Config{}), newPeer(t, newListenConfig())
	address := "/dns4/peer.test/tcp/" + path.Base(b.endpoint()) + "/p2p/" + b.ID().String()
	names.on.Store(true)
	_, err := a.connectTo(t, address)
	testutil.RequireNoError(t, err)

	names.on.Store(false)
	a.Reset(b.ID())
	_, err = a.connectTo(t, address)
	expectError(t, err, nil, "does not resolve")
}
