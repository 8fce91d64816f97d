//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"github.com/rondo/rondo/internal/testutil/cluster"
)

func TestClientFailsOverBetweenPeers(t *testing.T) {
	for name, injectFault := range map[string]func(*cluster.Peer) error{"kill -9": (*cluster.Peer).Kill, "SIGSTOP": (*cluster.Peer).Pause} {
		t.Run(name, func(t *testing.T) {
			r := newLoopbackRing(t)
			peers := r.growRing(4)
			client := r.dial(peers...)
			for round, next := range []int{1, 2} {
				r.putKeysWithClient(client, makeContents(50, fmt.Sprint("before", round)))
				r.requireNoError(injectFault(peers[next-1]))
				// The admin call goes first, before the client has detected the failure.
				status, err := client.Status(r.ctx)
				r.requireNoError(err)
				if status.Peer == peers[next-1].ID {
					t.Fatal("the failed peer has answered")
				}
				r.expectKeysWithClient(client, makeContents(50, fmt.Sprint("before", round)))
				r.waitForConvergenceAmong(peers[next:]...)
			}
			// The first two addresses are now unreachable.
			r.expectKeysWithClient(r.dial(peers...), makeContents(50, "before1"))
		})
	}
}

func TestClientSurvivesCrashOfItsOnlySeed(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.growRing(4), makeContents(50, "value")
	client := r.dial(peers[0])
	r.putKeysWithClient(client, keys)
	r.killPeers(peers[0])
	r.expectKeysWithClient(client, keys)
	r.putKeysWithClient(client, makeContents(200, "more"))
}

func TestClientReconnectsAfterRingRestart(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.growRing(3), makeContents(50, "value")
	client := r.dial(peers[0])
	r.putKeysWithClient(client, keys)
	r.killPeers(peers...)
	r.startPeers(peers...)
	r.expectKeysWithClient(client, keys)
}
