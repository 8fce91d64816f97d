// Package fingertable is Chord's finger table: routing entries from one position to
// the positions that lie a half, a quarter, an eighth and so on around the ring.
package fingertable

import (
	"iter"
	"slices"

	"github.com/rondo/rondo/keyspace"
)

// A Table holds the fingers of one position. Finger i is the first position at
// or after Start(i). Most of the 160 are the same, so each is stored once, and a
// table has about log N entries.
type Table struct {
	origin  keyspace.Point
	fingers []keyspace.Position // nearest first
}

// New returns an empty table for the position at origin.
func New(origin keyspace.Point) Table { return Table{origin: origin} }

// Start returns the point 2^i after the origin.
func (t *Table) Start(i int) keyspace.Point { return t.origin.Add(keyspace.PowerOfTwo(i)) }

// Index returns the last i whose Start is not beyond p. The origin itself counts
// as the full ring's distance away.
func (t *Table) Index(p keyspace.Point) int {
	if p == t.origin {
		return keyspace.Bits - 1
	}
	return p.Sub(t.origin).BitLen() - 1
}

// Set records that finger is the first position at or after Start(i), and removes
// the entries that this makes stale.
func (t *Table) Set(i int, finger keyspace.Position) {
	index := t.Index(finger.Point)
	wrapped := index < i || finger.Point == t.origin
	t.Remove(func(f keyspace.Position) bool {
		return t.Index(f.Point) >= i && (wrapped || t.Index(f.Point) <= index)
	})
	if !wrapped {
		insertIndex, _ := slices.BinarySearchFunc(t.fingers, index, func(f keyspace.Position, index int) int {
			return t.Index(f.Point) - index
		})
		t.fingers = slices.Insert(t.fingers, insertIndex, finger)
	}
}

// Remove drops the fingers that match.
func (t *Table) Remove(match func(keyspace.Position) bool) {
	t.fingers = slices.DeleteFunc(t.fingers, match)
}

// All yields the distinct fingers, nearest first.
func (t *Table) All() iter.Seq[keyspace.Position] { return slices.Values(t.fingers) }

// Preceding yields the fingers between the origin and p, the closest to p first.
func (t *Table) Preceding(p keyspace.Point) iter.Seq[keyspace.Position] {
	return func(yield func(keyspace.Position) bool) {
		for _, f := range slices.Backward(t.fingers) {
			if f.Point.Between(t.origin, p) && !yield(f) {
				return
			}
		}
	}
}
