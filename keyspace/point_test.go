package keyspace

import (
	"bytes"
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

var ringSize = new(big.Int).Lsh(big.NewInt(1), Bits)

// points favours the runs of zeros and ones where carries and wrapping go wrong.
var points = rapid.OneOf(
	rapid.Custom(func(t *rapid.T) Point {
		return Point(rapid.SliceOfN(rapid.Byte(), len(Point{}), len(Point{})).Draw(t, "bytes"))
	}),
	rapid.Custom(func(t *rapid.T) Point {
		exponent := rapid.SampledFrom([]uint{0, 64, 96, 128, Bits - 1, Bits}).Draw(t, "exponent")
		n := new(big.Int).Lsh(big.NewInt(1), exponent)
		return fromBigInt(n.Add(n, big.NewInt(rapid.Int64Range(-2, 1).Draw(t, "offset"))))
	}),
)

func toBigInt(p Point) *big.Int { return new(big.Int).SetBytes(p[:]) }

func fromBigInt(n *big.Int) (p Point) {
	new(big.Int).Mod(n, ringSize).FillBytes(p[:])
	return p
}

// clockwiseDistance returns the distance from from to to, or ringSize if they are equal.
func clockwiseDistance(from, to Point) *big.Int {
	steps := new(big.Int).Sub(toBigInt(to), toBigInt(from))
	if steps.Sign() <= 0 {
		steps.Add(steps, ringSize)
	}
	return steps
}

func expectEqual[T comparable](t rapid.TB, label string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("%s: got %v, expected %v", label, got, expected)
	}
}

func TestPointArithmeticMatchesBigIntegers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, q, one := points.Draw(t, "p"), points.Draw(t, "q"), big.NewInt(1)
		expectEqual(t, "Add", p.Add(q), fromBigInt(new(big.Int).Add(toBigInt(p), toBigInt(q))))
		expectEqual(t, "Sub", p.Sub(q), fromBigInt(new(big.Int).Sub(toBigInt(p), toBigInt(q))))
		expectEqual(t, "Next", p.Next(), fromBigInt(new(big.Int).Add(toBigInt(p), one)))
		expectEqual(t, "Previous", p.Previous(), fromBigInt(new(big.Int).Sub(toBigInt(p), one)))
		expectEqual(t, "Compare", p.Compare(q), toBigInt(p).Cmp(toBigInt(q)))
		expectEqual(t, "BitLen", p.BitLen(), toBigInt(p).BitLen())
	})
}

func TestPowerOfTwo(t *testing.T) {
	for i := range Bits {
		expectEqual(t, "PowerOfTwo", PowerOfTwo(i), fromBigInt(new(big.Int).Lsh(big.NewInt(1), uint(i))))
	}
}

func TestBetweenExcludesBothEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := points.Draw(t, "a")
		b := rapid.OneOf(points, rapid.Just(a)).Draw(t, "b")
		for _, p := range []Point{a, a.Next(), b.Previous(), b, points.Draw(t, "p")} {
			expectEqual(t, "Between", p.Between(a, b), clockwiseDistance(a, p).Cmp(clockwiseDistance(a, b)) < 0)
		}
	})
}

func TestPointOfIsSHA1(t *testing.T) {
	expectEqual(t, "the empty key", PointOf("").String(), "da39a3ee5e6b4b0d3255bfef95601890afd80709")
	expectEqual(t, "abc", PointOf("abc").String(), "a9993e364706816aba3e25717850c26c9cd0d89d")
}

func FuzzPointText(f *testing.F) {
	f.Add([]byte("A9993e364706816aba3e25717850c26c9cd0d89d"))
	f.Add([]byte("a9993e"))
	f.Add([]byte("not hex"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var p Point
		err := p.UnmarshalText(text)
		expectEqual(t, "accepted", err == nil, len(text) == 40 && len(bytes.Trim(text, "0123456789abcdefABCDEF")) == 0)
		if err == nil {
			written, err := p.MarshalText()
			expectEqual(t, "error", err, nil)
			expectEqual(t, "written again", string(written), string(bytes.ToLower(text)))
		}
	})
}
