package trie

import (
	"sort"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/scan"
)

// A window is a span restricted to one trie node. A bound is nil if it lies outside the node, so
// only the nodes on two root-to-leaf paths are partly covered.
type window struct {
	low, high *keyspace.Point
	depth     int
}

func newWindow(s *scan.Span) window { return window{low: &s.Low, high: &s.High} }

func (w window) coversNode() bool { return w.low == nil && w.high == nil }

// children yields the index and window of each child that w overlaps.
func (w window) children(yield func(int, window) bool) {
	first, last := 0, fanout-1
	if w.low != nil {
		first = digitAt(w.low, w.depth)
	}
	if w.high != nil {
		last = digitAt(w.high, w.depth)
	}
	for i := first; i <= last; i++ {
		child := window{depth: w.depth + 1}
		if i == first {
			child.low = w.low
		}
		if i == last {
			child.high = w.high
		}
		if !yield(i, child) {
			return
		}
	}
}

// slotRange returns the range of l's slots that lie in w.
func (w window) slotRange(l *leaf) (start, end int) {
	end = len(l.slots)
	if w.low != nil {
		start = sort.Search(end, func(i int) bool { return l.point(i).Compare(*w.low) >= 0 })
	}
	if w.high != nil {
		end = sort.Search(end, func(i int) bool { return l.point(i).Compare(*w.high) > 0 })
	}
	return start, end
}

// walk visits the entries of arc clockwise until visit returns false. It skips subtrees for which
// enter returns false. Values are valid only until the next write.
func (t *Trie) walk(arc keyspace.Arc, enter func(*Trie, window) bool, visit func(store.Entry) bool) {
	for _, s := range scan.SpansOf(arc) {
		if !t.walkWindow(newWindow(&s), enter, visit) {
			return
		}
	}
}

func (t *Trie) walkWindow(w window, enter func(*Trie, window) bool, visit func(store.Entry) bool) bool {
	if !enter(t, w) {
		return true
	}
	if t.children != nil {
		for i, child := range w.children {
			if !t.children[i].walkWindow(child, enter, visit) {
				return false
			}
		}
		return true
	}
	start, end := w.slotRange(&t.leaf)
	for i := start; i < end; i++ {
		if !visit(t.entry(i)) {
			return false
		}
	}
	return true
}

// Scan is Reader.Scan, but its values are valid only until the next write.
func (t *Trie) Scan(arc keyspace.Arc, limit store.Limit) ([]store.Entry, keyspace.Point) {
	result := scan.Page{Limit: limit, Through: arc.To}
	t.walk(arc,
		func(t *Trie, _ window) bool { return t.usage.Keys > 0 },
		func(e store.Entry) bool {
			if result.EndBefore(e.Point) {
				return false
			}
			result.Add(e)
			return true
		})
	return result.Entries, result.Through
}

// Usage returns the key count and data size of arc. It visits only the entries near the ends of arc.
func (t *Trie) Usage(arc keyspace.Arc) store.Usage {
	var total store.Usage
	t.walk(arc,
		func(t *Trie, w window) bool {
			if w.coversNode() {
				total.Add(t.usage)
			}
			return !w.coversNode()
		},
		func(e store.Entry) bool {
			total.Add(e.Usage())
			return true
		})
	return total
}

// CountKeys adds the keys of arc that have not expired at now to counts.
func (t *Trie) CountKeys(arc keyspace.Arc, now int64, counts *store.KeyCounts) {
	t.walk(arc,
		func(t *Trie, w window) bool {
			if !w.coversNode() || t.children == nil {
				return true
			}
			counts.Add(0, t.usage.Keys)
			for namespace, count := range t.qualified {
				counts.Add(store.Namespace(namespace), count)
				counts.Add(0, -count)
			}
			return false
		},
		func(e store.Entry) bool {
			counts.AddKey(e.Key, 1)
			return true
		})
	t.walkExpired(arc, now, func(e store.Entry) bool {
		counts.AddKey(e.Key, -1)
		return true
	})
}

// Expired is Reader.Expired.
func (t *Trie) Expired(arcs []keyspace.Arc, now int64, limit int) (entries []store.Entry) {
	for i := 0; i < len(arcs) && len(entries) < limit; i++ {
		t.walkExpired(arcs[i], now, func(e store.Entry) bool {
			entries = append(entries, store.Entry{Point: e.Point, Key: e.Key, Expires: e.Expires})
			return len(entries) < limit
		})
	}
	return entries
}

func (t *Trie) walkExpired(arc keyspace.Arc, now int64, visit func(store.Entry) bool) {
	t.walk(arc,
		func(t *Trie, _ window) bool { return t.earliestExpiry != 0 && t.earliestExpiry <= now },
		func(e store.Entry) bool { return !e.ExpiredAt(now) || visit(e) })
}

// ClearArc removes every entry of arc.
func (t *Trie) ClearArc(arc keyspace.Arc) {
	for _, s := range scan.SpansOf(arc) {
		t.clear(newWindow(&s))
	}
}

// clear removes the entries in w, dropping whole subtrees where it can.
func (t *Trie) clear(w window) {
	switch {
	case w.coversNode():
		*t = Trie{}
	case t.children != nil:
		for i, child := range w.children {
			t.children[i].clear(child)
		}
	default:
		t.remove(w.slotRange(&t.leaf))
	}
	t.recount()
	t.rebalance(w.depth)
}
