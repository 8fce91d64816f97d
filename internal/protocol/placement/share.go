package placement

// A margin tightens the bound by a fraction of MaxLoad-1.
type margin struct {
	fixed      float64
	unobserved float64 // scaled by the fraction of the total load that is unobserved
}

var (
	// startMargin allows for a few standard errors in the mean of a hundred loads.
	startMargin = margin{unobserved: 0.2}
	// stopMargin adds hysteresis. Each join lowers every share a little, and would
	// otherwise restart the balancer.
	stopMargin = margin{fixed: 0.5}
)

// Shares divides a total load in proportion to the weights, except that no peer
// gets more than 1, which is one copy of everything.
func Shares(weights []float64, total float64) []float64 {
	shares := make([]float64, len(weights))
	for capped := true; capped; {
		capped = false
		load, weight := total, 0.0
		for i, share := range shares {
			if share == 1 {
				load--
			} else {
				weight += weights[i]
			}
		}
		for i, share := range shares {
			if share < 1 {
				shares[i] = min(1, load*weights[i]/weight)
				capped = capped || shares[i] == 1
			}
		}
	}
	return shares
}

// findOverloaded reports which peers exceed the bound, treating them as an unbiased
// sample of the ring. The loads of a whole ring sum to Copies, so their sum gives the
// unobserved fraction, and the test is exact when that is zero.
func (c Config) findOverloaded(peers []Peer, m margin) []bool {
	weights, total := make([]float64, len(peers)), 0.0
	for i, peer := range peers {
		weights[i] = peer.Weight
		total += peer.Load
	}
	unobservedFraction := max(0, 1-total/float64(c.Copies))
	bound := c.MaxLoad - (m.fixed+unobservedFraction*m.unobserved)*(c.MaxLoad-1)

	over := make([]bool, len(peers))
	for i, share := range Shares(weights, total) {
		over[i] = peers[i].Load > bound*share
	}
	return over
}
