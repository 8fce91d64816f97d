package transport

import "testing"

const testPeerID = "12D3KooWD3eckifWpRn9wQpMG9R9hX3sD158z7EqHWmweQAJU5SA"

var validAddresses = map[string]string{
	"127.0.0.1:7400":                   "/ip4/127.0.0.1/tcp/7400",
	"\t127.0.0.1:7400\n":               "/ip4/127.0.0.1/tcp/7400",
	"[::1]:7400":                       "/ip6/::1/tcp/7400",
	"[::ffff:192.0.2.1]:1":             "/ip4/192.0.2.1/tcp/1",
	"ring_peer-1.test:7400":            "/dns/ring_peer-1.test/tcp/7400",
	"/dns4/peer.test/tcp/1":            "/dns4/peer.test/tcp/1",
	"/dns6/peer.test/tcp/1/":           "/dns6/peer.test/tcp/1",
	"/ip6/::1/tcp/1/p2p/" + testPeerID: "/ip6/::1/tcp/1/p2p/" + testPeerID,
}

func TestParseAddress(t *testing.T) {
	for text, expected := range validAddresses {
		if got, err := ParseAddress(text); err != nil || got.String() != expected {
			t.Errorf("ParseAddress(%q) = %v, %v; expected %s", text, got, err, expected)
		}
	}
	for text, cause := range map[string]string{
		"":                            "expected host:port",
		"peer.test":                   "expected host:port",
		"http://peer.test":            "expected host:port",
		"::1:7400":                    "[IPv6]:port",
		"peer.test:70000":             "not a number up to 65535",
		"peer.test:0":                 "only for listening",
		"two words:1":                 "not a host name",
		":7400":                       "host is unspecified",
		"[fe80::5%eth0]:7400":         `zone "eth0" is not supported`,
		"[fe80::1]:1":                 "link-local",
		"/ip4/300.0.0.1/tcp/1":        "300.0.0.1",
		"/ip4/127.0.0.1":              "TCP port",
		"/ip4/127.0.0.1/udp/1":        "TCP port",
		"/dnsaddr/peer.test/tcp/1":    "the host must be",
		"/p2p/" + testPeerID:          "TCP port",
		"/ip4/127.0.0.1/tcp/1/p2p/12": "p2p",
	} {
		_, err := ParseAddress(text)
		expectError(t, err, nil, cause)
	}
}

func FuzzParseAddress(f *testing.F) {
	for text := range validAddresses {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := ParseAddress(text)
		if err != nil {
			return
		}
		if again, err := ParseAddress(address.String()); err != nil || again.String() != address.String() {
			t.Fatalf("%s reads back as %s, %v", address, again, err)
		}
		if size := len(address.endpoint.Bytes()); size > maxAddrSize {
			t.Fatalf("%s takes %d bytes", address, size)
		}
	})
}
