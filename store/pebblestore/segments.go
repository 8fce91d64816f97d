package pebblestore

import (
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/rondo/rondo/internal/resources"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/scan"
)

// A segment is split into pieces of pieceWeight once it exceeds splitWeight, and is merged with its
// predecessor if together they are below mergeWeight. See counts.weight.
const (
	splitWeight = 2048
	pieceWeight = splitWeight / 8
	mergeWeight = pieceWeight / 2
	// A row of this size takes about twice as long to scan as an empty one.
	bytesPerWeight = 512
)

// counts describes a set of entries in the database.
type counts struct {
	usage store.Usage
	keys  store.KeyCounts
}

// addEntry adds sign times an entry with a value of size bytes.
func (c *counts) addEntry(key string, size int, sign int64) {
	c.usage.Add(store.Usage{Keys: sign, Bytes: sign * int64(len(key)+size)})
	c.keys.AddKey(key, sign)
}

func (c *counts) add(other *counts) {
	c.usage.Add(other.usage)
	c.keys.AddAll(other.keys)
}

// weight estimates the cost of scanning the entries, in small rows. A scan reads no blob file.
func (c *counts) weight() int64 {
	return max(c.usage.Keys, min(c.usage.Bytes, c.usage.Keys*largeValue)/bytesPerWeight)
}

// A segment counts the entries from its first point up to the next segment. The counts of an arc
// are those of the segments inside it, plus a scan of the two at its ends, whose size is bounded.
type segment struct {
	first keyspace.Point
	counts
	changed bool

	summary      *keySummary // nil unless loaded
	summaryBytes int64
	lookupCount  int64 // while there is no summary
}

// A segmentTable divides the ring into segments. It is guarded by Store.drainMu.
type segmentTable struct {
	sorted    []*segment // the first one starts at point zero
	changed   []*segment // since the last write
	oversized []*segment
	lastIndex int // where search looks first, as writes are mostly in order

	// Writes to the segments whose summaries exceed summaryLimit look up their keys in the database.
	summaryBytes, summaryLimit int64
}

func makeSegmentKey(first keyspace.Point) []byte { return append([]byte{segmentRow}, first[:]...) }

func (c *counts) encode() []byte {
	row := binary.AppendVarint(nil, c.usage.Bytes)
	for _, count := range c.keys {
		row = binary.AppendVarint(row, count)
	}
	return row
}

func decodeSegment(key, row []byte) (*segment, error) {
	var numbers []int64
	for len(row) > 0 {
		number, width := binary.Varint(row)
		if width <= 0 {
			return nil, errMalformedRow
		}
		numbers, row = append(numbers, number), row[width:]
	}
	if len(key) != 1+pointSize || len(numbers) == 0 {
		return nil, errMalformedRow
	}
	decoded := &segment{first: keyspace.Point(key[1:]), counts: counts{store.Usage{Bytes: numbers[0]}, numbers[1:]}}
	for _, count := range decoded.keys {
		decoded.usage.Keys += count
	}
	return decoded, nil
}

func (t *segmentTable) load(db *pebble.DB) error {
	t.sorted, t.summaryLimit = []*segment{{}}, resources.ProcessBudget().StoreCacheBytes
	return forEachRowOfType(db, segmentRow, func(key, row []byte) error {
		decoded, err := decodeSegment(key, row)
		if err == nil && decoded.first == (keyspace.Point{}) {
			t.sorted[0] = decoded
		} else if err == nil {
			t.sorted = append(t.sorted, decoded)
		}
		return err
	})
}

// search returns the index of the segment that contains point.
func (t *segmentTable) search(point keyspace.Point) int {
	if i := t.lastIndex; i+1 < len(t.sorted) && t.sorted[i].first.Compare(point) <= 0 && point.Compare(t.sorted[i+1].first) < 0 {
		return i
	}
	i, found := slices.BinarySearchFunc(t.sorted, point, func(s *segment, p keyspace.Point) int { return s.first.Compare(p) })
	if !found {
		i--
	}
	t.lastIndex = i
	return i
}

func (t *segmentTable) spanOf(i int) scan.Span {
	if i+1 == len(t.sorted) {
		return scan.Span{Low: t.sorted[i].first, High: keyspace.LastPoint()}
	}
	return scan.Span{Low: t.sorted[i].first, High: t.sorted[i+1].first.Previous()}
}

