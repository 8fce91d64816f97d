package scan

import "github.com/rondo/rondo/keyspace"

// A Span is the inclusive range of points [Low, High]. Unlike an arc it never wraps, so it is one
// key range of an ordered engine.
type Span struct{ Low, High keyspace.Point }

// SpansOf returns the one or two spans of arc, clockwise.
func SpansOf(arc keyspace.Arc) []Span {
	first := arc.First()
	if first.Compare(arc.To) <= 0 {
		return []Span{{first, arc.To}}
	}
	return []Span{{first, keyspace.LastPoint()}, {High: arc.To}}
}
