package pebblestore

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/storetest"
)

func isPeekHit(p *Store, e store.Entry) bool {
	got, _, known := p.Peek(e.Point, e.Key)
	return known && storetest.EntriesEqual(got, e)
}

func TestPeekHitsRecentlyUsedEntries(t *testing.T) {
	p, small, large := openOnFS(t, vfs.NewMem()), storetest.MakeEntry(0, 100), storetest.MakeEntry(1, maxCachedSize)
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(small, large)))
	storetest.AssertEqual(t, "known while buffered", isPeekHit(p, small), true)
	flushToTables(t, p)
	storetest.AssertEqual(t, "known in a small store", isPeekHit(p, small), true)
	p.cache.clear(storetest.WholeRing)
	storetest.AssertEqual(t, "known before a read", isPeekHit(p, small), false)
	for _, e := range []store.Entry{small, large} {
		_, _, err := p.Get(e.Point, e.Key)
		storetest.AssertNoError(t, err)
	}
	storetest.AssertEqual(t, "known after a read", isPeekHit(p, small), true)
	storetest.AssertEqual(t, "a large value known", isPeekHit(p, large), false)

	small.Value = []byte("new")
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(small)))
	storetest.AssertEqual(t, "known after a write", isPeekHit(p, small), true)
	storetest.AssertNoError(t, p.Close())
	storetest.AssertEqual(t, "known once closed", isPeekHit(p, small), false)
}

func TestStaleReadIsNotCached(t *testing.T) {
	e, next := storetest.MakeEntry(0, 10), storetest.MakeEntry(0, maxCachedSize)
	var cleared store.Batch
	cleared.Clear(storetest.WholeRing)
	for name, b := range map[string]*store.Batch{"put": storetest.MakePutBatch(next), "delete": storetest.MakeDeleteBatch(e), "clear": &cleared} {
		cache := new(rowCache)
		before := cache.lastCommit.Load()
		storetest.AssertNoError(t, cache.writeThrough(b, func() error { return nil }))
		cache.offer(&e, before)
		_, cached := cache.get(&e.Point, e.Key)
		storetest.AssertEqual(t, "cached after a "+name, cached, false)
	}
}

func TestRowCacheIsBounded(t *testing.T) {
	cache := new(rowCache)
	assertSizeNear := func(expected int64) {
		var heapBytes int64
		for i := range cache.shards {
			heapBytes += cache.shards[i].entries.HeapBytes()
		}
		if heapBytes > expected || heapBytes < expected*9/10 {
			t.Errorf("cache size is %d bytes, expected about %d", heapBytes, expected)
		}
	}
	entries := storetest.MakeEntries(0, 40_000, 2000)
	storetest.AssertNoError(t, cache.writeThrough(storetest.MakePutBatch(entries...), func() error { return nil }))
	assertSizeNear(0)
	for _, e := range entries {
		for range cacheAdmissionInterval {
			cache.offer(&e, cache.lastCommit.Load())
		}
	}
	assertSizeNear(rowCacheBytes)
}

func TestReadsAreMonotonic(t *testing.T) {
	p, e := openOnFS(t, vfs.NewMem()), storetest.MakeEntry(0, 10)
	var committed, lastRead atomic.Uint64
	var readers sync.WaitGroup
	const last = 2000
	for range 3 {
		readers.Go(func() {
			for committed.Load() < last {
				minVersion := max(committed.Load(), lastRead.Load())
				got, _, err := p.Get(e.Point, e.Key)
				if err != nil || got.Version.Counter < minVersion {
					t.Errorf("read version %d after %d: %v", got.Version.Counter, minVersion, err)
					return
				}
				lastRead.Store(got.Version.Counter)
			}
		})
	}
	for next := e; next.Version.Counter < last; committed.Store(next.Version.Counter) {
		next.Version.Counter++
		storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(next)))
		if next.Version.Counter%3 == 0 {
			storetest.AssertNoError(t, p.drainArc(storetest.WholeRing))
		}
	}
	readers.Wait()
}
