//go:build unix

package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/node"
)

// Clients reach all three peers throughout, so the partitioned one could serve stale values.
func TestPartitionedPeerServesNoStaleValueAndRejoins(t *testing.T) {
	testutil.RequirePrerequisite(t, cluster.CheckPartitionSupport())
	r := newNetworkRing(t)
	peers, keys := r.growRing(3), makeContents(20, "new")
	isolatedClient := r.dial(peers[2])
	r.putKeysWithClient(isolatedClient, makeContents(20, "old"))

	r.requireNoError(r.Network.Partition([]*cluster.Host{peers[0].Host, peers[1].Host}, []*cluster.Host{peers[2].Host}))
	r.waitForConvergenceAmong(peers[:2]...)
	r.putKeys(peers[0], keys)
	for key, expected := range keys {
		ctx, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
		if item, err := isolatedClient.Get(ctx, key); string(item.Value) != expected && !errors.Is(err, node.ErrUnavailable) {
			t.Errorf("%s is %q, %v", key, item.Value, err)
		}
		cancel()
	}
	r.requireNoError(r.Network.Heal())
	r.verifyRing(keys)
}
