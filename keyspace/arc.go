package keyspace

import (
	"encoding/binary"
	"fmt"
	"math"
)

// An Arc is the points in (From, To], clockwise. When From equals To it is the
// whole ring, so no arc is empty, and the zero Arc covers everything.
type Arc struct {
	From Point `json:"from"`
	To   Point `json:"to"`
}

// ArcAt returns the arc that holds p alone.
func ArcAt(p Point) Arc { return Arc{p.Previous(), p} }

// Whole reports whether a is the whole ring.
func (a Arc) Whole() bool { return a.From == a.To }

// First returns the first point of a.
func (a Arc) First() Point { return a.From.Next() }

// Contains reports whether p lies in a.
func (a Arc) Contains(p Point) bool {
	if a.From.Compare(a.To) < 0 {
		return a.From.Compare(p) < 0 && p.Compare(a.To) <= 0
	}
	return a.From.Compare(p) < 0 || p.Compare(a.To) <= 0
}

// Overlaps reports whether a and b share a point.
func (a Arc) Overlaps(b Arc) bool { return a.Contains(b.To) || b.Contains(a.To) }

// Until returns the prefix of a that ends at p, or all of a if p is outside it.
func (a Arc) Until(p Point) Arc {
	if a.Contains(p) {
		a.To = p
	}
	return a
}

// Share returns the fraction of the ring that a covers.
func (a Arc) Share() float64 {
	if a.Whole() {
		return 1
	}
	length := a.To.Sub(a.From)
	return math.Ldexp(float64(binary.BigEndian.Uint64(length[:])), -64)
}

// String abbreviates both ends to eight hex digits.
func (a Arc) String() string { return fmt.Sprintf("(%x, %x]", a.From[:4], a.To[:4]) }
