package hashring

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// Hashed points seldom fill a bucket, collide, or fall at the ends of the ring, so this
// test generates points that do.
func TestTableSearchesDenseBuckets(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		centers := []Point{0, math.MaxUint32, 1 << 31, Point(random.Uint32())}
		samplePoint := func() Point { return centers[random.IntN(len(centers))] + Point(random.IntN(17)) - 8 }
		servers := 1 + random.IntN(1<<random.IntN(12))
		vnodes := make([]vnode, 1+random.IntN(60))
		for i := range vnodes {
			vnodes[i] = newVNode(samplePoint(), random.IntN(servers))
		}
		slices.Sort(vnodes)

		table := newTable(vnodes, servers)
		if got := slices.Collect(table.all()); !slices.Equal(got, vnodes) {
			t.Fatalf("seed %d: the table holds %x, expected %x", seed, got, vnodes)
		}
		snapshot := Snapshot{table: table, directIndex: newDirectIndex(vnodes, servers), servers: make([]Server, servers)}
		for i := range servers {
			snapshot.servers[i].Name = strconv.Itoa(i)
		}
		for range 100 {
			p := samplePoint()
			expected, _ := slices.BinarySearch(vnodes, newVNode(p, 0))
			if got := table.search(p); got != expected || table.server(got) != vnodes[expected%len(vnodes)].server() {
				t.Fatalf("seed %d: search(%x) = %d, of server %d; expected %d in %x", seed, p, got, table.server(got), expected, vnodes)
			}
			if got := snapshot.owner(p); got != strconv.Itoa(table.server(expected)) {
				t.Fatalf("seed %d: owner(%x) = server %s; expected entry %d of %x", seed, p, got, expected, vnodes)
			}
		}
	}
}
