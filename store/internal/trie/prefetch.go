package trie

import (
	"runtime"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// Prefetch loads the entries at points into the CPU cache.
func (t *Trie) Prefetch(points []keyspace.Point) {
	t.prefetch(len(points), func(i int) *keyspace.Point { return &points[i] })
}

// PrefetchBatch loads the entries that b changes into the CPU cache.
func (t *Trie) PrefetchBatch(b *store.Batch) {
	changes := b.Changes()
	t.prefetch(len(changes), func(i int) *keyspace.Point { return &changes[i].Entry.Point })
}

// prefetch loads the leaves and entries of count points into the CPU cache. A search incurs its
// cache misses serially, whereas the misses of these short loops overlap.
func (t *Trie) prefetch(count int, point func(i int) *keyspace.Point) {
	const group = 32
	var leaves [group]*leaf
	var depths [group]int
	var entries [group][]byte
	var loadedSum uint32
	for first := 0; first < count && count > 1; first += group {
		n := min(group, count-first)
		for i := range n {
			leaves[i], depths[i] = t.leafOf(point(first + i))
		}
		for i, l := range leaves[:n] {
			if len(l.slots) > 0 {
				loadedSum += l.slots[l.estimateIndex(depths[i], point(first+i))].prefix
			}
		}
		found := entries[:0]
		for i, l := range leaves[:n] {
			if index := l.interpolationSearch(depths[i], point(first+i)); index < len(l.slots) {
				found = append(found, l.packedBytes(index))
			}
		}
		for _, data := range found {
			loadedSum += uint32(data[0] + data[len(data)/2] + data[len(data)-1])
		}
	}
	runtime.KeepAlive(loadedSum) // keeps the compiler from eliminating the loads
}
