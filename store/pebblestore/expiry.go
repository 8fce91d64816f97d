package pebblestore

import (
	"math"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

var (
	indexStart = makeExpiryPrefix(math.MinInt64, keyspace.Point{})
	indexEnd   = makeExpiryPrefix(math.MaxInt64, keyspace.LastPoint())
)

// An expiryIndex has one row for each entry of the database that expires, in order of time. Its
// fields are guarded by Store.drainMu.
type expiryIndex struct {
	// staleArcs were cleared in bulk, so their rows may have no entry until sweepStaleRows is done.
	staleArcs []keyspace.Arc

	// No row before cursor is an expired entry of cursorArcs. This lets an idle peer skip the scan, and
	// a busy one skip tombstones and the entries that other owners will delete.
	cursor     expiryPrefix
	cursorArcs []keyspace.Arc
	// lowestWritten is the first row that was written since the running scan took its snapshot.
	lowestWritten expiryPrefix

	scanMu sync.Mutex // serializes Expired; lock order: scanMu, then Store.drainMu
}

// updateExpiryIndex moves the index row of e.Key from the time old to next. Zero means no row.
func (w *rowWriter) updateExpiryIndex(e *store.Entry, old, next int64) {
	if old != 0 && old != next {
		prefix := makeExpiryPrefix(old, e.Point)
		w.key = append(append(w.key[:0], prefix[:]...), e.Key...)
		w.delete(w.key)
		w.store.garbageBytes += int64(rowOverhead + len(e.Key))
	}
	if next == 0 {
		return
	}
	prefix := makeExpiryPrefix(next, e.Point)
	if old != next {
		w.key = append(append(w.key[:0], prefix[:]...), e.Key...)
		w.set(w.key, nil)
	}
	// Also if the row exists: a scan skips it while the key is in the write buffer.
	w.store.expiry.cursor.lowerTo(&prefix)
	w.store.expiry.lowestWritten.lowerTo(&prefix)
}

// Expired implements store.Reader. It leaves the write buffer alone, so a short-lived entry never
// reaches the database.
func (s *Store) Expired(arcs []keyspace.Arc, now int64, limit int) (entries []store.Entry, err error) {
	err = s.runOperation(func() error {
		x := &s.expiry
		x.scanMu.Lock()
		defer x.scanMu.Unlock()

		s.drainMu.Lock()
		entries = s.buffer.puts.Expired(arcs, now, limit)
		expired := x.prepareScan(arcs)
		if len(entries) >= limit || now < expired.start.expires() {
			s.drainMu.Unlock()
			return nil
		}
		x.lowestWritten = indexEnd
		snapshot, err := newRowReader(s.db)
		s.drainMu.Unlock()
		if err != nil {
			return err
		}

		var cursor expiryPrefix
		err = snapshot.closeAfter(func(r *rowReader) (err error) {
			cursor, err = expired.run(r, now, limit-len(entries), func(e store.Entry) bool {
				isCurrent := !s.buffer.has(&e)
				if isCurrent {
					entries = append(entries, e)
				}
				return isCurrent
			})
			return err
		})
		if err == nil {
			s.drainMu.Lock()
			defer s.drainMu.Unlock()
			cursor.lowerTo(&x.lowestWritten)
			x.cursor, x.cursorArcs = cursor, listArcs(expired.arcs)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// An indexScan finds the expired entries of some arcs.
type indexScan struct {
	start           expiryPrefix
	arcs, staleArcs *keyspace.Map[bool]
}

// prepareScan returns a scan for a snapshot that is taken before drainMu is released.
func (x *expiryIndex) prepareScan(arcs []keyspace.Arc) indexScan {
	prepared := indexScan{indexStart, makeArcSet(arcs), makeArcSet(x.staleArcs)}
	if len(arcs) > 0 && slices.Equal(listArcs(prepared.arcs), x.cursorArcs) {
		prepared.start = x.cursor
	}
	return prepared
}

// run offers the entries that have expired at now to accept, until it has accepted limit. It returns
// the first row that was accepted or has not expired.
func (s *indexScan) run(r *rowReader, now int64, limit int, accept func(store.Entry) bool) (cursor expiryPrefix, err error) {
	cursor = indexEnd
	err = forEachIndexRow(r, s.start[:], func(prefix *expiryPrefix, key []byte) error {
		if prefix.expires() > now {
			cursor.lowerTo(prefix)
			return errStopIteration
		}
		if !s.arcs.At(prefix.point()) {
			return nil
		}
		e := store.Entry{Point: prefix.point(), Key: string(key[expiryKeyStart:]), Expires: prefix.expires()}
		if stale, err := isStale(r, s.staleArcs, &e); stale || err != nil || !accept(e) {
			return err
		}
		cursor.lowerTo(prefix)
		if limit--; limit == 0 {
			return errStopIteration
		}
		return nil
	})
	return cursor, ignoreStopIteration(err)
}

func forEachIndexRow(r *rowReader, start []byte, visit func(prefix *expiryPrefix, key []byte) error) error {
	return r.withIterator(func(iter *pebble.Iterator, _ *rowReader) error {
		return forEachRow(iter, start, []byte{expiryRow + 1}, func() error {
			if len(iter.Key()) < expiryKeyStart {
				return errMalformedRow
			}
			return visit((*expiryPrefix)(iter.Key()), iter.Key())
		})
	})
}
