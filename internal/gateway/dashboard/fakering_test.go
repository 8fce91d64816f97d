package dashboard

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// A fakeRing reports the state that a test sets, such as one that a real ring leaves too quickly to observe.
type fakeRing struct {
	node.Node
	mu   sync.Mutex
	ring node.Ring

	reportDegradedOnce atomic.Bool
}

// update applies change to the reported state. change must replace slices, not modify them.
func (f *fakeRing) update(change func(*node.Ring)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.ring)
}

func (f *fakeRing) getRing() node.Ring {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ring
}

func (f *fakeRing) Ring(context.Context) (node.Ring, error) {
	ring := f.getRing()
	ring.Degraded = f.reportDegradedOnce.Swap(false)
	return ring, nil
}

func (*fakeRing) Ready(context.Context) error { return nil }

func (f *fakeRing) ID() keyspace.PeerID { return f.getRing().Peers[0].Peer }

func (f *fakeRing) Status(ctx context.Context) (node.Status, error) { return f.StatusOf(ctx, f.ID()) }

// StatusOf reports the second peer as the only finger, and all peers as successors.
func (f *fakeRing) StatusOf(_ context.Context, peer keyspace.PeerID) (node.Status, error) {
	peers := f.getRing().Peers
	status := node.Status{Transfers: []node.Transfer{}, Fingers: []keyspace.Position{{Point: peers[1].ID, Peer: peers[1].Peer}}}
	for _, info := range peers {
		status.Successors = append(status.Successors, keyspace.Position{Point: info.ID, Peer: info.Peer})
		if info.Peer == peer {
			status.PeerInfo = info
		}
	}
	return status, nil
}

// Lookup and Put are reached only when a paused proxy resumes.
func (f *fakeRing) Lookup(context.Context, string) (node.Lookup, error) {
	return node.Lookup{}, node.ErrUnavailable
}

func (f *fakeRing) Put(context.Context, string, []byte, ...node.WriteOption) (node.Version, error) {
	return node.Version{}, node.ErrUnavailable
}

func newHealthyFakeRing(peerCount int) *fakeRing {
	ring := node.Ring{
		Copies: 3, Unreachable: []keyspace.PeerID{}, Missing: []node.MissingPeer{}, Relays: []node.Relay{}, Advice: []string{},
		KeysExact: true, Settled: true,
	}
	for i := range peerCount {
		seed := keyspace.PointOf(fmt.Sprint(i))
		// As long as an Ed25519 peer ID.
		id, keyCount := keyspace.PeerID("\x00\x24\x08\x01\x12\x20"+string(seed[:])+string(seed[:12])), 28_000+int64(seed[0])*16
		info := node.PeerInfo{
			Peer: id, ID: id.Candidate(0), Addrs: []string{fmt.Sprintf("/ip4/192.0.2.%d/tcp/7400/p2p/%s", i+1, id)},
			Weight: 1, State: "up", KeysOwned: keyCount / 3, KeysHeld: keyCount, BytesHeld: keyCount << 10,
		}
		for j := range node.DefaultVNodes {
			info.Positions = append(info.Positions, id.Candidate(j))
		}
		ring.Peers, ring.Keys = append(ring.Peers, info), ring.Keys+info.KeysOwned
	}
	ring.Arcs = buildArcs(ring.Peers, "")
	return &fakeRing{ring: ring}
}

// buildArcs assigns three holders to each arc. joiner is a learner wherever it would be a holder.
func buildArcs(peers []node.PeerInfo, joiner keyspace.PeerID) (arcs []node.RingArc) {
	var positions []keyspace.Position
	for _, info := range peers {
		for _, point := range info.Positions {
			positions = append(positions, keyspace.Position{Point: point, Peer: info.Peer})
		}
	}
	slices.SortFunc(positions, func(a, b keyspace.Position) int { return a.Point.Compare(b.Point) })
	doubled := slices.Concat(positions, positions)
	for i := range positions {
		next := keyspace.DistinctPeers(doubled[i+1 : i+1+3*node.DefaultVNodes])
		arc := node.RingArc{Arc: keyspace.Arc{From: doubled[i].Point, To: doubled[i+1].Point}, Learners: []keyspace.PeerID{}, Awaited: []keyspace.PeerID{}}
		if slices.Contains(next[:3], joiner) {
			arc.Learners = append(arc.Learners, joiner)
		}
		arc.Holders = slices.DeleteFunc(next, func(peer keyspace.PeerID) bool { return peer == joiner })[:3]
		arcs = append(arcs, arc)
	}
	return arcs
}

// newChangingFakeRing returns a ring with one peer that has just crashed and one that is joining.
func newChangingFakeRing(peerCount int) (f *fakeRing, crashed, joiner keyspace.PeerID) {
	f = newHealthyFakeRing(peerCount + 1)
	f.update(func(ring *node.Ring) {
		crashed, joiner = ring.Peers[peerCount].Peer, ring.Peers[peerCount-1].Peer
		ring.Arcs = buildArcs(ring.Peers, joiner)
		ring.Peers, ring.Unreachable, ring.Settled, ring.KeysExact = ring.Peers[:peerCount], []keyspace.PeerID{crashed}, false, false
	})
	return f, crashed, joiner
}
