package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func TestDataDirectoryRejectsAnotherHostID(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	data, original, other := t.TempDir(), r.NewHost(), r.NewHost()
	r.PutValue(r.StartPeer(node.Config{Data: data, Host: original}), "key", "value")
	r.StopLastPeer(node.Node.Close)

	_, err := node.Start(r.Ctx, node.Config{Data: data, Host: other})
	r.AssertErrorIs(err, node.ErrInvalid)
	r.AssertMentions(err, original.ID().String(), other.ID().String(), "libp2p.Identity", "ReplaceIdentity")
	_, err = node.Start(r.Ctx, r.CompleteConfig(node.Config{Data: data}))
	r.AssertErrorIs(err, node.ErrInvalid)

	r.AssertValue(r.StartPeer(node.Config{Data: data, Host: original}), "key", "value")
}

func TestReplaceIdentityAndForgetRecoverARingWhoseKeysAreLost(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	directories := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	var previousIDs []keyspace.PeerID
	for _, data := range directories {
		previousIDs = append(previousIDs, r.StartPeer(node.Config{Data: data, Host: r.NewHost()}).ID())
	}
	r.WaitUntilSettled()
	keys := r.PreloadKeys(r.Peers[0], "key", 100)
	for range directories {
		r.StopLastPeer(nodetest.Crash)
	}

	for _, data := range directories {
		r.StartPeer(node.Config{Data: data, Host: r.NewHost(), ReplaceIdentity: true})
	}
	r.AssertErrorIs(nodetest.ExtractError(r.Peers[0].Get(r.NewShortContext(), keys[0])), node.ErrUnavailable)
	r.AssertNoError(nodetest.ExtractError(r.Peers[0].Forget(r.Ctx, previousIDs, false)))
	r.WaitUntilSettled()
	for _, key := range keys {
		r.AssertValue(r.Peers[1], key, key)
	}
}

// The clone has the address of an earlier start, so only a neighbor knows the original's address.
func TestCloneIsRejectedAfterItsOriginalHasMoved(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	data, clone := t.TempDir(), filepath.Join(t.TempDir(), "clone")
	r.StartPeer(node.Config{Data: t.TempDir()})
	r.StartPeer(node.Config{Data: data})
	r.WaitUntilSettled()
	r.StopLastPeer(node.Node.Close)
	r.AssertNoError(os.CopyFS(clone, os.DirFS(data)))
	original := r.StartPeer(node.Config{Data: data})
	r.WaitUntilSettled()

	_, err := node.Start(r.Ctx, r.CompleteConfig(node.Config{Data: clone}))
	r.AssertErrorIs(err, node.ErrInvalid)
	r.AssertMentions(err, "already running", strings.Split(original.Addrs()[0], "/p2p/")[0])
	r.PutValue(original, "key", "value")
}
