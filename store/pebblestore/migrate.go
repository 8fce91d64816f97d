package pebblestore

import (
	"bytes"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/rondo/rondo/store"
)

// The row types of format 2.
const (
	legacyEntryRow  = 'e' // point, unescaped key → epoch, counter, expiry, value
	legacyExpiryRow = 'x'
)

// isMigrated reports whether the database and its logs are in currentFormat.
func (s *Store) isMigrated() (migrated bool, err error) {
	err = forEachRowOfType(s.db, migratedRow, func(_, _ []byte) error { migrated = true; return nil })
	return migrated, err
}

func (s *Store) markMigrated() error { return s.db.Set([]byte{migratedRow}, nil, pebble.NoSync) }

// migrate converts a store of format 2. Each step leaves a state from which the next open can
// continue, and the first makes older releases reject the directory.
func (s *Store) migrate() error {
	if err := s.dir.upgradeFormatFile(); err != nil {
		return s.latchError(err)
	}
	s.compactions.prompt.Store(true)
	defer s.compactions.prompt.Store(false)
	return runSteps(
		s.moveLegacyRows,
		func() error { return s.replayLogs(escapeKeys) },
		func() error { return s.flushThrough(logOffset{log: s.log.number + 1}) },
		s.markMigrated, // durable before Open returns, and so before any commit
	)
}

// moveLegacyRows rewrites the entries, which also counts and indexes them.
func (s *Store) moveLegacyRows() error {
	for start := []byte{legacyEntryRow}; start[0] == legacyEntryRow; {
		end := []byte{legacyEntryRow + 1}
		err := s.writeRows(func(w *rowWriter) error {
			err := withIterator(s.db, func(iter *pebble.Iterator, _ *rowReader) error {
				return forEachRow(iter, start, end, func() error {
					if int64(w.batch.Len()) >= s.logSize/16 {
						end = bytes.Clone(iter.Key())
						return errStopIteration
					}
					return w.convertLegacyRow(iter)
				})
			})
			w.deleteRange(start, end)
			return ignoreStopIteration(err)
		})
		if s.measureSpace(); err == nil && s.space.full.Load() {
			err = s.db.Compact(context.Background(), []byte{legacyEntryRow}, end, false) // there is no space for two copies
		}
		if err != nil {
			return err
		}
		start = end
	}
	return s.db.DeleteRange([]byte{legacyExpiryRow}, []byte{legacyExpiryRow + 1}, pebble.NoSync)
}

func (w *rowWriter) convertLegacyRow(iter *pebble.Iterator) error {
	e, err := parseEntryKey(iter.Key())
	if err != nil {
		return err
	}
	row, err := iter.ValueAndErr()
	if err != nil {
		return err
	}
	if err := decodeHeaderAndValue(row, &e); err != nil {
		return err
	}
	e.Key = store.QualifyKey(0, e.Key)
	w.putEntry(&e, rowInfo{})
	w.store.garbageBytes += estimateDiskBytes(e.Usage())
	return nil
}

// escapeKeys converts a batch from a log of format 2.
func escapeKeys(b *store.Batch) {
	for i := range b.Changes() {
		if c := &b.Changes()[i]; c.Kind != store.ChangePutRecord && c.Kind != store.ChangeDeleteRecord {
			c.Entry.Key = store.QualifyKey(0, c.Entry.Key)
		}
	}
}
