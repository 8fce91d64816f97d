package demo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func TestStopCrashAndRestartApplyOnlyToJoinedPeers(t *testing.T) {
	ctx := t.Context()
	r := New(Config{Peers: 2, Listen: ephemeralAddr})
	err := r.Start(ctx)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	first, second := r.peers[0].id, r.peers[1].id
	for i, step := range []struct {
		apply func(context.Context, keyspace.PeerID) error
		peer  keyspace.PeerID
		err   error
		down  []keyspace.PeerID
	}{
		{r.Crash, first, node.ErrInvalid, nil},
		{r.Stop, "unknown", node.ErrInvalid, nil},
		{r.Restart, second, nil, nil},
		{r.Crash, second, nil, []keyspace.PeerID{second}},
		{r.Restart, second, nil, nil},
		{r.Stop, second, nil, []keyspace.PeerID{second}},
	} {
		if err := step.apply(ctx, step.peer); !errors.Is(err, step.err) || !slices.Equal(r.Down(), step.down) {
			t.Fatalf("step %d: got %v with %v down, expected %v with %v down", i, err, r.Down(), step.err, step.down)
		}
	}
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	if err := r.Add(ctx); !errors.Is(err, node.ErrClosed) {
		t.Errorf("adding a peer after Close: %v", err)
	}
	if _, err := os.Stat(r.rootDirectory); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the data directory after Close: %v", err)
	}
}
