package transport

import (
	"context"
	"fmt"
	"net"
	"testing"

	madns "github.com/multiformats/go-multiaddr-dns"

	"github.com/rondo/rondo/internal/testutil"
)

// A fakeResolver maps host names to IP addresses, without DNS traffic.
type fakeResolver struct {
	madns.BasicResolver
	records map[string][]string
}

func (r fakeResolver) LookupIPAddr(ctx context.Context, name string) ([]net.IPAddr, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(r.records[name]) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	var addresses []net.IPAddr
	for _, ip := range r.records[name] {
		addresses = append(addresses, net.IPAddr{IP: net.ParseIP(ip)})
	}
	return addresses, nil
}

// installResolver affects the Transports that the test creates afterwards.
func installResolver(t *testing.T, fake madns.BasicResolver) {
	t.Helper()
	resolver, err := madns.NewResolver(madns.WithDefaultResolver(fake))
	testutil.RequireNoError(t, err)
	original := madns.DefaultResolver
	t.Cleanup(func() { madns.DefaultResolver = original })
	madns.DefaultResolver = resolver
}

func mustParseAddress(t *testing.T, text string) Address {
	t.Helper()
	address, err := ParseAddress(text)
	testutil.RequireNoError(t, err)
	return address
}

func TestResolveReturnsSortedDistinctAddresses(t *testing.T) {
	installResolver(t, fakeResolver{records: map[string][]string{
		"ring.test": {"::1", "127.0.0.10", "127.0.0.9", "::ffff:127.0.0.10"},
	}})
	client := newPeer(t, Config{})
	suffix := "/p2p/" + client.ID().String()
	for input, expected := range map[string]string{
		"127.0.0.1:7400":                    "[/ip4/127.0.0.1/tcp/7400]",
		"/ip6/::1/tcp/7400" + suffix:        "[/ip6/::1/tcp/7400" + suffix + "]",
		"ring.test:7400":                    "[/ip4/127.0.0.9/tcp/7400 /ip4/127.0.0.10/tcp/7400 /ip6/::1/tcp/7400]",
		"/dns4/ring.test/tcp/7401":          "[/ip4/127.0.0.9/tcp/7401 /ip4/127.0.0.10/tcp/7401]",
		"/dns6/ring.test/tcp/7400" + suffix: "[/ip6/::1/tcp/7400" + suffix + "]",
	} {
		addresses, err := client.Resolve(t.Context(), mustParseAddress(t, input))
		if err != nil || fmt.Sprint(addresses) != expected {
			t.Errorf("Resolve(%s) = %v, %v; expected %s", input, addresses, err, expected)
		}
	}
}

func TestResolveReportsTheCause(t *testing.T) {
	installResolver(t, fakeResolver{records: map[string][]string{"ipv4.test": {"127.0.0.1"}}})
	client := newPeer(t, Config{})
	_, err := client.Resolve(t.Context(), mustParseAddress(t, "missing.test:7400"))
	expectError(t, err, errUnresolved, "missing.test: no such host")
	_, err = client.Resolve(t.Context(), mustParseAddress(t, "/dns6/ipv4.test/tcp/7400"))
	expectError(t, err, errUnresolved, "no record matches /dns6")
	_, err = client.Resolve(t.Context(), Address{})
	expectError(t, err, errNoAddress, "")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = client.Resolve(ctx, mustParseAddress(t, "ipv4.test:7400"))
	expectError(t, err, context.Canceled, "")
}
