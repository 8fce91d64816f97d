package placement

import (
	"slices"
	"sort"

	"github.com/rondo/rondo/keyspace"
)

// selfIndex is the index of the deciding peer in loadModel.peers.
const selfIndex = 0

// A loadModel is a what-if model of the probed part of the ring, for evaluating positions.
type loadModel struct {
	peers     []Peer
	held      []*replicatedRange // in ring order
	free      []*replicatedRange
	transfers []transfer // scratch buffer: computeTransfers runs thousands of times per join
}

// A transfer is load that passes to the deciding peer from another, or back if
// it is negative.
type transfer struct {
	peer int
	load float64
}

// newLoadModel returns false if an entry of input.Held is unusable.
func (c Config) newLoadModel(input Neighborhood) (*loadModel, bool) {
	s := &loadModel{peers: append([]Peer{{ID: input.Self, Weight: input.Weight}}, input.Peers...)}
	index := make(map[keyspace.PeerID]int, len(s.peers))
	for i, peer := range s.peers {
		index[peer.ID] = i
	}
	for _, neighbors := range input.Held {
		held := c.newReplicatedRange(input.Self, neighbors, index)
		if held == nil {
			return nil, false
		}
		s.insertHeld(held)
	}
	s.peers[selfIndex].Load = c.Load(input.Self, input.Held)
	for _, neighbors := range input.Free {
		if free := c.newReplicatedRange(input.Self, neighbors, index); free != nil {
			s.free = append(s.free, free)
		}
	}
	return s, true
}

// search returns the index of c in held, or its insertion index.
func (s *loadModel) search(c *replicatedRange) int {
	return sort.Search(len(s.held), func(i int) bool { return s.held[i].offset >= c.offset })
}

func (s *loadModel) insertHeld(c *replicatedRange) { s.held = slices.Insert(s.held, s.search(c), c) }

// toggle drops c if it is held and takes it otherwise, and moves the load.
func (s *loadModel) toggle(c *replicatedRange) {
	for _, t := range s.computeTransfers(c) {
		s.peers[t.peer].Load -= t.load
		s.peers[selfIndex].Load += t.load
	}
	if i := slices.Index(s.held, c); i >= 0 {
		s.held = slices.Delete(s.held, i, i+1)
	} else {
		s.insertHeld(c)
	}
}

// computeTransfers returns what toggle would move, valid until the next call.
func (s *loadModel) computeTransfers(c *replicatedRange) []transfer {
	n, i := len(s.held), s.search(c)
	previous, next, others, sign := i-1+n, i, n, 1.0
	if i < n && s.held[i] == c {
		next, others, sign = i+1, n-1, -1
	}
	// The peer's adjacent positions may already cover either end of c.
	near, far := 0.0, c.extent()
	if others > 0 {
		after := s.held[next%n]
		near = max(near, after.extent()-distance(c.offset, after.offset))
		far = min(far, distance(s.held[previous%n].offset, c.offset))
	}

	s.transfers = s.transfers[:0]
	for _, segment := range c.segments {
		if end := min(segment.extent, far); end > near {
			s.addTransfer(segment.holder, sign*(end-near))
			near = end
		}
	}
	return s.transfers
}

func (s *loadModel) addTransfer(peer int, load float64) {
	for i := range s.transfers {
		if s.transfers[i].peer == peer {
			s.transfers[i].load += load
			return
		}
	}
	s.transfers = append(s.transfers, transfer{peer, load})
}

// costReduction returns by how much transfers would lower the ring's cost.
func (s *loadModel) costReduction(transfers []transfer) float64 {
	reduction, gained := 0.0, 0.0
	for _, t := range transfers {
		reduction += peerCost(s.peers[t.peer], 0) - peerCost(s.peers[t.peer], -t.load)
		gained += t.load
	}
	return reduction + peerCost(s.peers[selfIndex], 0) - peerCost(s.peers[selfIndex], gained)
}

// peerCost returns peer's term of the ring's cost after adding gain to its load.
// The 16th power makes the most loaded peers dominate the sum.
func peerCost(peer Peer, gain float64) float64 {
	peer.Load += gain
	x := peer.loadPerWeight()
	x *= x
	x *= x
	x *= x
	return peer.Weight * x * x
}
