// Package nodetest starts peers inside the test process.
package nodetest

import (
	"testing"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

// StartPeer starts an in-memory peer on loopback, and terminates it when the test ends.
func StartPeer(t testing.TB, bootstrap ...string) node.Node {
	t.Helper()
	return StartPeerWithConfig(t, node.Config{Bootstrap: bootstrap})
}

// StartPeerWithConfig is StartPeer with other settings. It sets config.Memory and config.Listen.
func StartPeerWithConfig(t testing.TB, config node.Config) node.Node {
	t.Helper()
	config.Memory, config.Listen = true, []string{AnyPort}
	peer := testutil.Must(node.Start(testutil.NewContext(t), config))(t)
	t.Cleanup(func() { _ = Crash(peer) }) // a graceful stop would wait for a handover
	return peer
}
