package transport

import (
	"path"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
)

// startBackends returns three peers, and the address of a round-robin load balancer for them.
func startBackends(t *testing.T) (backends []*testPeer, address string) {
	t.Helper()
	for range 3 {
		backends = append(backends, newPeer(t, newListenConfig()).serve())
	}
	return backends, testutil.StartLoadBalancer(t, func(index int) string {
		return "127.0.0.1:" + path.Base(backends[index%len(backends)].endpoint())
	})
}

func TestConnectUsesOneConnectionOfALoadBalancer(t *testing.T) {
	backends, address := startBackends(t)
	client := newPeer(t, Config{}).serve()
	for i := range 2 * len(backends) {
		expected := backends[i%len(backends)]
		testutil.AssertEqual(t, "the peer", testutil.Must(client.connectTo(t, address))(t), expected.ID())
		client.deliver(t, expected, PriorityData, "hello")
		testutil.AssertEqual(t, "the backend's connection count", len(expected.host.Network().Conns()), 1)
	}
	_, err := backends[0].connectTo(t, address)
	expectError(t, err, ErrSelf, "")
}

func TestExternalHostConnectsThroughALoadBalancer(t *testing.T) {
	backends, address := startBackends(t)
	client := newPeer(t, Config{Host: startBasicHost(t)}).serve()
	testutil.AssertEqual(t, "the peer", testutil.Must(client.connectTo(t, address))(t), backends[0].ID())
}

func TestIsOwnAddress(t *testing.T) {
	var names switchedResolver
	names.on.Store(true)
	installResolver(t, &names)
	listen := testutil.FreeAddress()
	port := listen[len("127.0.0.1"):]
	p := newPeer(t, Config{Listen: []string{port}, Announce: []string{"192.0.2.1:7400", "peer.test:1"}, RingKey: NewRingKey()})
	for text, expected := range map[string]bool{
		listen: true, "127.0.1.1" + port: true, "192.0.2.1:7400": true, "127.0.0.1:1": true,
		"192.0.2.1" + port: false, "192.0.2.2:7400": false, "127.0.0.1:2": false,
	} {
		testutil.AssertEqual(t, text, p.IsOwnAddress(t.Context(), testutil.Must(ParseAddress(text))(t)), expected)
	}
}
