package loadgen

import (
	"math"
	"math/rand/v2"
)

// A zipf samples ranks with probability proportional to rank^-s, by rejection-inversion.
// rand.Zipf requires s > 1, and the customary s is 0.99.
type zipf struct{ s, n, low, high float64 }

func newZipf(s float64, n int) zipf {
	z := zipf{s: s, n: float64(n)}
	z.low, z.high = z.integrate(1.5)-1, z.integrate(z.n+0.5)
	return z
}

// sampleRank returns a zero-based rank.
func (z zipf) sampleRank(random *rand.Rand) int {
	for {
		u := z.low + random.Float64()*(z.high-z.low)
		rank := min(max(1, math.Round(z.invertIntegral(u))), z.n)
		if u >= z.integrate(rank+0.5)-math.Pow(rank, -z.s) {
			return int(rank) - 1
		}
	}
}

// integrate integrates t^-s from 1 to x.
func (z zipf) integrate(x float64) float64 {
	if z.s == 1 {
		return math.Log(x)
	}
	return math.Expm1((1-z.s)*math.Log(x)) / (1 - z.s)
}

func (z zipf) invertIntegral(area float64) float64 {
	if z.s == 1 {
		return math.Exp(area)
	}
	return math.Exp(math.Log1p((1-z.s)*area) / (1 - z.s))
}
