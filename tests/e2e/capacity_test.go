//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/node"
)

// putRetryingFull retries the writes that fail before a full peer is removed from their views.
func (r *ring) putRetryingFull(client node.Node, keys contents) {
	r.t.Helper()
	for key, value := range keys {
		r.waitUntil(func() error {
			_, err := client.Put(r.ctx, key, []byte(value))
			if !errors.Is(err, node.ErrFull) {
				r.requireNoError(err)
			}
			return err
		})
	}
}

func TestFullPeerRegainsItsCopiesAfterKeysAreDeleted(t *testing.T) {
	for _, method := range []string{"FLUSHALL", "deletes"} {
		t.Run(method, func(t *testing.T) {
			r := newLoopbackRing(t)
			peers, redisAddress := r.addWithSeedPeer(3, true), testutil.FreeAddress()
			limited := peers[2]
			peers[0].Flags, limited.Flags = []string{"--resp", redisAddress}, []string{"--max-memory", "2MiB"}
			r.startPeers(peers...)
			r.waitForConvergence()
			client, largeKeys := r.dial(peers[0]), makeContents(200, generateRandomString(32<<10)) // three times the limit
			r.putRetryingFull(client, largeKeys)
			r.waitUntil(func() error {
				status, err := client.StatusOf(r.ctx, limited.ID)
				if err == nil && !strings.Contains(status.State, "full") && status.ShareHeld > 0.99 {
					return fmt.Errorf("%s has state %q and holds %d bytes, expected full", limited.Name, status.State, status.BytesHeld)
				}
				return err
			})
			// A write to every arc removes the full peer from every view, so it misses the deletes.
			r.putRetryingFull(client, largeKeys)

			if method == "FLUSHALL" {
				r.waitForRedisReply(redisAddress, "FLUSHALL", "+OK")
			} else {
				r.mutateKeys(peers[0], largeKeys, 0, 1)
			}
			keys := makeContents(50, "small")
			r.putRetryingFull(client, keys)
			r.waitUntil(func() error {
				status, err := client.StatusOf(r.ctx, limited.ID)
				if err == nil && (status.State != "up" || int(status.KeysHeld) != len(keys)) {
					return fmt.Errorf("%s has state %q and %d keys, expected up and %d", limited.Name, status.State, status.KeysHeld, len(keys))
				}
				return err
			})
			r.verifyRing(keys)
			r.expectExactContents(limited, keys)
		})
	}
}

// Exit code 2 would tell a supervisor that a restart cannot help.
func TestStartOnFullDiskExitsAsUnavailable(t *testing.T) {
	testutil.RequirePrerequisite(t, cluster.CheckNetworkSupport()) // which implies the right to create namespaces
	r := newLoopbackRing(t)
	peer := r.addPeers(1)[0]
	const script = `mkdir -p "$0" && mount -t tmpfs -o size=64k tmpfs "$0" && ! cat /dev/zero >"$0/filler" 2>/dev/null && exec "$@"`
	r.Command = []string{"unshare", "--mount", "sh", "-c", script, peer.Data, cluster.BinaryPath(), "start"}
	peer.Data += "/data"
	r.requireNoError(peer.Start())
	exit, _ := errors.AsType[*exec.ExitError](peer.Wait(r.ctx))
	if exit == nil || exit.ExitCode() != 3 || !strings.Contains(peer.Log(), "no space left") {
		t.Errorf("the peer ended with %v, expected exit code 3 and the cause:\n%s", exit, peer.Log())
	}
}
