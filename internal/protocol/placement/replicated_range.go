package placement

import (
	"cmp"
	"slices"

	"github.com/rondo/rondo/keyspace"
)

// A replicatedRange is the arc that a peer would hold if candidate were its only
// position. It extends counterclockwise until Copies other peers lie in between.
// Offsets and lengths are fractions of the ring.
type replicatedRange struct {
	candidate int
	offset    float64
	segments  []segment // nearest first
}

// A segment is a part of a replicatedRange that one other peer would otherwise hold.
type segment struct {
	extent float64 // counterclockwise distance from the candidate to the segment's end
	holder int     // an index into loadModel.peers
}

func (c *replicatedRange) extent() float64 { return c.segments[len(c.segments)-1].extent }

// ringOffset returns the clockwise distance from zero to p, as a fraction of the ring.
func ringOffset(p keyspace.Point) float64 { return keyspace.Arc{To: p}.Share() }

// distance returns the clockwise distance between two offsets, or 1 if they are equal.
func distance(from, to float64) float64 {
	if to <= from {
		return to - from + 1
	}
	return to - from
}

// otherPeers returns the first Copies distinct peers in side other than self, and the
// prefix of side that ends at the last of them. It returns nil if there are fewer.
func (c Config) otherPeers(self keyspace.PeerID, side []keyspace.Position) (selected, prefix []keyspace.Position) {
	selected = Select(slices.Values(side), c.Copies, func(peer keyspace.PeerID) bool { return peer != self })
	if len(selected) < c.Copies {
		return nil, nil
	}
	return selected, side[:slices.Index(side, selected[c.Copies-1])+1]
}

// newReplicatedRange returns nil if neighbors has too few peers, or one missing from index.
func (c Config) newReplicatedRange(self keyspace.PeerID, neighbors CandidateNeighbors, index map[keyspace.PeerID]int) *replicatedRange {
	holders, _ := c.otherPeers(self, neighbors.After)
	_, before := c.otherPeers(self, neighbors.Before)
	if holders == nil || before == nil {
		return nil
	}
	result := &replicatedRange{neighbors.Candidate, ringOffset(self.Candidate(neighbors.Candidate)), make([]segment, 0, len(before))}
	for _, position := range before {
		if position.Peer == self {
			continue
		}
		// Inserting self into the holder list evicts the last holder.
		last, known := index[holders[c.Copies-1].Peer]
		if !known {
			return nil
		}
		result.segments = append(result.segments, segment{distance(ringOffset(position.Point), result.offset), last})

		// Behind this position, its peer is the first holder.
		i := slices.IndexFunc(holders, func(holder keyspace.Position) bool { return holder.Peer == position.Peer })
		if i < 0 {
			i = c.Copies - 1
		}
		copy(holders[1:], holders[:i])
		holders[0] = position
	}
	return result
}

// Load returns the fraction of the ring that self holds, given the neighbors of all
// its positions. It reads only their Before.
func (c Config) Load(self keyspace.PeerID, held []CandidateNeighbors) float64 {
	type span struct{ offset, extent float64 }
	spans := make([]span, len(held))
	for i, neighbors := range held {
		_, before := c.otherPeers(self, neighbors.Before)
		if before == nil {
			return 1
		}
		offset := ringOffset(self.Candidate(neighbors.Candidate))
		spans[i] = span{offset, distance(ringOffset(before[len(before)-1].Point), offset)}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.offset, b.offset) })

	load := 0.0
	for i, s := range spans {
		previous := spans[(i+len(spans)-1)%len(spans)]
		load += min(s.extent, distance(previous.offset, s.offset))
	}
	return load
}
