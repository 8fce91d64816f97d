package chord

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/keyspace"
)

var testConfig = Config{Successors: 4, Interval: time.Second, Timeout: 100 * time.Millisecond, Fingers: 2}

// A testNetwork runs rings on virtual time. Random latency reorders messages.
type testNetwork struct {
	t        *testing.T
	random   *rand.Rand
	now      time.Duration
	events   []event // by time
	peers    []*testPeer
	lossRate float64
}

type event struct {
	at  time.Duration
	run func()
}

// A testPeer is a Ring and its Env. Only peers in the same partition can communicate.
type testPeer struct {
	*Ring
	network   *testNetwork
	partition int
	suspected map[keyspace.PeerID]bool
}

const dead = -1

// forEachNetwork runs test with three seeds, each with 1 and 4 positions per peer.
func forEachNetwork(t *testing.T, test func(w *testNetwork, positions int)) {
	for _, positions := range []int{1, 4} {
		for seed := range uint64(3) {
			t.Run(fmt.Sprintf("positions %d seed %d", positions, seed), func(t *testing.T) {
				test(&testNetwork{t: t, random: rand.New(rand.NewPCG(seed, 0))}, positions)
			})
		}
	}
}

func (p *testPeer) After(d time.Duration, f func()) {
	w := p.network
	i, _ := slices.BinarySearchFunc(w.events, w.now+d, func(e event, at time.Duration) int { return int(e.at-at)*2 - 1 })
	w.events = slices.Insert(w.events, i, event{w.now + d, func() {
		if p.partition != dead {
			f()
		}
	}})
}

func (p *testPeer) findReachablePeer(id keyspace.PeerID) *testPeer {
	for _, other := range p.network.peers {
		if other.self == id && other.partition == p.partition {
			return other
		}
	}
	return nil
}

func (p *testPeer) Send(to keyspace.PeerID, message Message) {
	if other := p.findReachablePeer(to); other == nil {
		p.Probe(to)
	} else if p.network.random.Float64() >= p.network.lossRate {
		other.After(p.Jitter(2*time.Millisecond), func() { other.Handle(p.self, message) })
	}
}

func (p *testPeer) Probe(id keyspace.PeerID) {
	p.After(p.Jitter(200*time.Millisecond), func() {
		if p.findReachablePeer(id) == nil && !p.suspected[id] {
			p.suspected[id] = true
			p.Suspect(id)
		}
	})
}

func (p *testPeer) Jitter(d time.Duration) time.Duration {
	return d/2 + time.Duration(p.network.random.Int64N(int64(d)))
}

func (p *testPeer) IsSuspected(id keyspace.PeerID) bool { return p.suspected[id] }
func (*testPeer) Changed()                              {}

func (w *testNetwork) run(d time.Duration) {
	end := w.now + d
	for len(w.events) > 0 && w.events[0].at <= end {
		e := w.events[0]
		w.events, w.now = w.events[1:], e.at
		e.run()
	}
	w.now = end
}

func (w *testNetwork) startPeer(positions int) *testPeer {
	id := keyspace.PeerID(fmt.Sprint(w.random.Uint64()))
	var points []keyspace.Point
	for i := range positions {
		points = append(points, id.Candidate(i))
	}
	p := &testPeer{network: w, suspected: map[keyspace.PeerID]bool{}}
	p.Ring = New(p, testConfig, id, points, 0)
	w.peers = append(w.peers, p)
	return p
}

func (w *testNetwork) join(p, via *testPeer) {
	p.Join(via.self, func(ok bool) {
		if !ok {
			p.After(testConfig.Timeout, func() { w.join(p, via) })
		}
	})
}

// startRing starts size peers that join concurrently, and waits for convergence.
func (w *testNetwork) startRing(size, positions int) []*testPeer {
	peers := []*testPeer{w.startPeer(positions)}
	for len(peers) < size {
		peers = append(peers, w.startPeer(positions))
		w.join(peers[len(peers)-1], peers[0])
	}
	w.waitUntilConverged(peers, time.Minute)
	return peers
}

// A sortedPositions lists the positions of a set of peers in ring order.
type sortedPositions []keyspace.Position

func collectPositions(peers []*testPeer) (all sortedPositions) {
	for _, p := range peers {
		for at := range p.Pointers() {
			all = append(all, keyspace.Position{Point: at.Point, Peer: p.self})
		}
	}
	slices.SortFunc(all, func(a, b keyspace.Position) int { return a.Point.Compare(b.Point) })
	return all
}

