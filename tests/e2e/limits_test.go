//go:build unix

package e2e

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rondo/rondo/node"
)

func generateRandomString(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it cannot fail
	return string(data)
}

func TestValuesAroundTheSizeLimit(t *testing.T) {
	r := newLoopbackRing(t)
	peers := r.growRing(2)
	oversizedValue := generateRandomString(node.MaxValueSize + 1)
	// The longest key with the longest value makes the largest message there is.
	stored := contents{"under": oversizedValue[2:], strings.Repeat("k", node.MaxKeySize): oversizedValue[1:]}
	for key, value := range stored {
		if result := r.runCommand(peers[0], value, "put", key); result.ExitCode != 0 {
			t.Fatalf("put of %d bytes: %+v", len(value), result)
		}
	}
	for _, c := range []struct {
		key, value, limit string
	}{{"under", oversizedValue, "16 MiB"}, {strings.Repeat("k", node.MaxKeySize+1), "v", "64 KiB"}} {
		if got := r.runCommand(peers[0], c.value, "put", c.key); got.ExitCode != 2 || !strings.Contains(got.Stderr, c.limit) {
			t.Errorf("expected exit code 2 and the limit of %s: %+v", c.limit, got)
		}
	}
	r.growRing(1) // which must copy them
	r.verifyRing(stored)
	if got := r.runCommand(peers[1], "", "get", "under"); got.Stdout != stored["under"] {
		t.Errorf("get printed %d other bytes: %s", len(got.Stdout), got.Stderr)
	}
}
