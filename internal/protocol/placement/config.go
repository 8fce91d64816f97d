package placement

import "math"

const (
	// DefaultVNodes keeps ring maintenance cheap, yet allows an even load distribution.
	DefaultVNodes = 16
	// DefaultMaxLoad is the default bound on the ratio of a peer's load to its share.
	DefaultMaxLoad = 1.05
)

const (
	// candidatesPerPosition trades lookups for evenness.
	candidatesPerPosition = 16
	// maxExtraCandidates bounds the lookups of a high-weight peer, which needs less
	// choice because its many positions average out.
	maxExtraCandidates = 1024
	// maxGrowth bounds a peer's positions, as a multiple of those it joined with.
	maxGrowth = 2
)

// A Config holds the placement parameters.
type Config struct {
	// Copies is the number of peers that hold each point.
	Copies int
	// VNodes is the number of positions per unit of weight. At 1, which is
	// textbook Chord, the peer takes no balancing steps.
	VNodes int
	// MaxLoad bounds the ratio of load to share. It must be greater than 1.
	MaxLoad float64
}

// Positions returns how many positions a peer of this weight joins with.
func (c Config) Positions(weight float64) int {
	return max(1, int(math.Round(float64(c.VNodes)*weight)))
}

// Candidates returns how many of its candidates, counting from 0, a peer of
// this weight probes.
func (c Config) Candidates(weight float64) int {
	positions := c.Positions(weight)
	if positions == 1 && !c.isBalancingEnabled() {
		return 1
	}
	return min(positions*candidatesPerPosition, maxGrowth*positions+maxExtraCandidates)
}

func (c Config) isBalancingEnabled() bool { return c.VNodes > 1 }