// from returns all positions clockwise, starting with the owner of p.
func (all sortedPositions) from(p keyspace.Point) []keyspace.Position {
	i, _ := slices.BinarySearchFunc(all, p, func(a keyspace.Position, p keyspace.Point) int { return a.Point.Compare(p) })
	return slices.Concat(all[i:], all[:i])
}

// findWrongPointer describes a pointer that differs from the ideal ring of peers, or returns "".
func findWrongPointer(peers []*testPeer) string {
	all := collectPositions(peers)
	for _, p := range peers {
		for at := range p.Pointers() {
			around := all.from(at.Point)
			if expected := around[len(around)-1]; at.Predecessor != expected {
				return fmt.Sprintf("the predecessor of %v is %v, expected %v", at.Point, at.Predecessor, expected)
			}
			following := all.from(at.Point.Next())
			complete, distinct := min(testConfig.Successors, len(all)-1), min(testConfig.Successors, len(peers))
			if len(at.Successors) < complete || !slices.Equal(at.Successors[:complete], following[:complete]) ||
				!slices.Equal(keyspace.DistinctPeers(at.Successors), keyspace.DistinctPeers(following)[:distinct]) {
				return fmt.Sprintf("the successors of %v are %v", at.Point, at.Successors)
			}
		}
	}
	return ""
}

// waitUntilConverged requires peers to form the ideal ring within timeout, then checks lookups.
func (w *testNetwork) waitUntilConverged(peers []*testPeer, timeout time.Duration) {
	w.t.Helper()
	for end := w.now + timeout; findWrongPointer(peers) != ""; w.run(50 * time.Millisecond) {
		if w.now >= end {
			w.t.Fatalf("after %v, %s", timeout, findWrongPointer(peers))
		}
	}
	w.checkLookups(peers, peers)
}

// checkLookups requires each requester to find the correct owners among peers, and
// returns the mean hop count.
func (w *testNetwork) checkLookups(requesters, peers []*testPeer) float64 {
	w.t.Helper()
	all := collectPositions(peers)
	var started, completed, hops int
	for _, p := range requesters {
		edge := all[w.random.IntN(len(all))].Point
		for _, point := range []keyspace.Point{edge, edge.Next(), keyspace.PointOf(fmt.Sprint(w.random.Uint64()))} {
			started++
			p.Lookup(point, func(result Result) {
				completed, hops = completed+1, hops+len(result.Path)
				if expected := all.from(point)[0]; len(result.Successors) == 0 || result.Successors[0] != expected {
					w.t.Errorf("%v was found at %v, expected %v", point, result.Successors, expected)
				}
			})
		}
	}
	for end := w.now + time.Minute; completed < started; w.run(10 * time.Millisecond) {
		if w.now >= end {
			w.t.Fatalf("%d of %d lookups completed", completed, started)
		}
	}
	return float64(hops) / float64(started)
}

func TestRingGrowsFromOneAndShrinksToOne(t *testing.T) {
	forEachNetwork(t, func(w *testNetwork, positions int) {
		peers := w.startRing(1, positions)
		for len(peers) < 6 {
			p := w.startPeer(positions)
			w.join(p, peers[w.random.IntN(len(peers))])
			peers = append(peers, p)
			w.waitUntilConverged(peers, 10*time.Second)
			if p.IsAlone() {
				w.t.Fatal("a peer that has joined is alone")
			}
		}
		for len(peers) > 1 {
			peers[0].partition, peers = dead, peers[1:]
			w.waitUntilConverged(peers, 10*time.Second)
		}
		if !peers[0].IsAlone() {
			w.t.Error("the last peer is not alone")
		}
	})
}

func TestJoinIsPushedWithoutWaitingForARound(t *testing.T) {
	forEachNetwork(t, func(w *testNetwork, positions int) {
		peers := w.startRing(8, positions)
		p := w.startPeer(positions)
		w.join(p, peers[0])
		w.waitUntilConverged(append(peers, p), testConfig.Interval/4)
	})
}

func TestJoinThroughFailedPeerFails(t *testing.T) {
	forEachNetwork(t, func(w *testNetwork, positions int) {
		p, via := w.startPeer(positions), w.startPeer(positions)
		via.partition = dead
		var outcomes []bool
		p.Join(via.self, func(ok bool) { outcomes = append(outcomes, ok) })
		w.run(time.Second)
		if !slices.Equal(outcomes, []bool{false}) || !p.IsAlone() || len(p.lookups) > 0 {
			w.t.Errorf("outcomes %v; alone: %v; %d lookups are left", outcomes, p.IsAlone(), len(p.lookups))
		}
	})
}

