package ideal

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

// buildNeighborhood returns what m would learn by looking up each of its candidates.
func (r *Ring) buildNeighborhood(m *member) placement.Neighborhood {
	input := placement.Neighborhood{Self: m.ID, Weight: m.Weight, Held: r.heldNeighbors(m)}
	for candidate := range r.config.Candidates(m.Weight) {
		if !slices.Contains(m.held, candidate) {
			input.Free = append(input.Free, r.neighborsOf(m.ID, candidate, r.config.Copies))
		}
	}
	input.Peers = r.appendReports(nil, r.referencedMembers(slices.Concat(input.Held, input.Free)))
	return input
}

func (r *Ring) heldNeighbors(m *member) []placement.CandidateNeighbors {
	neighborLists := make([]placement.CandidateNeighbors, len(m.held))
	for i, candidate := range m.held {
		neighborLists[i] = r.neighborsOf(m.ID, candidate, r.config.Copies)
	}
	return neighborLists
}

// neighborsOf returns the nearest position of each of the first peers other peers on each side of candidate.
func (r *Ring) neighborsOf(self keyspace.PeerID, candidate, peers int) placement.CandidateNeighbors {
	side := func(start int, direction placement.Direction) []keyspace.Position {
		return placement.Select(placement.Iterate(r.positions, start, direction), peers, func(peer keyspace.PeerID) bool { return peer != self })
	}
	i := keyspace.Search(r.positions, self.Candidate(candidate))
	return placement.CandidateNeighbors{Candidate: candidate, Before: side(i-1, placement.Counterclockwise), After: side(i, placement.Clockwise)}
}

// referencedMembers returns the distinct members in neighborLists.
func (r *Ring) referencedMembers(neighborLists []placement.CandidateNeighbors) []*member {
	var members []*member
	r.visits++
	for _, neighbors := range neighborLists {
		for _, side := range [...][]keyspace.Position{neighbors.Before, neighbors.After} {
			for _, position := range side {
				if m := r.byID[position.Peer]; m.visited != r.visits {
					m.visited = r.visits
					members = append(members, m)
				}
			}
		}
	}
	return members
}

// appendReports appends the current load report of each member to dst.
func (r *Ring) appendReports(dst []placement.Peer, members []*member) []placement.Peer {
	for _, m := range members {
		dst = append(dst, r.refresh(m).Peer)
	}
	return dst
}

func (r *Ring) refresh(m *member) *member {
	if m.stale {
		neighborLists := r.heldNeighbors(m)
		m.Load, m.neighbors, m.stale = r.config.Load(m.ID, neighborLists), r.referencedMembers(neighborLists), false
	}
	return m
}
