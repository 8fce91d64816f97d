package keyspace

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

// A Map gives every point a value, and stores each run of equal values once.
// The zero Map gives every point the zero value.
type Map[V comparable] struct {
	// Sorted by end. Each run starts where the one before it ends, the first
	// where the last ends, and neighbors differ.
	runs []run[V]
}

type run[V comparable] struct {
	end   Point
	value V
}

// Len returns the number of runs.
func (m *Map[V]) Len() int { return max(1, len(m.runs)) }

// Clone returns a map that shares no storage with m.
func (m *Map[V]) Clone() Map[V] { return Map[V]{slices.Clone(m.runs)} }

// search returns the index of the first run that ends at or above p, if any does.
func (m *Map[V]) search(p Point) int {
	// The first eight bytes nearly always decide. Branches on hashes are unpredictable,
	// so this binary search is branchless.
	prefix, i := binary.BigEndian.Uint64(p[:]), 0
	for n := len(m.runs); n > 1; n -= n / 2 {
		_, below := bits.Sub64(binary.BigEndian.Uint64(m.runs[i+n/2].end[:]), prefix, 0)
		i += n / 2 & -int(below)
	}
	for i < len(m.runs) && m.runs[i].end.Compare(p) < 0 {
		i++
	}
	return i
}

// At returns the value at p.
func (m *Map[V]) At(p Point) (value V) {
	if len(m.runs) == 0 {
		return value
	}
	return m.runs[m.search(p)%len(m.runs)].value
}

// Run returns the longest arc around p that has one value, and that value.
func (m *Map[V]) Run(p Point) (arc Arc, value V) {
	n := len(m.runs)
	if n == 0 {
		return arc, value
	}
	i := m.search(p) % n
	return Arc{m.runs[(i+n-1)%n].end, m.runs[i].end}, m.runs[i].value
}

// In yields the runs within arc, clipped to it, in clockwise order. The loop body may
// modify the map: each iteration reads its current state.
func (m *Map[V]) In(arc Arc) iter.Seq2[Arc, V] {
	return func(yield func(Arc, V) bool) {
		for remaining, i := arc, 0; ; i++ {
			segment, n := remaining, len(m.runs)
			var value V
			if n > 0 {
				// Index i is still the next run, unless the map has changed.
				if i == 0 || i > n || m.runs[i-1].end != remaining.From {
					i = m.search(remaining.First())
				}
				i %= n
				if n > 1 {
					segment = remaining.Until(m.runs[i].end)
				}
				value = m.runs[i].value
			}
			if !yield(segment, value) || segment.To == remaining.To {
				return
			}
			remaining.From = segment.To
		}
	}
}

// All yields every run, unclipped. The loop body may modify the map, as with In.
func (m *Map[V]) All() iter.Seq2[Arc, V] {
	first, _ := m.Run(Point{})
	return m.In(Arc{first.From, first.From})
}

// Set gives every point of arc the value.
func (m *Map[V]) Set(arc Arc, value V) {
	if arc.Whole() {
		m.runs = append(m.runs[:0], run[V]{value: value})
		return
	}
	if len(m.runs) == 1 {
		m.runs[0].end = arc.From // a single run's end is not a boundary, and must not become one
	}
	m.splitAt(arc.From)
	m.splitAt(arc.To)
	from, to := m.search(arc.From), m.search(arc.To)
	m.runs[to].value = value
	if from < to {
		m.runs = slices.Delete(m.runs, from+1, to)
	} else {
		m.runs = slices.Delete(m.runs[:from+1], 0, to)
	}
	m.mergeAt(arc.From)
	m.mergeAt(arc.To)
}

// splitAt makes a run end at p.
func (m *Map[V]) splitAt(p Point) {
	if i := m.search(p); i == len(m.runs) || m.runs[i].end != p {
		m.runs = slices.Insert(m.runs, i, run[V]{p, m.At(p)})
	}
}

// mergeAt removes the boundary at p if it separates equal values.
func (m *Map[V]) mergeAt(p Point) {
	i, n := m.search(p), len(m.runs)
	if n > 1 && m.runs[i].value == m.runs[(i+1)%n].value {
		m.runs = slices.Delete(m.runs, i, i+1)
	}
	if len(m.runs) == 1 {
		m.runs[0].end = Point{}
	}
}
