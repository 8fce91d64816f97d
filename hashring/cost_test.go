package hashring_test

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/testutil"
)

func TestLookupsAllocateNothing(t *testing.T) {
	rings := map[string]*hashring.Ring{"ketama": newKetama(t, newServers(10)...)}
	for _, hash := range hashes {
		rings[hash.String()] = newRing(t, hashring.Config{Hash: hash}, newServers(10)...)
	}
	dst := make([]string, 0, 3)
	for name, ring := range rings {
		for _, key := range []string{"", "key", strings.Repeat("long", 1000)} {
			allocations := testing.AllocsPerRun(10, func() {
				ring.Lookup(key)
				ring.AppendN(dst, key, cap(dst))
			})
			if allocations > 0 {
				t.Errorf("%s: %v allocations for a key of %d bytes", name, allocations, len(key))
			}
		}
	}
}

func measureLiveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestSixMillionPointsFitIn27MB(t *testing.T) {
	if testing.Short() {
		t.Skip("sorts six million points")
	}
	members := newServers(60_000)
	before := measureLiveHeap()
	ring := newRing(t, hashring.Config{VNodes: 100}, members...)
	size := measureLiveHeap() - before
	runtime.KeepAlive(ring)
	runtime.KeepAlive(members)
	t.Logf("%d bytes", size)
	if size > 27e6 {
		t.Errorf("the ring takes %d bytes", size)
	}
}

func TestImportsNoNetworkOrStorage(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps").Output()
	testutil.RequireNoError(t, err)
	for path := range strings.FieldsSeq(string(imports)) {
		if strings.Contains(path, "libp2p") || strings.Contains(path, "pebble") {
			t.Errorf("hashring imports %s", path)
		}
	}
}

func BenchmarkLookup(b *testing.B) {
	keys := newKeys(1 << 16)
	for _, hash := range hashes {
		for _, n := range []int{100, 10_000} {
			b.Run(fmt.Sprintf("%v/%d", hash, n), func(b *testing.B) {
				ring := newRing(b, hashring.Config{Hash: hash, VNodes: 100}, newServers(n)...)
				for i := 0; b.Loop(); i++ {
					ring.Lookup(keys[i&(len(keys)-1)])
				}
			})
		}
	}
}
