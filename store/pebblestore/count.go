package pebblestore

import (
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/scan"
)

// Usage implements store.Reader.
func (s *Store) Usage(arc keyspace.Arc) (store.Usage, error) {
	total, err := s.count([]keyspace.Arc{arc}, nil)
	return total.usage, err
}

// CountKeys implements store.Reader.
func (s *Store) CountKeys(arcs []keyspace.Arc, now int64) (store.KeyCounts, error) {
	total, err := s.count(arcs, &now)
	return total.keys, err
}

// count returns the counts of arcs. If now is set, their keys exclude the entries expired at now.
func (s *Store) count(arcs []keyspace.Arc, now *int64) (total counts, err error) {
	err = s.runOperation(func() error {
		// During the drain, the cursor may pass rows whose deletion stays in the write buffer.
		s.drainMu.Lock()
		earlierStart := s.expiry.prepareScan(arcs).start
		s.drainMu.Unlock()
		for _, arc := range arcs {
			if err := s.drainArc(arc); err != nil {
				return err
			}
		}
		// The snapshot must match the segments, but reading it need not block commits.
		var edges []scan.Span
		s.drainMu.Lock()
		for _, arc := range arcs {
			for _, span := range scan.SpansOf(arc) {
				inner, _, spanEdges := s.segments.divide(span)
				total.add(new(sumSegments(inner)))
				edges = append(edges, spanEdges...)
			}
		}
		expired := s.expiry.prepareScan(arcs)
		expired.start.lowerTo(&earlierStart)
		snapshot, err := newRowReader(s.db)
		s.drainMu.Unlock()
		if err != nil {
			return err
		}
		return snapshot.closeAfter(func(r *rowReader) error {
			if err := total.addRows(r, edges); err != nil || now == nil {
				return err
			}
			_, err := expired.run(r, *now, math.MaxInt, func(e store.Entry) bool {
				total.keys.AddKey(e.Key, -1)
				return true
			})
			return err
		})
	})
	if err != nil {
		return counts{}, err
	}
	return total, nil
}

func (c *counts) addRows(r *rowReader, spans []scan.Span) error {
	return r.withIterator(func(iter *pebble.Iterator, _ *rowReader) error {
		return forEachEntryRow(iter, spans, func() error {
			info, err := describeSize(iter)
			if err == nil {
				c.addEntry(string(iter.Key()[entryKeyStart:]), info.size, 1)
			}
			return err
		})
	})
}