// A joiner announces itself only once, so message loss can leave disjoint rings.
func TestRejoinRecoversFromLostJoinMessages(t *testing.T) {
	forEachNetwork(t, func(w *testNetwork, positions int) {
		w.lossRate = 0.2
		peers := []*testPeer{w.startPeer(positions)}
		for i := range 11 {
			peers = append(peers, w.startPeer(positions))
			w.join(peers[i+1], peers[w.random.IntN(i+1)])
		}
		w.run(3 * time.Second)
		w.lossRate = 0
		for _, p := range peers[1:] {
			p.Rejoin(peers[0].self)
		}
		w.waitUntilConverged(peers, time.Minute)
	})
}

func TestAllButOneOfASuccessorListMayFail(t *testing.T) {
	forEachNetwork(t, func(w *testNetwork, positions int) {
		peers := w.startRing(12, positions)
		for _, id := range keyspace.DistinctPeers(collectPositions(peers))[:testConfig.Successors-1] {
			w.findPeer(id).partition = dead
		}
		peers = slices.DeleteFunc(peers, func(p *testPeer) bool { return p.partition == dead })
		w.waitUntilConverged(peers, 10*time.Second)
	})
}

func (w *testNetwork) findPeer(id keyspace.PeerID) *testPeer {
	return w.peers[slices.IndexFunc(w.peers, func(p *testPeer) bool { return p.self == id })]
}

func TestLookupRoutesAroundUndetectedFailure(t *testing.T) {
	forEachNetwork(t, func(w *testNetwork, positions int) {
		peers := w.startRing(12, positions)
		peers[0].partition = dead
		w.checkLookups(peers[1:], peers[1:])
	})
}

func TestOneJoinMergesTwoRings(t *testing.T) {
	for _, sizes := range [][2]int{{1, 2}, {2, 2}, {3, 3}, {2, 9}, {8, 8}} {
		t.Run(fmt.Sprint(sizes), func(t *testing.T) {
			forEachNetwork(t, func(w *testNetwork, positions int) {
				left, right := w.startRing(sizes[0], positions), w.startRing(sizes[1], positions)
				w.join(left[0], right[0])
				w.waitUntilConverged(w.peers, time.Minute)
			})
		})
	}
}

func TestPartitionHeals(t *testing.T) {
	forEachNetwork(t, func(w *testNetwork, positions int) {
		peers := w.startRing(6, positions)
		for _, p := range peers[3:] {
			p.partition = 1
		}
		w.waitUntilConverged(peers[:3], time.Minute)
		w.waitUntilConverged(peers[3:], time.Minute)
		for _, p := range peers {
			p.partition = 0
			clear(p.suspected)
		}
		peers[0].Rejoin(peers[5].self)
		w.waitUntilConverged(peers, time.Minute)
	})
}

func TestPositionsAreAddedAndDropped(t *testing.T) {
	for _, size := range []int{1, 2, 7} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			forEachNetwork(t, func(w *testNetwork, positions int) {
				peers := w.startRing(size, positions)
				p := peers[0]
				for i := positions; i < positions+3; i++ {
					added := false
					p.Add(p.self.Candidate(i), func(ok bool) { added = ok })
					w.run(testConfig.Timeout)
					if !added || len(p.nodes) != i+1 {
						w.t.Fatalf("added: %v; %d positions", added, len(p.nodes))
					}
					w.waitUntilConverged(peers, 10*time.Second)
				}
				for i := range positions + 3 {
					p.Drop(p.self.Candidate(i))
					w.waitUntilConverged(peers, 10*time.Second)
				}
				if len(p.nodes) != 1 || p.nodeAt(p.self.Candidate(positions+2)) == nil {
					w.t.Errorf("%d positions are left, expected only the last", len(p.nodes))
				}
			})
		})
	}
}

// The paper's mean is half of log₂ N, and one more hop asks the owner itself.
func TestLookupTakesLogarithmicHops(t *testing.T) {
	w := &testNetwork{t: t, random: rand.New(rand.NewPCG(1, 0))}
	peers := w.startRing(128, 1)
	w.run(10 * testConfig.Interval)
	if hops := w.checkLookups(peers, peers); hops > 7.0/2+1 {
		t.Errorf("mean hop count among 128 peers = %.1f", hops)
	}
}
