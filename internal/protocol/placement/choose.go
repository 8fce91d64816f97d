package placement

import "slices"

// maxPasses bounds the search in Choose. Later passes seldom change anything.
const maxPasses = 4

// Choose returns the candidates that a joining peer should occupy, in ascending
// order: 0, which is its ring ID, and those that lower the ring's cost most.
// input.Held is empty, and the loads in input.Peers are those from before the join.
//
// With too few usable candidates, it returns the first ones. That includes a ring
// so small that every peer holds everything, whatever its positions.
func (c Config) Choose(input Neighborhood) []int {
	chosen := make([]int, c.Positions(input.Weight))
	for i := range chosen {
		chosen[i] = i
	}
	s, ok := c.newLoadModel(input)
	if !ok || len(s.free) < len(chosen) {
		return chosen
	}
	slices.SortFunc(s.free, func(a, b *replicatedRange) int { return a.candidate - b.candidate })
	if s.free[0].candidate != 0 {
		return chosen
	}

	selected, unselected := s.free[:len(chosen)], s.free[len(chosen):]
	for _, candidateRange := range selected {
		s.toggle(candidateRange)
	}
	for range maxPasses {
		swapped := s.improveSelection(selected[1:], unselected)
		if !swapped {
			break
		}
	}
	for i, candidateRange := range selected {
		chosen[i] = candidateRange.candidate
	}
	slices.Sort(chosen)
	return chosen
}

// improveSelection swaps each selected range for the best unselected one, if that
// lowers the cost, and reports whether it swapped any.
func (s *loadModel) improveSelection(selected, unselected []*replicatedRange) (swapped bool) {
	for i := range selected {
		s.toggle(selected[i])
		bestReduction := s.costReduction(s.computeTransfers(selected[i]))
		for j := range unselected {
			if reduction := s.costReduction(s.computeTransfers(unselected[j])); reduction > bestReduction {
				selected[i], unselected[j] = unselected[j], selected[i]
				bestReduction, swapped = reduction, true
			}
		}
		s.toggle(selected[i])
	}
	return swapped
}
