package placement_test

import (
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

func TestSelectReturnsFirstPositionOfDistinctEligiblePeers(t *testing.T) {
	var positions []keyspace.Position
	for i, peer := range "aabacbd" {
		positions = append(positions, keyspace.Position{Point: keyspace.Point{byte(i)}, Peer: keyspace.PeerID(peer)})
	}
	for name, test := range map[string]struct {
		start, count    int
		direction       placement.Direction
		isEligible      func(keyspace.PeerID) bool
		expectedIndexes []byte
	}{
		"repeated peers":      {0, 3, placement.Clockwise, nil, []byte{0, 2, 4}},
		"an ineligible peer":  {0, 3, placement.Clockwise, func(peer keyspace.PeerID) bool { return peer != "b" }, []byte{0, 4, 6}},
		"no eligible peer":    {0, 3, placement.Clockwise, func(keyspace.PeerID) bool { return false }, nil},
		"too few peers":       {0, 5, placement.Clockwise, nil, []byte{0, 2, 4, 6}},
		"wrap-around":         {5, 3, placement.Clockwise, nil, []byte{5, 6, 0}},
		"start after the end": {7, 2, placement.Clockwise, nil, []byte{0, 2}},
		"counterclockwise":    {-1, 4, placement.Counterclockwise, nil, []byte{6, 5, 4, 3}},
	} {
		var indexes []byte
		for _, position := range placement.Select(placement.Iterate(positions, test.start, test.direction), test.count, test.isEligible) {
			indexes = append(indexes, position.Point[0])
		}
		if !slices.Equal(indexes, test.expectedIndexes) {
			t.Errorf("%s: selected indexes %v, expected %v", name, indexes, test.expectedIndexes)
		}
	}
}
