package keyspace

import (
	"iter"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// boundaries are the endpoints of the test arcs, in order. Some are adjacent, also across zero.
var boundaries = [...]Point{{}, PowerOfTwo(0), PowerOfTwo(1), {0x40}, {0x80}, Point{0x80}.Next(), {0xc0}, Point{}.Previous()}

// cells is the model of a Map. Cell i is the arc that ends at boundaries[i].
type cells [len(boundaries)]int

type segment struct {
	arc   Arc
	value int
}

var boundaryArcs = rapid.Custom(func(t *rapid.T) Arc {
	return Arc{rapid.SampledFrom(boundaries[:]).Draw(t, "from"), rapid.SampledFrom(boundaries[:]).Draw(t, "to")}
})

func (c *cells) set(arc Arc, value int) {
	for i, boundary := range boundaries {
		if arc.Contains(boundary) {
			c[i] = value
		}
	}
}

// in walks arc cell by cell, joining equal neighbors.
func (c *cells) in(arc Arc) (segments []segment) {
	for i := slices.Index(boundaries[:], arc.From); ; {
		from := boundaries[i]
		i = (i + 1) % len(boundaries)
		if last := len(segments) - 1; last >= 0 && segments[last].value == c[i] {
			segments[last].arc.To = boundaries[i]
		} else {
			segments = append(segments, segment{Arc{from, boundaries[i]}, c[i]})
		}
		if boundaries[i] == arc.To {
			return segments
		}
	}
}

// all returns the whole runs, starting with the one around zero.
func (c *cells) all() []segment {
	for i := len(c) - 1; i >= 0; i-- {
		if c[i] != c[0] {
			return c.in(Arc{boundaries[i], boundaries[i]})
		}
	}
	return []segment{{value: c[0]}}
}

func expectSegments(t *rapid.T, label string, runs iter.Seq2[Arc, int], expected []segment) {
	t.Helper()
	var got []segment
	for arc, value := range runs {
		got = append(got, segment{arc, value})
	}
	if !slices.Equal(got, expected) {
		t.Fatalf("%s: got %v, expected %v", label, got, expected)
	}
}

func (c *cells) check(t *rapid.T, m *Map[int]) {
	t.Helper()
	runs := c.all()
	expectSegments(t, "All", m.All(), runs)
	expectEqual(t, "Len", m.Len(), len(runs))
	for _, expected := range runs {
		for _, p := range []Point{expected.arc.First(), expected.arc.To} {
			arc, value := m.Run(p)
			expectEqual(t, "Run", segment{arc, value}, expected)
			expectEqual(t, "At", m.At(p), expected.value)
		}
	}
}

func TestMapMatchesTheModel(t *testing.T) {
	values := rapid.IntRange(0, 2)
	rapid.Check(t, func(t *rapid.T) {
		var m Map[int]
		var model cells
		t.Repeat(map[string]func(*rapid.T){
			"": func(t *rapid.T) { model.check(t, &m) },
			"set": func(t *rapid.T) {
				arc, value := boundaryArcs.Draw(t, "arc"), values.Draw(t, "value")
				m.Set(arc, value)
				model.set(arc, value)
			},
			"in": func(t *rapid.T) {
				arc := boundaryArcs.Draw(t, "arc")
				expectSegments(t, "In", m.In(arc), model.in(arc))
			},
			"change each run while iterating": func(t *rapid.T) {
				arc := boundaryArcs.Draw(t, "arc")
				for _, run := range model.in(arc) {
					model.set(run.arc, (run.value+1)%3)
				}
				for run, value := range m.In(arc) {
					m.Set(run, (value+1)%3)
				}
			},
			"change a clone": func(t *rapid.T) {
				clone := m.Clone()
				model.check(t, &clone)
				clone.Set(boundaryArcs.Draw(t, "arc"), -1)
			},
		})
	})
}

func TestInStopsWhenTheLoopDoes(t *testing.T) {
	var m Map[int]
	m.Set(Arc{boundaries[3], boundaries[4]}, 1)
	calls := 0
	m.All()(func(Arc, int) bool { calls++; return false })
	expectEqual(t, "runs yielded", calls, 1)
}
