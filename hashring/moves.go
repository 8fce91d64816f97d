package hashring

import "slices"

// A Move is an arc whose keys pass from one server to another. A name is empty
// where the ring has no servers.
type Move struct {
	Arc      Arc
	From, To string
}

// Moves returns the arcs whose owner differs between two snapshots, ordered by
// their ends. Adjacent arcs with the same From and To servers are merged. Both
// snapshots must map keys to the same points, as snapshots of one ring do.
func Moves(before, after *Snapshot) []Move {
	ends := make([]Point, 0, before.table.len()+after.table.len())
	for _, s := range []*Snapshot{before, after} {
		for point := range s.Points() {
			ends = append(ends, point)
		}
	}
	slices.Sort(ends)
	ends = slices.Compact(ends)

	var moves []Move
	for i, end := range ends {
		move := Move{Arc{ends[(i+len(ends)-1)%len(ends)], end}, before.ownerOrEmpty(end), after.ownerOrEmpty(end)}
		switch last := len(moves) - 1; {
		case move.From == move.To:
		case last >= 0 && move.continues(moves[last]):
			moves[last].Arc.To = end
		default:
			moves = append(moves, move)
		}
	}
	if last := len(moves) - 1; last > 0 && moves[0].continues(moves[last]) {
		moves[0].Arc.From = moves[last].Arc.From
		return moves[:last]
	}
	return moves
}

func (m Move) continues(previous Move) bool {
	return m.Arc.From == previous.Arc.To && m.From == previous.From && m.To == previous.To
}

func (s *Snapshot) ownerOrEmpty(p Point) string {
	if len(s.servers) == 0 {
		return ""
	}
	return s.owner(p)
}
