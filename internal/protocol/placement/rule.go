package placement

import (
	"iter"
	"slices"

	"github.com/rondo/rondo/keyspace"
)

// VoterCount returns how many peers vote on the views of a point. A majority of them survives the loss of
// all copies but one.
func VoterCount(copies int) int { return 2*copies - 1 }

// Select is the placement rule. It returns the first position of each of the first count distinct
// eligible peers in positions. Clockwise from a point, the first Copies are its holders, and the
// first VoterCount its voters. With a nil isEligible, every peer is eligible.
func Select(positions iter.Seq[keyspace.Position], count int, isEligible func(keyspace.PeerID) bool) []keyspace.Position {
	selected := make([]keyspace.Position, 0, count)
	for position := range positions {
		isSamePeer := func(other keyspace.Position) bool { return other.Peer == position.Peer }
		if !slices.ContainsFunc(selected, isSamePeer) && (isEligible == nil || isEligible(position.Peer)) {
			selected = append(selected, position)
		}
		if len(selected) == count {
			break
		}
	}
	return selected
}

// A Direction is a way around the ring.
type Direction int

// The directions.
const (
	Clockwise        Direction = 1
	Counterclockwise Direction = -1
)

// Iterate yields each of the sorted positions once, from index start, which may be one out of range.
func Iterate(positions []keyspace.Position, start int, direction Direction) iter.Seq[keyspace.Position] {
	return func(yield func(keyspace.Position) bool) {
		n := len(positions)
		for offset := range n {
			if !yield(positions[(start+int(direction)*offset+n)%n]) {
				return
			}
		}
	}
}
