// Package memstore is the in-memory storage engine.
package memstore

import (
	"sync"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/metadata"
	"github.com/rondo/rondo/store/internal/trie"
)

// A Store is an in-memory store.Store. It is deterministic and never returns an error.
type Store struct {
	maxBytes int64

	mu      sync.RWMutex
	entries trie.Trie
	records metadata.Set
}

var _ store.Store = (*Store)(nil)

// New returns an empty store that reports Full once its estimated heap size exceeds
// maxBytes. Zero means no limit.
func New(maxBytes int64) *Store { return &Store{maxBytes: maxBytes} }

// Clone returns an independent store with the same contents and limit.
func (s *Store) Clone() *Store {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return &Store{maxBytes: s.maxBytes, entries: s.entries.Clone(), records: s.records.Clone()}
}

// Get implements store.Reader.
func (s *Store) Get(point keyspace.Point, key string) (store.Entry, bool, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, found := s.entries.Get(&point, key)
	return e, found, nil
}

// Stat implements store.Reader.
func (s *Store) Stat(point keyspace.Point, key string) (store.Entry, int, bool, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, size, found := s.entries.Stat(&point, key)
	return e, size, found, nil
}

// Prefetch loads the entries at points into the CPU cache, to speed up the Gets that follow.
func (s *Store) Prefetch(points []keyspace.Point) {
	if len(points) > 1 {
		s.mu.RLock()
		defer s.mu.RUnlock()
		s.entries.Prefetch(points)
	}
}

// Peek implements store.Store. known is always true.
func (s *Store) Peek(point keyspace.Point, key string) (entry store.Entry, found, known bool) {
	entry, found, _ = s.Get(point, key)
	return entry, found, true
}

// Scan implements store.Reader.
func (s *Store) Scan(arc keyspace.Arc, limit store.Limit) ([]store.Entry, keyspace.Point, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	entries, through := s.entries.Scan(arc, limit)
	for i := range entries {
		entries[i].Value = trie.CloneIfInline(entries[i].Value)
	}
	return entries, through, nil
}

// Usage implements store.Reader.
func (s *Store) Usage(arc keyspace.Arc) (store.Usage, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries.Usage(arc), nil
}

// CountKeys implements store.Reader.
func (s *Store) CountKeys(arcs []keyspace.Arc, now int64) (counts store.KeyCounts, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, arc := range arcs {
		s.entries.CountKeys(arc, now, &counts)
	}
	return counts, nil
}

// Expired implements store.Reader.
func (s *Store) Expired(arcs []keyspace.Arc, now int64, limit int) ([]store.Entry, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries.Expired(arcs, now, limit), nil
}

// Records implements store.Reader.
func (s *Store) Records(prefix string) ([]store.Record, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.records.List(prefix), nil
}

// Commit implements store.Store. It copies keys and values, which are often small slices of large
// network frames.
func (s *Store) Commit(b *store.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries.PrefetchBatch(b)
	for i := range b.Changes() {
		if c := &b.Changes()[i]; c.Kind == store.ChangePutRecord || c.Kind == store.ChangeDeleteRecord {
			s.records.Apply(c)
		} else {
			s.entries.Apply(c)
		}
	}
	return nil
}

// Full implements store.Store.
func (s *Store) Full() bool {
	if s.maxBytes <= 0 {
		return false // without the lock, because every commit is followed by this call
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries.HeapBytes()+s.records.HeapBytes() > s.maxBytes
}

// Close implements store.Store. There is nothing to release, and the store stays usable.
func (s *Store) Close() error { return nil }
