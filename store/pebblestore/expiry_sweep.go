package pebblestore

import (
	"context"
	"slices"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// sweepStep limits the index rows that are checked per acquisition of drainMu.
const sweepStep = 1024

func (w *rowWriter) addStaleArc(arc keyspace.Arc) {
	w.setStaleArcs(append(w.store.expiry.staleArcs, arc))
}

func (w *rowWriter) setStaleArcs(arcs []keyspace.Arc) {
	var row []byte
	for _, arc := range arcs {
		row = append(append(row, arc.From[:]...), arc.To[:]...)
	}
	w.set([]byte{staleArcsRow}, row)
	w.store.expiry.staleArcs = arcs
}

func (s *Store) loadStaleArcs() error {
	return forEachRowOfType(s.db, staleArcsRow, func(_, row []byte) error {
		if len(row)%(2*pointSize) != 0 {
			return errMalformedRow
		}
		for arc := range slices.Chunk(row, 2*pointSize) {
			s.expiry.staleArcs = append(s.expiry.staleArcs, keyspace.Arc{From: keyspace.Point(arc), To: keyspace.Point(arc[pointSize:])})
		}
		return nil
	})
}

// isStale reports whether the index row e has outlived its entry.
func isStale(r *rowReader, staleArcs *keyspace.Map[bool], e *store.Entry) (bool, error) {
	if !staleArcs.At(e.Point) {
		return false, nil
	}
	info, err := r.lookUp(e)
	return info.expires != e.Expires, err
}

// sweepStaleRows deletes the index rows that bulk clears have left.
func (s *Store) sweepStaleRows(ctx context.Context) (err error) {
	s.drainMu.Lock()
	arcCount, arcs := len(s.expiry.staleArcs), makeArcSet(s.expiry.staleArcs)
	s.drainMu.Unlock()
	for next := indexStart[:]; arcCount > 0 && next != nil && err == nil && ctx.Err() == nil; {
		s.drainMu.Lock()
		err = s.writeRows(func(w *rowWriter) (err error) {
			if next, err = w.deleteStaleRows(arcs, next); err == nil && next == nil {
				w.setStaleArcs(s.expiry.staleArcs[arcCount:])
			}
			return err
		})
		s.drainMu.Unlock()
	}
	return err
}

// deleteStaleRows checks sweepStep rows from start, and returns the key of the next row, if any.
func (w *rowWriter) deleteStaleRows(arcs *keyspace.Map[bool], start []byte) (next []byte, err error) {
	rowCount := 0
	err = withRowReader(w.store.db, func(r *rowReader) error {
		return forEachIndexRow(r, start, func(prefix *expiryPrefix, key []byte) error {
			if rowCount++; rowCount > sweepStep {
				next = slices.Clone(key)
				return errStopIteration
			}
			stale, err := isStale(r, arcs, &store.Entry{Point: prefix.point(), Key: string(key[expiryKeyStart:]), Expires: prefix.expires()})
			if stale {
				w.delete(key)
				w.store.garbageBytes += int64(len(key))
			}
			return err
		})
	})
	return next, ignoreStopIteration(err)
}
