package pebblestore

import (
	"sync"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/metadata"
	"github.com/rondo/rondo/store/internal/trie"
)

// A writeBuffer holds the changes that are logged but not yet in the database. Pebble ingests them
// several times faster in sorted order, and repeated writes to a key are coalesced. Writers hold
// Store.drainMu, and so may read without mu.
type writeBuffer struct {
	mu            sync.RWMutex
	puts, deletes trie.Trie    // no key is in both
	records       metadata.Set // all metadata records, including those in the database
}

func (w *writeBuffer) heapBytes() int64 { return w.puts.HeapBytes() + w.deletes.HeapBytes() }

func (w *writeBuffer) get(point *keyspace.Point, key string) (e store.Entry, found, known bool) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	e, found = w.puts.Get(point, key)
	return e, found, found || w.deletes.Has(point, key)
}

func (w *writeBuffer) has(e *store.Entry) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.puts.Has(&e.Point, e.Key) || w.deletes.Has(&e.Point, e.Key)
}

// applyLeading applies changes up to the first that needs the database, and returns the rest. None
// may be a ChangeClear.
func (w *writeBuffer) applyLeading(changes []store.Change) []store.Change {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range changes {
		switch c, e := &changes[i], &changes[i].Entry; {
		case c.Kind == store.ChangePutRecord || c.Kind == store.ChangeDeleteRecord:
			w.records.Apply(c)
		case c.Kind == store.ChangeDelete:
			w.puts.Delete(&e.Point, e.Key)
			w.deletes.Put(e)
		case c.Kind == store.ChangePatch && w.deletes.Has(&e.Point, e.Key):
		case int(c.Offset)+len(e.Value) > maxWholeValue, c.Kind == store.ChangePatch && !w.puts.Has(&e.Point, e.Key):
			return changes[i:]
		default:
			w.deletes.Delete(&e.Point, e.Key)
			w.puts.Apply(c)
		}
	}
	return nil
}

// collectFirst adds the changes at the start of arc to b, up to limit, and returns the arc that
// they cover.
func (w *writeBuffer) collectFirst(arc keyspace.Arc, limit store.Limit, b *store.Batch) keyspace.Arc {
	var deletes, puts []store.Entry
	deletes, arc.To = w.deletes.Scan(arc, limit)
	puts, arc.To = w.puts.Scan(arc, limit)
	for _, e := range puts {
		b.Put(e)
	}
	for _, e := range deletes {
		if arc.Contains(e.Point) {
			b.Delete(e.Point, e.Key)
		}
	}
	return arc
}

func (w *writeBuffer) discardArc(arc keyspace.Arc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.puts.ClearArc(arc)
	w.deletes.ClearArc(arc)
}

func (w *writeBuffer) discardKey(e *store.Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.puts.Delete(&e.Point, e.Key)
	w.deletes.Delete(&e.Point, e.Key)
}
