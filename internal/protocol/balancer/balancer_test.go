package balancer

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/internal/testutil/fakepeer"
	"github.com/rondo/rondo/keyspace"
)

var (
	testConfig = placement.Config{Copies: 2, VNodes: 4, MaxLoad: 1.05}
	// firstCandidates are the positions of a peer that has no load information.
	firstCandidates = []int{0, 1, 2, 3}
)

// A cluster runs Chord and a balancer on each peer.
type cluster struct {
	fakehost.Network
	t              *testing.T
	peers          []*testPeer
	isTransferring bool
}

type testPeer struct {
	*Balancer
	fake    *fakepeer.Peer
	cluster *cluster
	saved   []int
}

func (p *testPeer) SaveCandidates(candidates []int) { p.saved = slices.Clone(candidates) }
func (p *testPeer) IsTransferring() bool            { return p.cluster.isTransferring }

func (p *testPeer) receive(from keyspace.PeerID, message any) {
	switch m := message.(type) {
	case chord.Message:
		p.Ring.Handle(from, m)
	case *PredecessorLists:
		p.HandlePredecessorLists(m)
	case *Load:
		p.HandleLoad(from, m)
	case *NeighborhoodRequest:
		p.HandleNeighborhoodRequest(from, m)
	case *NeighborhoodResponse:
		p.HandleNeighborhoodResponse(from, m)
	}
}

func (c *cluster) addPeer(id keyspace.PeerID) *testPeer {
	fake := fakepeer.New(c.t, c.AddHost(id), "abcde")
	fake.StartRing(id.Candidate(0))
	p := &testPeer{fake: fake, cluster: c}
	p.Balancer = New(Dependencies{Loop: fake.Loop, Ring: fake.Ring, Health: fake.Health, Log: zerolog.Nop(), Placement: testConfig, Weight: 1, Host: p})
	fake.OnReceive = p.receive
	fake.OnNotify = func(notification eventloop.Notification) {
		if notification == (fakepeer.RingChanged{}) {
			p.HandleRingChanged()
		}
	}
	c.peers = append(c.peers, p)
	return p
}

// startUnbalancedCluster returns four peers at their firstCandidates. isTransferring defers their steps.
func startUnbalancedCluster(t *testing.T) *cluster {
	c := &cluster{t: t, isTransferring: true}
	for _, id := range []keyspace.PeerID{"a", "b", "c", "d"} {
		p := c.addPeer(id)
		p.Place("", func() {})
		if id != "a" {
			p.fake.JoinRing("a")
		}
		c.Run()
	}
	c.Advance(5 * time.Second)
	if ratio := c.computeMaxLoadRatio(); ratio <= testConfig.MaxLoad || c.countSteps() > 0 {
		t.Fatalf("load ratio = %.3f after %d steps, expected an overloaded peer and no step during transfers", ratio, c.countSteps())
	}
	return c
}

func (c *cluster) countSteps() (stepCount int64) {
	for _, p := range c.peers {
		stepCount += p.Steps
	}
	return stepCount
}

// computeMaxLoadRatio returns the highest ratio of load to share, from the saved candidates.
func (c *cluster) computeMaxLoadRatio() float64 {
	var positions []keyspace.Position
	for _, p := range c.peers {
		for _, candidate := range p.saved {
			positions = append(positions, keyspace.Position{Point: p.Loop.Self.Candidate(candidate), Peer: p.Loop.Self})
		}
	}
	slices.SortFunc(positions, func(a, b keyspace.Position) int { return a.Point.Compare(b.Point) })
	loads := map[keyspace.PeerID]float64{}
	for i, position := range positions {
		arc := keyspace.Arc{From: positions[(i+len(positions)-1)%len(positions)].Point, To: position.Point}
		for _, holder := range placement.Select(placement.Iterate(positions, i, placement.Clockwise), testConfig.Copies, nil) {
			loads[holder.Peer] += arc.Share()
		}
	}
	return slices.Max(slices.Collect(maps.Values(loads))) * float64(len(c.peers)) / float64(testConfig.Copies)
}

// expectSavedPositions requires the positions in the peer's ring to be those of its saved candidates.
func (p *testPeer) expectSavedPositions() {
	p.cluster.t.Helper()
	var actual, expected []keyspace.Point
	for pointers := range p.Ring.Pointers() {
		actual = append(actual, pointers.Point)
	}
	for _, candidate := range p.saved {
		expected = append(expected, p.Loop.Self.Candidate(candidate))
	}
	slices.SortFunc(expected, keyspace.Point.Compare)
	if !slices.Equal(actual, expected) || !slices.Contains(p.saved, 0) {
		p.cluster.t.Errorf("%s has positions %v, expected those of candidates %v, including 0", string(p.Loop.Self), actual, p.saved)
	}
}

func TestJoinerChoosesCandidatesThatLowerMaxLoad(t *testing.T) {
	c := startUnbalancedCluster(t)
	joiner := c.addPeer("e")
	joiner.saved = firstCandidates
	uninformedRatio := c.computeMaxLoadRatio()
	doneCount := 0
	joiner.Place("a", func() { doneCount++ })
	c.Run()
	if ratio := c.computeMaxLoadRatio(); doneCount != 1 || len(joiner.saved) != testConfig.VNodes || ratio >= uninformedRatio {
		t.Errorf("%d done calls, candidates %v, load ratio %.3f, expected 1 call, %d candidates and a ratio below %.3f", doneCount, joiner.saved, ratio, testConfig.VNodes, uninformedRatio)
	}
	joiner.expectSavedPositions()
}

func TestJoinerIsPlacedAfterProbeTimeout(t *testing.T) {
	c := startUnbalancedCluster(t)
	c.Hold = fakehost.Match[*NeighborhoodResponse]("", "e")
	joiner := c.addPeer("e")
	joiner.Place("a", func() {})
	c.Advance(probeTimeout - 1)
	if joiner.IsPlaced() {
		t.Fatal("IsPlaced = true before probeTimeout")
	}
	c.Advance(1)
	c.Release() // late responses must have no effect
	if !slices.Equal(joiner.saved, firstCandidates) {
		t.Errorf("candidates = %v, expected %v", joiner.saved, firstCandidates)
	}
}

func TestStepsMeetLoadBoundAndTerminate(t *testing.T) {
	c := startUnbalancedCluster(t)
	c.isTransferring = false
	c.Advance(10 * time.Second)
	if ratio := c.computeMaxLoadRatio(); ratio > testConfig.MaxLoad {
		t.Errorf("load ratio = %.3f after %d steps, expected at most %v", ratio, c.countSteps(), testConfig.MaxLoad)
	}
	for _, p := range c.peers {
		p.expectSavedPositions()
		if p.IsActive() {
			t.Errorf("%s is still active", string(p.Loop.Self))
		}
	}
}

func TestGracePeriodDefersStepsOfAllNeighbors(t *testing.T) {
	for hasReturned, delay := range map[bool]time.Duration{false: GracePeriod, true: rejoinDelay} {
		c := startUnbalancedCluster(t)
		c.peers[0].HandlePeerDown("e")
		if hasReturned {
			c.peers[0].HandlePeerUp("e")
		}
		c.Run()
		c.isTransferring = false
		c.Advance(delay)
		stepsBefore := c.countSteps()
		c.Advance(time.Second)
		if stepsBefore > 0 || c.countSteps() == 0 {
			t.Errorf("%d steps within %v and %d a second later, expected none and some", stepsBefore, delay, c.countSteps())
		}
	}
}
