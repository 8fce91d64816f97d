package hashring_test

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/testutil"
)

func newKetama(t *testing.T, servers ...hashring.Server) *hashring.Ring {
	t.Helper()
	ring, err := hashring.NewKetama(servers...)
	testutil.RequireNoError(t, err)
	return ring
}

func TestKetamaMatchesCouchbase(t *testing.T) {
	ring := newKetama(t)
	for host := 101; host <= 104; host++ {
		testutil.RequireNoError(t, ring.Add(hashring.Server{Name: fmt.Sprintf("192.168.1.%d:11210", host)}))
	}
	points, digest := collectPoints(ring.Snapshot()), sha256.New()
	for _, v := range points {
		_, _ = fmt.Fprintf(digest, "%d %s\n", v.point, v.server)
	}
	const published = "6fdb87ffcd8b912a40fdb882c39e9908bbdbbb4922387ed29b5726e2643f6742"
	if got := fmt.Sprintf("%x", digest.Sum(nil)); got != published {
		t.Errorf("the %d points have SHA-256 %s", len(points), got)
	}

	for _, key := range newKeys(500) {
		sum := md5.Sum([]byte(key))
		expected := listServersClockwise(points, hashring.Point(binary.LittleEndian.Uint32(sum[:])))[0]
		if got, _ := ring.Lookup(key); got != expected {
			t.Fatalf("key %q is on %s, expected %s", key, got, expected)
		}
	}
}

func TestKetamaDividesItsPointsByWeight(t *testing.T) {
	members := []hashring.Server{{Name: "a", Weight: 100}, {Name: "b", Weight: 299}, {Name: "tiny", Weight: 1}}
	ring := newKetama(t, append(newServers(2), members...)...)
	ring.Remove("s0", "s1") // changes every remaining server's point count

	points, counts := collectPoints(ring.Snapshot()), map[string]int{}
	for _, v := range points {
		counts[v.server]++
	}
	if expected := map[string]int{"a": 4 * 30, "b": 4 * 89}; !maps.Equal(counts, expected) {
		t.Errorf("points: %v, expected %v", counts, expected)
	}
	if !slices.Equal(points, collectPoints(newKetama(t, members...).Snapshot())) {
		t.Error("the points depend on the ring's history")
	}
	if got := ring.AppendN(nil, "key", 3); len(got) != 2 {
		t.Errorf("AppendN = %v, expected only the servers that have points", got)
	}
}

func TestKetamaLosesNoPointsToRounding(t *testing.T) {
	for n := 1; n <= 40; n++ {
		members := newServers(n)
		for i := range members {
			members[i].Weight = 0.1
		}
		if got := len(collectPoints(newKetama(t, members...).Snapshot())); got != 160*n {
			t.Errorf("%d equal servers have %d points", n, got)
		}
	}
}
