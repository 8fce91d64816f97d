package pebblestore

import (
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/scan"
	"github.com/rondo/rondo/store/internal/trie"
)

// Clear deletes an arc within these limits row by row, and a larger one with range tombstones.
// Each range tombstone slows all reads until it is flushed, so a range transfer must not create
// thousands. However, it is a single write and frees whole tables at once.
const (
	smallArcKeys  = 4096
	smallArcBytes = 32 << 20
)

// applyClears atomically replaces the contents of the arcs that b clears, so that a reader never
// misses a key that b puts back. It returns the changes outside those arcs.
func (s *Store) applyClears(b *store.Batch) (remaining []store.Change, err error) {
	cleared := makeArcSet(b.ClearedArcs())
	var contents trie.Trie
	for i := range b.Changes() {
		switch c := &b.Changes()[i]; {
		case c.Kind == store.ChangePutRecord, c.Kind == store.ChangeDeleteRecord, c.Kind != store.ChangeClear && !cleared.At(c.Entry.Point):
			remaining = append(remaining, *c)
		default:
			contents.Apply(c)
		}
	}
	var replacement store.Batch
	arcs := listArcs(cleared)
	for _, arc := range arcs {
		replacement.Clear(arc)
	}
	entries, _ := contents.Scan(keyspace.Arc{}, store.Limit{})
	for _, e := range entries {
		replacement.Put(e)
	}
	err = s.cache.writeThrough(&replacement, func() error {
		return s.writeRows(func(w *rowWriter) error {
			err := w.clearArcs(arcs)
			for i := range entries {
				w.putEntry(&entries[i], rowInfo{})
			}
			return err
		})
	})
	for _, arc := range arcs {
		s.buffer.discardArc(arc)
	}
	return remaining, err
}

func makeArcSet(arcs []keyspace.Arc) *keyspace.Map[bool] {
	set := new(keyspace.Map[bool])
	for _, arc := range arcs {
		set.Set(arc, true)
	}
	return set
}

// listArcs returns the maximal arcs of set.
func listArcs(set *keyspace.Map[bool]) (arcs []keyspace.Arc) {
	for arc, included := range set.All() {
		if included {
			arcs = append(arcs, arc)
		}
	}
	return arcs
}

func (w *rowWriter) clearArcs(arcs []keyspace.Arc) error {
	var rowSpans []scan.Span
	for _, arc := range arcs {
		for _, span := range scan.SpansOf(arc) {
			inner, innerSpan, edges := w.store.segments.divide(span)
			if usage := sumSegments(inner).usage; usage.Keys > smallArcKeys || usage.Bytes > smallArcBytes {
				w.clearSegments(inner, innerSpan, usage)
				rowSpans = append(rowSpans, edges...)
			} else {
				rowSpans = append(rowSpans, span)
			}
		}
	}
	return forEachEntryInfo(w.store.db, rowSpans, w.deleteEntry)
}

// clearSegments removes the entries of the segments that make up span, without reading them.
func (w *rowWriter) clearSegments(segments []*segment, span scan.Span, usage store.Usage) {
	w.deleteRange(computeRowBounds(entryRow, span))
	w.deleteRange(computeRowBounds(partRow, span))
	w.addStaleArc(keyspace.Arc{From: span.Low.Previous(), To: span.High})
	w.store.garbageBytes += estimateDiskBytes(usage)
	for _, cleared := range segments {
		cleared.counts = counts{}
		w.store.segments.setSummary(cleared, nil)
		w.store.segments.markChanged(cleared)
	}
}
