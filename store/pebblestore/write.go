package pebblestore

import (
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/rondo/rondo/store"
)

// rowOverhead estimates the disk space of a row, beyond its entry's key and value.
const rowOverhead = 48

// A rowWriter stages one atomic write to the database. It keeps the counts and the expiry index in
// step with the entries, so they are exact in whichever state a crash leaves the database. It may
// write each key once.
type rowWriter struct {
	store *Store
	batch *pebble.Batch
	key   []byte
}

// writeRows commits what fill stages. The write is not durable until the next flush. The caller must
// hold drainMu.
func (s *Store) writeRows(fill func(*rowWriter) error) error {
	w, garbageBytes := &rowWriter{store: s, batch: s.db.NewBatch()}, s.garbageBytes
	err := fill(w)
	if err == nil {
		s.segments.stageChanged(w)
		if s.garbageBytes != garbageBytes {
			w.set([]byte{garbageRow}, binary.AppendVarint(nil, s.garbageBytes))
		}
		err = w.batch.Commit(pebble.NoSync)
	}
	if err = errors.Join(err, w.batch.Close()); err == nil {
		err = s.splitSegments()
	}
	return s.latchError(s.translateError(err)) // the counts in memory may be ahead of the database
}

// Only an indexed batch can return an error from these.

func (w *rowWriter) set(key, value []byte)           { _ = w.batch.Set(key, value, nil) }
func (w *rowWriter) delete(key []byte)               { _ = w.batch.Delete(key, nil) }
func (w *rowWriter) deleteRange(lower, upper []byte) { _ = w.batch.DeleteRange(lower, upper, nil) }

// writeEntries writes puts and deletes of distinct keys to the database. The caller must hold drainMu.
func (s *Store) writeEntries(b *store.Batch) error {
	changes := b.Changes()
	replaced, err := s.lookUpReplaced(changes)
	if err != nil {
		return err
	}
	return s.cache.writeThrough(b, func() error {
		return s.writeRows(func(w *rowWriter) error {
			for i := range changes {
				if e := &changes[i].Entry; changes[i].Kind == store.ChangePut {
					w.putEntry(e, replaced[i])
				} else if replaced[i].found {
					w.deleteEntry(e, replaced[i])
				}
			}
			return nil
		})
	})
}

// writeRecords replaces all metadata records in the database. The caller must hold drainMu.
func (s *Store) writeRecords() error {
	return s.writeRows(func(w *rowWriter) error {
		w.deleteRange([]byte{recordRow}, []byte{recordRow + 1})
		for _, record := range s.buffer.records.List("") {
			w.set(makeRecordKey(record.Name), record.Data)
		}
		return nil
	})
}

func (w *rowWriter) putEntry(e *store.Entry, old rowInfo) {
	info := rowInfo{found: true, chunked: len(e.Value) > maxWholeValue, size: len(e.Value), expires: e.Expires}
	if info.chunked {
		w.putChunks(e)
	} else {
		row := w.batch.SetDeferred(entryKeyStart+len(e.Key), payloadStart+len(e.Value))
		appendEntryKey(row.Key[:0], e.Point, e.Key)
		_ = append(appendHeader(append(row.Value[:0], layoutWhole), e), e.Value...)
		_ = row.Finish()
	}
	w.updateDependentRows(e, old, info)
	w.addGarbage(e, old)
}

func (w *rowWriter) deleteEntry(e *store.Entry, old rowInfo) {
	w.key = appendEntryKey(w.key[:0], e.Point, e.Key)
	w.delete(w.key)
	w.updateDependentRows(e, old, rowInfo{})
	w.addGarbage(e, old)
}

func (w *rowWriter) addGarbage(e *store.Entry, old rowInfo) {
	if old.found {
		w.store.garbageBytes += int64(rowOverhead + len(e.Key) + old.size)
	}
}

// updateDependentRows adjusts everything but the entry row and the new chunks, when the entry of
// e.Key changes from old to next.
func (w *rowWriter) updateDependentRows(e *store.Entry, old, next rowInfo) {
	w.store.segments.update(e, old, next)
	w.updateExpiryIndex(e, old.expires, next.expires)
	for part := next.countChunks(); part < old.countChunks(); part++ {
		w.delete(w.buildPartKey(e, part))
	}
	if next.isInBlob() && next.expires != 0 {
		w.set(w.buildPartKey(e, expiryPart), binary.BigEndian.AppendUint64(nil, uint64(next.expires)))
	} else if old.isInBlob() && old.expires != 0 {
		w.delete(w.buildPartKey(e, expiryPart))
	}
}

// buildPartKey returns a key that is valid until w builds another.
func (w *rowWriter) buildPartKey(e *store.Entry, part uint32) []byte {
	w.key = appendPartKey(w.key[:0], e, part)
	return w.key
}
