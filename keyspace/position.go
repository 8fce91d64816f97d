package keyspace

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/mr-tron/base58"
)

// A PeerID is a libp2p peer ID in its binary form.
type PeerID string

// String returns the ID as libp2p prints it.
func (id PeerID) String() string { return base58.Encode([]byte(id)) }

// MarshalText returns the ID as libp2p prints it.
func (id PeerID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (id *PeerID) UnmarshalText(text []byte) error {
	raw, err := base58.Decode(string(text))
	if err != nil && len(text) > 0 {
		return fmt.Errorf("%q is not a peer ID", text)
	}
	*id = PeerID(raw)
	return nil
}

// Candidate returns the i-th point that the peer may occupy. Candidate 0 is its
// ring ID, the SHA-1 of the peer ID alone.
func (id PeerID) Candidate(i int) Point {
	if i == 0 {
		return PointOf(string(id))
	}
	return PointOf(string(binary.BigEndian.AppendUint32([]byte(id), uint32(i))))
}

// A Position is a point that a peer occupies: a virtual node.
type Position struct {
	Point Point  `json:"point"`
	Peer  PeerID `json:"peer"`
}

// DistinctPeers returns the peers of positions, each once, in order of first occurrence.
func DistinctPeers(positions []Position) []PeerID {
	peers := make([]PeerID, 0, len(positions))
	for _, p := range positions {
		if !slices.Contains(peers, p.Peer) {
			peers = append(peers, p.Peer)
		}
	}
	return peers
}

// Search returns the index of the first of the sorted positions at or above p, or
// len(positions) if there is none.
func Search(positions []Position, p Point) int {
	i, _ := slices.BinarySearchFunc(positions, p, func(a Position, p Point) int { return a.Point.Compare(p) })
	return i
}
