package fingertable

import (
	"iter"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rondo/rondo/keyspace"
)

var origins = rapid.Map(rapid.String(), keyspace.PointOf)

// generateRing draws the positions other than origin, nearest first. Some lie exactly
// at a finger's start, or adjacent to it.
func generateRing(origin keyspace.Point) *rapid.Generator[[]keyspace.Position] {
	starts := rapid.Map(rapid.IntRange(1, keyspace.Bits-1), keyspace.PowerOfTwo)
	distances := rapid.OneOf(origins, starts, rapid.Map(starts, keyspace.Point.Next), rapid.Map(starts, keyspace.Point.Previous))
	return rapid.Custom(func(t *rapid.T) (ring []keyspace.Position) {
		drawn := rapid.SliceOfDistinct(distances, rapid.ID).Draw(t, "distances")
		for _, distance := range slices.SortedFunc(slices.Values(drawn), keyspace.Point.Compare) {
			ring = append(ring, keyspace.Position{Point: origin.Add(distance), Peer: rapid.SampledFrom([]keyspace.PeerID{"a", "b"}).Draw(t, "peer")})
		}
		return ring
	})
}

// referenceFinger returns finger i as the Chord paper defines it.
func referenceFinger(origin keyspace.Point, ring []keyspace.Position, i int) keyspace.Position {
	for _, position := range ring {
		if position.Point.Sub(origin).Compare(keyspace.PowerOfTwo(i)) >= 0 {
			return position
		}
	}
	return keyspace.Position{Point: origin}
}

// refreshTable sets every finger from a new ring, in any order, and returns the distinct ones.
func refreshTable(t *rapid.T, table *Table, origin keyspace.Point) (fingers []keyspace.Position) {
	ring := generateRing(origin).Draw(t, "ring")
	indexes := make([]int, keyspace.Bits)
	for i := range indexes {
		indexes[i] = i
		if f := referenceFinger(origin, ring, i); f.Point != origin {
			fingers = append(fingers, f)
		}
	}
	for _, i := range rapid.Permutation(indexes).Draw(t, "order") {
		table.Set(i, referenceFinger(origin, ring, i))
	}
	return slices.Compact(fingers)
}

func expectFingers(t *rapid.T, label string, fingers iter.Seq[keyspace.Position], expected []keyspace.Position) {
	t.Helper()
	if got := slices.Collect(fingers); !slices.Equal(got, expected) {
		t.Fatalf("%s: got %v, expected %v", label, got, expected)
	}
}

func TestIndexInvertsStart(t *testing.T) {
	table := New(keyspace.PointOf("origin"))
	for i := range keyspace.Bits {
		// The point before Start(0) is the origin, which has the highest index.
		expectedBefore := (i + keyspace.Bits - 1) % keyspace.Bits
		if at, before := table.Index(table.Start(i)), table.Index(table.Start(i).Previous()); at != i || before != expectedBefore {
			t.Errorf("start %d has index %d, and the point before it %d", i, at, before)
		}
	}
}

func TestRefreshLeavesExactlyTheFingersOfTheNewRing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		origin := origins.Draw(t, "origin")
		table := New(origin)
		for range 3 {
			expected := refreshTable(t, &table, origin)
			expectFingers(t, "All", table.All(), expected)
		}
	})
}

func TestWrappedFingerRemovesFartherFingers(t *testing.T) {
	table := New(keyspace.Point{})
	near, far := keyspace.Position{Point: table.Start(10)}, keyspace.Position{Point: table.Start(100)}
	table.Set(10, near)
	table.Set(100, far)
	table.Set(50, near)
	if got := slices.Collect(table.All()); !slices.Equal(got, []keyspace.Position{near}) {
		t.Errorf("got %v, expected only %v", got, near)
	}
}

func TestPrecedingYieldsTheClosestFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		origin := origins.Draw(t, "origin")
		table := New(origin)
		fingers := refreshTable(t, &table, origin)
		var before []keyspace.Position
		for _, f := range fingers {
			expectFingers(t, "before a finger", table.Preceding(f.Point), before)
			before = slices.Insert(before, 0, f)
			expectFingers(t, "just after it", table.Preceding(f.Point.Next()), before)
		}
		expectFingers(t, "before the origin", table.Preceding(origin), before)
	})
}

func TestRemoveDropsOnlyWhatMatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		origin := origins.Draw(t, "origin")
		table := New(origin)
		fingers := refreshTable(t, &table, origin)
		isRemoved := func(f keyspace.Position) bool { return f.Peer == "a" }
		table.Remove(isRemoved)
		expectFingers(t, "All", table.All(), slices.DeleteFunc(fingers, isRemoved))
	})
}
