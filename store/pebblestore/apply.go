package pebblestore

import (
	"slices"

	"github.com/rondo/rondo/store"
)

// apply makes a logged batch visible to readers.
//
// Replay may apply a batch to a database that already has it, and later ones. The result is the
// same: every change overwrites what it wrote before, and none depends on the bytes that it finds.
func (s *Store) apply(b *store.Batch) (err error) {
	s.drainMu.Lock()
	defer s.drainMu.Unlock()
	changes := b.Changes()
	if b.HasClear() {
		changes, err = s.applyClears(b)
	}
	s.buffer.puts.PrefetchBatch(b)
	for err == nil && len(changes) > 0 {
		if changes = s.buffer.applyLeading(changes); len(changes) > 0 {
			changes, err = changes[1:], s.applyUnbuffered(&changes[0])
		}
	}
	for err == nil && s.buffer.heapBytes() > s.logSize/2 {
		err = s.drainNext()
	}
	return err
}

// applyUnbuffered applies a put or a patch that the write buffer cannot apply by itself.
func (s *Store) applyUnbuffered(c *store.Change) error {
	e := &c.Entry
	if c.Kind == store.ChangePut {
		return s.putEntry(*e)
	}
	if old, found, _ := s.Peek(e.Point, e.Key); found {
		return s.putEntry(old.Patched(e, int(c.Offset)))
	}
	return withRowReader(s.db, func(r *rowReader) error {
		old := store.Entry{Point: e.Point, Key: e.Key}
		switch info, err := r.readEntryRow(&old); {
		case err != nil || !info.found:
			return err
		case info.chunked: // and so in neither the buffer nor the cache
			return s.writeRows(func(w *rowWriter) error { return w.patchChunks(r, e, int(c.Offset), info, slices.Clone(old.Value)) })
		default:
			return s.putEntry(old.Patched(e, int(c.Offset)))
		}
	})
}

func (s *Store) putEntry(e store.Entry) error {
	var b store.Batch
	b.Put(e)
	if len(s.buffer.applyLeading(b.Changes())) == 0 {
		return nil
	}
	if err := s.writeEntries(&b); err != nil {
		return err
	}
	s.buffer.discardKey(&e)
	return nil
}
