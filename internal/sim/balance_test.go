package sim

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/balancer"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/internal/protocol/replica"
)

func newBalancedRing(t *testing.T, peers int) *fixture {
	t.Parallel()
	if testing.Short() && peers > 10 {
		t.Skip("a ring this large is slow to simulate")
	}
	s := newFixture(t, Options{Seed: 1, Positions: placement.DefaultVNodes})
	s.assertNoError(s.Grow(peers))
	return s
}

func (s *fixture) countBalancerSteps() (steps int64) {
	for _, m := range s.Peers() {
		steps += m.Peer().Balancer.Steps
	}
	return steps
}

func (s *fixture) assertBalanced(when string) {
	s.t.Helper()
	s.waitForConvergence()
	if maxLoad := slices.Max(s.Loads()); maxLoad > placement.DefaultMaxLoad {
		s.t.Fatalf("%s, one of %d peers holds %.3f of its share", when, len(s.Peers()), maxLoad)
	}
}

func TestLoadIsEvenAfterEachJoin(t *testing.T) {
	s := newBalancedRing(t, 3)
	for len(s.Peers()) < 12 {
		before := s.checker.latest.Clone()
		s.AddPeer(s.pickPeer())
		s.assertBalanced("after a join")
		moved := 0.0
		for run, now := range s.checker.latest.All() {
			for arc, was := range before.In(run) {
				for _, holder := range now.Holders {
					if !was.IsHolder(holder) {
						moved += arc.Share()
					}
				}
			}
		}
		if share := 3 / float64(len(s.Peers())); moved > 1.25*share {
			t.Errorf("peer %d moved %.2f times its share", len(s.Peers()), moved/share)
		}
	}
}

func TestLoadIsEvenAfterJoinsAtOnceAndAFifthLeaving(t *testing.T) {
	for _, peers := range []int{5, 10, 25} {
		t.Run(fmt.Sprint(peers, " peers"), func(t *testing.T) {
			if testing.Short() && peers > 10 {
				t.Skip("a ring this large is slow to simulate")
			}
			s := newBalancedRing(t, 1)
			s.grow(peers)
			s.assertBalanced("after joins at once")
			for i, m := range s.Peers()[:peers/5] {
				[]func(){m.Leave, m.Kill}[i%2]()
				s.Run(time.Second)
			}
			s.Run(balancer.GracePeriod)
			s.assertBalanced("after a fifth left")
			steps := s.countBalancerSteps()
			s.Run(time.Minute)
			if s.countBalancerSteps() != steps {
				t.Error("the balancer did not stop")
			}
		})
	}
}

func TestRestartTriggersNoRebalancing(t *testing.T) {
	s := newBalancedRing(t, 8)
	for i, m := range s.Peers() {
		steps := s.countBalancerSteps() - m.Peer().Balancer.Steps
		if i%2 == 0 {
			s.stop(m)
		} else {
			m.Kill()
		}
		s.Run(balancer.GracePeriod / 2)
		m.Start()
		s.Run(5 * time.Second)
		s.assertBalanced("after a restart")
		if s.countBalancerSteps() != steps {
			t.Fatalf("restarting %v caused %d steps", m, s.countBalancerSteps()-steps)
		}
	}
}

func TestDoubleWeightHoldsTwiceAsMuch(t *testing.T) {
	s := newBalancedRing(t, 15)
	s.AddWeighted(2, s.pickPeer())
	s.assertBalanced("with a heavy peer")
	if loads := s.Loads(); math.Abs(loads[15]-1) > 0.05 {
		t.Errorf("it holds %.3f of its double share", loads[15])
	}
}

func TestHotKeySpreadsAndAvoidsASlowHolder(t *testing.T) {
	s := newBalancedRing(t, 5)
	s.writeKeys(1)
	holders := s.Holders("key0")
	through := s.peersExcept(holders...)[0]
	shares := func() (shares []float64) {
		const reads, readers = 3000, 30
		var before []int64
		for _, m := range holders {
			before = append(before, m.Peer().Replica.ReplyCount())
		}
		left := reads
		var read func(*replica.Reply)
		read = func(*replica.Reply) {
			left--
			if left > -readers {
				through.Send(replica.Request{Key: "key0"}, read)
			}
		}
		for range readers {
			read(nil)
		}
		s.Run(2 * time.Second)
		for i, m := range holders {
			shares = append(shares, float64(m.Peer().Replica.ReplyCount()-before[i])/reads)
		}
		return shares
	}
	if even := shares(); slices.Min(even) < 0.25 {
		t.Errorf("the holders answered %.2f of the reads", even)
	}
	holders[0].SyncTime = 40 * time.Millisecond // which slows its reads too
	if uneven := shares(); uneven[0] > 0.15 {
		t.Errorf("with the first slow, the holders answered %.2f of the reads", uneven)
	}
}

func TestLookupsTakeHalfLogNHops(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ peers, positions int }{{10, 16}, {100, 16}, {300, 1}} {
		if l := MeasureRouting(1, c.peers, c.positions, 2000); l.Failed > 0 || l.MeanHops > math.Log2(float64(c.peers))/2 || l.MeanHops < 0.5 {
			t.Errorf("%+v: %+v", c, l)
		}
	}
}

func TestLookupsSurviveHalfThePeersFailing(t *testing.T) {
	t.Parallel()
	if l := MeasureMassFailure(1, 200, 0.5, 2000); l.Failed > 0 || l.MeanTimeouts == 0 {
		t.Errorf("%+v", l)
	}
}
