package pebblestore

import (
	"bytes"
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/scan"
)

// maxGets limits concurrent database Gets. Each may occupy a thread and twice its value's size in
// memory.
const maxGets = 16

// Get implements store.Reader.
func (s *Store) Get(point keyspace.Point, key string) (entry store.Entry, found bool, err error) {
	entry, _, found, err = s.GetUpTo(point, key, math.MaxInt)
	return entry, found, err
}

// Stat implements store.Reader.
func (s *Store) Stat(point keyspace.Point, key string) (entry store.Entry, size int, found bool, err error) {
	return s.GetUpTo(point, key, -1)
}

// GetUpTo implements store.LimitedGetter.
func (s *Store) GetUpTo(point keyspace.Point, key string, maxSize int) (entry store.Entry, size int, found bool, err error) {
	entry, found, known := s.Peek(point, key)
	size = len(entry.Value)
	if !known {
		commit := s.cache.lastCommit.Load()
		entry = store.Entry{Point: point, Key: key}
		info, err := s.readDatabase(&entry, maxSize)
		if !info.found || err != nil {
			return store.Entry{}, 0, false, err
		}
		size, found = info.size, true
		if size <= maxSize {
			s.cache.offer(&entry, commit)
		}
	}
	if size > maxSize {
		entry.Value = nil
	}
	return entry, size, found, nil
}

// readDatabase fills in e, given its Point and Key. e.Value is invalid if the value is over maxSize.
func (s *Store) readDatabase(e *store.Entry, maxSize int) (info rowInfo, err error) {
	s.getSemaphore <- struct{}{}
	defer func() { <-s.getSemaphore }()
	err = s.runOperation(func() error {
		row, closer, err := s.db.Get(makeEntryKey(e.Point, e.Key))
		if errors.Is(err, pebble.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if info, err = decodeEntryRow(row, e); err == nil && info.size <= maxSize {
			e.Value = bytes.Clone(e.Value)
		}
		if err = errors.Join(err, closer.Close()); err != nil || !info.chunked || info.size > maxSize {
			return err
		}
		// The entry row is read again, in the same snapshot as its chunks.
		return withRowReader(s.db, func(r *rowReader) (err error) {
			if info, err = r.readEntryRow(e); err != nil || info.size > maxSize {
				return err
			}
			return r.completeValue(e, info)
		})
	})
	return info, err
}

// completeValue replaces the e.Value that decodeEntryRow set with a copy of the whole value.
func (r *rowReader) completeValue(e *store.Entry, info rowInfo) error {
	if info.chunked {
		return r.readChunks(e, info)
	}
	e.Value = bytes.Clone(e.Value)
	return nil
}

// Peek implements store.Store. It consults only the write buffer and the row cache.
func (s *Store) Peek(point keyspace.Point, key string) (entry store.Entry, found, known bool) {
	if entry, found, known = s.buffer.get(&point, key); !known {
		entry, found = s.cache.get(&point, key)
		known = found
	}
	return entry, found, known && s.failure.ctx.Err() == nil
}

// forEachEntryRow positions iter at each entry of spans and calls visit, until visit returns an error.
func forEachEntryRow(iter *pebble.Iterator, spans []scan.Span, visit func() error) error {
	for _, span := range spans {
		lower, upper := computeRowBounds(entryRow, span)
		if err := forEachRow(iter, lower, upper, visit); err != nil {
			return err
		}
	}
	return nil
}

// Scan implements store.Reader.
func (s *Store) Scan(arc keyspace.Arc, limit store.Limit) ([]store.Entry, keyspace.Point, error) {
	result := scan.Page{Limit: limit, Through: arc.To}
	err := s.runOperation(func() error {
		if err := s.drainArc(arc); err != nil {
			return err
		}
		return ignoreStopIteration(withIterator(s.db, func(iter *pebble.Iterator, r *rowReader) error {
			return forEachEntryRow(iter, scan.SpansOf(arc), func() error { return addToPage(&result, iter, r) })
		}))
	})
	if err != nil {
		return nil, keyspace.Point{}, err
	}
	return result.Entries, result.Through, nil
}

// addToPage adds the entry at iter to page, or returns errStopIteration if page has ended.
func addToPage(page *scan.Page, iter *pebble.Iterator, r *rowReader) error {
	e, err := parseEntryKey(iter.Key())
	if err != nil {
		return err
	}
	if page.EndBefore(e.Point) {
		return errStopIteration
	}
	row, err := iter.ValueAndErr()
	if err != nil {
		return err
	}
	info, err := decodeEntryRow(row, &e)
	if err == nil && !page.Limit.KeysOnly {
		err = r.completeValue(&e, info)
	}
	page.Add(e)
	return err
}

// Records implements store.Reader.
func (s *Store) Records(prefix string) (records []store.Record, err error) {
	err = s.runOperation(func() error {
		s.buffer.mu.RLock()
		defer s.buffer.mu.RUnlock()
		records = s.buffer.records.List(prefix)
		return nil
	})
	return records, err
}
