package placement

import "slices"

// minTransferFraction is the smallest fraction of an overloaded peer's load that a
// step must move. Less does not justify a position.
const minTransferFraction = 0.001

// A Step adds or drops one of a peer's own positions.
type Step struct {
	Candidate int
	Drop      bool
}

// Balance returns the step that lowers the ring's cost most, among those that move
// load off an overloaded peer, or false if there is none. A peer never drops its
// ring ID, and never has more than twice the positions that it joined with.
func (c Config) Balance(input Neighborhood) (Step, bool) {
	s, ok := c.newLoadModel(input)
	if !ok || !c.isBalancingEnabled() {
		return Step{}, false
	}
	over := c.findOverloaded(s.peers, stopMargin)

	var best Step
	bestReduction := 0.0
	consider := func(candidateRange *replicatedRange, drop bool) {
		transfers := s.computeTransfers(candidateRange)
		if reduction := s.costReduction(transfers); reduction > bestReduction && s.reducesOverload(transfers, over) {
			best, bestReduction = Step{candidateRange.candidate, drop}, reduction
		}
	}
	for _, candidateRange := range s.held {
		if candidateRange.candidate != 0 {
			consider(candidateRange, true)
		}
	}
	if len(s.held) < maxGrowth*c.Positions(input.Weight) {
		for _, candidateRange := range s.free {
			consider(candidateRange, false)
		}
	}
	return best, bestReduction > 0
}

// reducesOverload reports whether transfers move load off an overloaded peer.
func (s *loadModel) reducesOverload(transfers []transfer, over []bool) bool {
	return slices.ContainsFunc(transfers, func(t transfer) bool {
		source, load := t.peer, t.load
		if load < 0 {
			source, load = selfIndex, -load
		}
		return over[source] && load >= minTransferFraction*s.peers[source].Load
	})
}
