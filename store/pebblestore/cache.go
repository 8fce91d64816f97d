package pebblestore

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/trie"
)

const (
	rowCacheBytes = 32 << 20
	cacheShards   = 16
	maxCachedSize = largeValue
	// A full shard admits one in cacheAdmissionInterval entries, so that a scan of cold keys is cheap
	// and evicts little.
	cacheAdmissionInterval = 16
	// Points map to cacheStripes stripes. An in-flight commit hides every entry in the stripes that it
	// writes.
	cacheStripes = 1 << 12
)

// A rowCache keeps recently used entries in memory, because searching even a cached Pebble block
// costs several times more. It is always consistent with a Get from the database.
type rowCache struct {
	// These hold commit sequence numbers. An entry is hidden while its stripe, or lastClear, exceeds
	// lastCommit.
	lastCommit, lastClear atomic.Uint64
	stripes               [cacheStripes]atomic.Uint64
	shards                [cacheShards]cacheShard
}

// A cacheShard holds the entries whose points share their last hex digit.
type cacheShard struct {
	mu      sync.RWMutex
	entries trie.Trie
	offers  atomic.Uint32
	full    atomic.Bool
	// A shard admits writes until it first fills, so a small store is read from memory. It is then
	// emptied and admits only reads, because in a large store write admission only slows commits.
	writeAdmissionOff bool
}

func (cache *rowCache) shard(point *keyspace.Point) *cacheShard {
	return &cache.shards[point[pointSize-1]%cacheShards]
}

func (cache *rowCache) stripe(point *keyspace.Point) *atomic.Uint64 {
	return &cache.stripes[binary.BigEndian.Uint32(point[:])%cacheStripes]
}

func (cache *rowCache) changedAfter(commit uint64, point *keyspace.Point) bool {
	return cache.stripe(point).Load() > commit || cache.lastClear.Load() > commit
}

func (cache *rowCache) get(point *keyspace.Point, key string) (store.Entry, bool) {
	s := cache.shard(point)
	s.mu.RLock()
	defer s.mu.RUnlock()
	if cache.changedAfter(cache.lastCommit.Load(), point) {
		return store.Entry{}, false
	}
	return s.entries.Get(point, key)
}

// offer may cache e, which was read from the database after commit number commit completed.
func (cache *rowCache) offer(e *store.Entry, commit uint64) {
	s := cache.shard(&e.Point)
	if len(e.Key)+len(e.Value) > maxCachedSize || s.full.Load() && s.offers.Add(1)%cacheAdmissionInterval != 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !cache.changedAfter(commit, &e.Point) {
		s.put(e)
	}
}

// put inserts e, and evicts the entries that follow it on the ring, which is effectively random
// eviction.
func (s *cacheShard) put(e *store.Entry) {
	s.entries.Put(e)
	full := s.entries.HeapBytes() > rowCacheBytes/cacheShards-maxCachedSize
	if full && !s.writeAdmissionOff {
		s.entries, s.writeAdmissionOff, full = trie.Trie{}, true, false
	}
	s.full.Store(full)
	for s.entries.HeapBytes() > rowCacheBytes/cacheShards {
		next, _ := s.entries.Scan(keyspace.Arc{From: e.Point, To: e.Point}, store.Limit{Entries: 1})
		s.entries.Delete(&next[0].Point, next[0].Key)
	}
}

// writeThrough hides the entries that b changes while commit runs, and then updates them. It must
// not be called concurrently, or with a patch.
func (cache *rowCache) writeThrough(b *store.Batch, commit func() error) error {
	number := cache.lastCommit.Load() + 1
	defer cache.lastCommit.Store(number)
	for i := range b.Changes() {
		switch c := &b.Changes()[i]; c.Kind {
		case store.ChangePut, store.ChangeDelete:
			cache.stripe(&c.Entry.Point).Store(number)
		case store.ChangeClear:
			cache.lastClear.Store(number)
		case store.ChangePutRecord, store.ChangeDeleteRecord, store.ChangePatch:
		}
	}
	if err := commit(); err != nil {
		cache.clear(keyspace.Arc{}) // the database's state is unknown
		return err
	}
	isTransfer := b.HasClear() // a batch with a Clear is a range transfer, which does not predict reads
	for i := range b.Changes() {
		switch c := &b.Changes()[i]; c.Kind {
		case store.ChangePut, store.ChangeDelete:
			cache.shard(&c.Entry.Point).update(c, !isTransfer)
		case store.ChangeClear:
			cache.clear(*c.Arc)
		case store.ChangePutRecord, store.ChangeDeleteRecord, store.ChangePatch:
		}
	}
	return nil
}

func (s *cacheShard) update(c *store.Change, admitNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e := &c.Entry; {
	case c.Kind == store.ChangeDelete || len(e.Key)+len(e.Value) > maxCachedSize:
		s.entries.Delete(&e.Point, e.Key)
	case admitNew && !s.writeAdmissionOff || s.entries.Has(&e.Point, e.Key):
		s.put(e)
	}
}

func (cache *rowCache) clear(arc keyspace.Arc) {
	for i := range cache.shards {
		s := &cache.shards[i]
		s.mu.Lock()
		s.entries.ClearArc(arc)
		s.full.Store(false)
		s.mu.Unlock()
	}
}