// divide returns the segments that lie inside span, their own span, and the parts of span outside them.
func (t *segmentTable) divide(span scan.Span) (inner []*segment, innerSpan scan.Span, edges []scan.Span) {
	first, last := t.search(span.Low), t.search(span.High)
	if t.spanOf(first).Low != span.Low {
		first++
	}
	if t.spanOf(last).High != span.High {
		last--
	}
	if first > last {
		return nil, innerSpan, []scan.Span{span}
	}
	innerSpan = scan.Span{Low: t.spanOf(first).Low, High: t.spanOf(last).High}
	if innerSpan.Low != span.Low {
		edges = append(edges, scan.Span{Low: span.Low, High: innerSpan.Low.Previous()})
	}
	if innerSpan.High != span.High {
		edges = append(edges, scan.Span{Low: innerSpan.High.Next(), High: span.High})
	}
	return t.sorted[first : last+1], innerSpan, edges
}

func sumSegments(segments []*segment) (sum counts) {
	for _, s := range segments {
		sum.add(&s.counts)
	}
	return sum
}

// update records that the entry of e.Key changes from old to next.
func (t *segmentTable) update(e *store.Entry, old, next rowInfo) {
	if old == next {
		return
	}
	s := t.sorted[t.search(e.Point)]
	if s.summary != nil {
		s.summary.set(e, next)
		t.setSummary(s, s.summary)
	}
	if old.found == next.found && old.size == next.size {
		return
	}
	if old.found {
		s.addEntry(e.Key, old.size, -1)
	}
	if next.found {
		s.addEntry(e.Key, next.size, 1)
	}
	t.markChanged(s)
}

func (t *segmentTable) markChanged(s *segment) {
	if !s.changed {
		s.changed, t.changed = true, append(t.changed, s)
	}
}

// stageChanged writes the changed segments, merges the small ones, and lists the oversized ones.
func (t *segmentTable) stageChanged(w *rowWriter) {
	for len(t.changed) > 0 {
		s := t.changed[len(t.changed)-1]
		s.changed, t.changed = false, t.changed[:len(t.changed)-1]
		if i := t.search(s.first); i > 0 && t.sorted[i-1].weight()+s.weight() < mergeWeight {
			t.sorted[i-1].add(&s.counts)
			t.markChanged(t.sorted[i-1])
			t.setSummary(t.sorted[i-1], nil)
			t.setSummary(s, nil)
			t.sorted = slices.Delete(t.sorted, i, i+1)
			w.delete(makeSegmentKey(s.first))
			continue
		}
		w.set(makeSegmentKey(s.first), s.encode())
		if s.weight() > splitWeight {
			t.oversized = append(t.oversized, s)
		}
	}
}

// splitSegments splits the oversized segments. The caller must hold drainMu.
func (s *Store) splitSegments() error {
	t := &s.segments
	if len(t.oversized) == 0 {
		return nil
	}
	oversized := t.oversized
	t.oversized = nil
	return s.writeRows(func(w *rowWriter) error {
		for _, whole := range oversized {
			i := t.search(whole.first)
			pieces, err := scanSegments(s.db, t.spanOf(i), pieceWeight)
			if err != nil {
				return err
			}
			t.sorted = slices.Replace(t.sorted, i, i+1, pieces...)
			t.setSummary(whole, nil)
			for _, piece := range pieces {
				t.setSummary(piece, piece.summary)
				w.set(makeSegmentKey(piece.first), piece.encode())
			}
		}
		return nil
	})
}

// scanSegments divides the entries of span into segments of about weight, each with a summary.
func scanSegments(db *pebble.DB, span scan.Span, weight int64) ([]*segment, error) {
	piece, previous := &segment{first: span.Low, summary: new(keySummary)}, span.Low
	pieces := []*segment{piece}
	err := forEachEntryInfo(db, []scan.Span{span}, func(e *store.Entry, info rowInfo) {
		if piece.weight() >= weight && e.Point != previous {
			piece = &segment{first: e.Point, summary: new(keySummary)}
			pieces = append(pieces, piece)
		}
		piece.addEntry(e.Key, info.size, 1)
		piece.summary.set(e, info)
		previous = e.Point
	})
	return pieces, err
}
