package keyspace

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var arcs = rapid.Custom(func(t *rapid.T) Arc {
	from := points.Draw(t, "from")
	return Arc{from, rapid.OneOf(points, points, rapid.Just(from)).Draw(t, "to")}
})

// listEdgePoints returns the points on both sides of both ends of a.
func listEdgePoints(a Arc) []Point { return []Point{a.From, a.From.Next(), a.To, a.To.Next()} }

func TestArcMatchesClockwiseDistances(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := arcs.Draw(t, "arc")
		length := clockwiseDistance(a.From, a.To)
		expectEqual(t, "Whole", a.Whole(), length.Cmp(ringSize) == 0)
		expectEqual(t, "steps to First", clockwiseDistance(a.From, a.First()).String(), "1")
		if share, _ := new(big.Rat).SetFrac(length, ringSize).Float64(); math.Abs(a.Share()-share) > 1e-15 {
			t.Fatalf("Share: got %g, expected %g", a.Share(), share)
		}
		for _, p := range append(listEdgePoints(a), points.Draw(t, "p")) {
			inside, until := clockwiseDistance(a.From, p).Cmp(length) <= 0, a
			if inside {
				until.To = p
			}
			expectEqual(t, "Contains", a.Contains(p), inside)
			expectEqual(t, "Until", a.Until(p), until)
		}
	})
}

func TestArcsOverlapWhenTheyShareAPoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := arcs.Draw(t, "a"), arcs.Draw(t, "b")
		shared := slices.ContainsFunc([]Point{a.First(), b.First()}, func(p Point) bool { return a.Contains(p) && b.Contains(p) })
		expectEqual(t, "Overlaps", a.Overlaps(b), shared)
	})
}

func TestArcAtHoldsOnePoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := points.Draw(t, "p")
		for _, q := range []Point{p.Previous(), p, p.Next()} {
			expectEqual(t, "Contains", ArcAt(p).Contains(q), q == p)
		}
	})
}

func TestArcString(t *testing.T) {
	expectEqual(t, "String", Arc{PointOf("abc"), Point{}}.String(), "(a9993e36, 00000000]")
}
