package view

import "github.com/rondo/rondo/keyspace"

// A Map holds the latest known view of each point.
type Map struct{ keyspace.Map[*View] }

// Merge stores arcView.View wherever its epoch is higher than the stored one, and calls changed, if
// not nil, for each updated arc.
func (m *Map) Merge(arcView ArcView, changed func(keyspace.Arc)) {
	for arc, old := range m.In(arcView.Arc) {
		if EpochOf(old) < arcView.View.Epoch {
			m.put(arc, arcView.View)
			if changed != nil {
				changed(arc)
			}
		}
	}
}

// put stores v for arc. Equal adjacent views share one pointer, so that the map coalesces them.
func (m *Map) put(arc keyspace.Arc, v *View) {
	if before := m.At(arc.From); v.Equal(before) {
		v = before
	}
	if next, after := m.Run(arc.To.Next()); v != after && v.Equal(after) {
		m.Set(next, v)
	}
	m.Set(arc, v)
}

// Select returns the known views within arc for which match is true.
func (m *Map) Select(arc keyspace.Arc, match func(*View) bool) (arcViews []ArcView) {
	runs := m.In(arc)
	if arc.Whole() {
		runs = m.All()
	}
	for arc, v := range runs {
		if v != nil && match(v) {
			arcViews = append(arcViews, ArcView{arc, v})
		}
	}
	return arcViews
}

// Any matches every view.
func Any(*View) bool { return true }
