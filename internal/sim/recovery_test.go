package sim

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store/memstore"
)

// deleteSome deletes the oldest keys.
func (s *fixture) deleteSome(count int) {
	s.t.Helper()
	for _, key := range s.keys[:count] {
		s.expectResult(s.pickPeer(), newRequest(key, deleteCommand), command.StatusOK)
	}
	s.keys = s.keys[count:]
}

func (s *fixture) assertKeysAreExact() {
	s.t.Helper()
	s.waitForConvergence()
	listed := s.scanKeys(s.pickPeer())
	if !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(s.keys))) {
		s.t.Fatalf("the ring has %v, expected %v", listed, s.keys)
	}
}

func TestForgetAfterSequentialStopsKeepsTheNewestCompleteCopy(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		peers := s.shuffledPeers()
		for _, m := range peers[:4] {
			s.deleteSome(5)
			s.stop(m)
		}
		peers[4].Kill()
		s.startAll(peers[:4]...)
		for _, recovered := range s.destroyAndForget(peers[4]) {
			if recovered.Source != peers[3].ID {
				s.t.Errorf("%v was recovered from %v, expected %v", recovered.Arc, s.byID[recovered.Source], peers[3])
			}
		}
		s.assertKeysAreExact()
	})
}

func TestForgetWaitsForAStoppedPeerThatMayHaveANewerCopy(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		peers := s.shuffledPeers()
		s.stop(peers[0])
		s.deleteSome(5)
		s.stop(peers[1])
		peers[2].Destroy()
		peers[0].Start()
		s.Run(time.Second)
		outcome := peers[0].Forget(peers[2].ID)
		if unreachable, ok := errors.AsType[*recovery.UnreachableError](outcome.Err); !ok || outcome.Started || !slices.Equal(unreachable.Peers, peerIDs(peers[1])) {
			s.t.Fatalf("forget ended with %+v, expected it to name %v", outcome, peers[1])
		}
		peers[1].Start()
		s.destroyAndForget(peers[2])
		s.assertKeysAreExact()
	})
}

func TestForgetRecoversDirectoriesRestoredFromDifferentMoments(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		peers := s.shuffledPeers()
		var snapshots []*memstore.Store
		for _, m := range peers {
			s.writeKeys(10)
			s.Run(time.Second)
			snapshots = append(snapshots, m.Snapshot())
		}
		for i, m := range peers {
			m.Kill()
			if i < 2 {
				m.Replace(snapshots[i])
			}
		}
		s.startAll(peers...)
		s.Run(5 * time.Second)
		s.assertNoError(s.pickPeer().Forget(peerIDs(peers[:2]...)...).Err)
		s.assertKeysAreExact()
	})
}

// Two directories from one moment are a majority that agrees with itself, as after a power
// cut. Only the third peer can tell, and forget then goes on from its copy.
func TestMajorityRestoredFromOneMomentIsDetectedWhenTheThirdReturns(t *testing.T) {
	forEachSeed(t, 60, func(s *fixture) {
		s.AddPeer()
		s.grow(3)
		s.writeKeys(10)
		restored, third := s.Machines[:2], s.Machines[2]
		snapshots := []*memstore.Store{restored[0].Snapshot(), restored[1].Snapshot()}
		s.writeKeys(10)
		s.Run(time.Second)
		s.killAll(s.Machines...)
		storeIDs := []uint64{restored[0].storeID(), restored[1].storeID()}
		for i, m := range restored {
			m.Replace(snapshots[i])
		}
		s.startAll(restored...)
		s.Run(5 * time.Second)

		third.Start()
		s.Run(5 * time.Second)
		if restored[0].storeID() == storeIDs[0] || restored[1].storeID() == storeIDs[1] {
			s.t.Fatal("a restored directory kept its store ID")
		}
		outcome := third.Forget(peerIDs(restored...)...)
		if outcome.Err != nil || len(outcome.Recovered) == 0 || !outcome.Recovered[0].MayLoseWrites {
			s.t.Fatalf("forget ended with %+v, expected a warning of lost writes", outcome)
		}
		s.assertKeysAreExact()
	})
}

func TestForgetRejectsARunningPeer(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		peers := s.shuffledPeers()
		outcome := peers[0].Forget(peers[1].ID)
		if _, ok := errors.AsType[*recovery.RunningError](outcome.Err); !ok || outcome.Started {
			s.t.Fatalf("forget ended with %+v", outcome)
		}
	})
}

func TestConcurrentForgetsInstallOneView(t *testing.T) {
	runScenario(t, Options{Skew: time.Hour, Reordering: 0.2}, 5, func(s *fixture) {
		peers := s.shuffledPeers()
		for _, m := range peers[:3] {
			m.Destroy()
		}
		s.Run(3 * time.Second)
		p := peers[3].process
		p.step(peer.Forget{Peers: peerIDs(peers[:3]...), Done: func(recovery.Outcome) {}})
		s.assertNoError(peers[4].Forget(peerIDs(peers[:3]...)...).Err)
		s.Reordering = 0
		s.waitForConvergence()
		s.keys = s.scanKeys(s.pickPeer())
	})
}

func TestPeersWithoutAViewReportWhomTheyWaitFor(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		peers := s.shuffledPeers()
		for _, m := range peers {
			s.stop(m)
		}
		s.startAll(peers[:4]...)
		s.Run(10 * time.Second)
		for _, m := range peers[:4] {
			p := m.Peer()
			if !slices.ContainsFunc(p.Table.MonitoredArcs(), func(arcView view.ArcView) bool {
				return slices.Equal(view.PeerIDs(p.Reconciler.PlanInput(arcView.View).MissingForService()), peerIDs(peers[4]))
			}) {
				s.t.Errorf("%v does not report that it waits for %v", m, peers[4])
			}
		}
		peers[4].Start()
	})
}

func TestForgetPrefersALearnersKeysToAnEmptyFormerCopy(t *testing.T) {
	forEachSeed(t, 6, func(s *fixture) {
		// The early peers hold most arcs while those are empty.
		s.AddPeer()
		s.grow(8)
		s.writeKeys(200)
		holders := s.Holders("key0")
		holders[2].Destroy()
		var learner *Machine
		s.waitUntil("a learner to have the key", func() bool {
			if learners := s.View("key0").Learners; len(learners) > 0 {
				learner = s.byID[learners[0].Peer]
				_, found, _ := learner.durable().Get(keyspace.PointOf("key0"), "key0")
				return found
			}
			return false
		})
		holders[0].Destroy()
		s.destroyAndForget(holders...)
		s.expectResult(learner, replica.Request{Key: "key0"}, command.StatusOK)
	})
}

func TestForgottenPeerNeedNotBeNamedAgain(t *testing.T) {
	forEachSeed(t, 3, func(s *fixture) {
		s.AddPeer()
		s.grow(7)
		s.destroyAndForget(s.pickPeer())
		s.waitForConvergence()
		s.destroyAndForget(s.Holders("key0")...)
	})
}

func TestForgetUsesALearnerThatNeverSavedItsPromotion(t *testing.T) {
	forEachSeed(t, 6, func(s *fixture) {
		s.AddPeer()
		s.grow(4)
		s.writeKeys(20)
		holders := s.Holders("key0")
		stale, learner := holders[2], s.peersExcept(holders...)[0]
		stale.Kill()
		s.waitUntil("a learner", func() bool { return len(s.View("key0").Learners) > 0 })
		// The write must precede the promotion, which a slow disk delays.
		learner.SyncTime = 50 * time.Millisecond
		var reply *replica.Reply
		holders[0].Send(newRequest("key0", newPut([]byte("new"))), func(r *replica.Reply) { reply = r })
		s.waitUntil("the transfer to end", func() bool {
			return reply != nil && holders[0].Peer().Replica.Transfers.IsCopied(holders[0].Peer().Table.KnownArcView(keyspace.PointOf("key0")))
		})
		holders[0].Destroy()
		holders[1].Destroy()
		learner.SyncTime = 0
		stale.Start()
		s.destroyAndForget(holders[:2]...)
		if value := s.expectResult(stale, replica.Request{Key: "key0"}, command.StatusOK).Results.First.Value; reply.Status != replica.StatusOK || string(value) != "new" {
			s.t.Fatalf("key0 is %q after a put with status %d, expected %q", value, reply.Status, "new")
		}
	})
}

func TestForcedViewReplacesCachedViewsWhenTheClockIsBehind(t *testing.T) {
	t.Parallel()
	s := newFixture(t, Options{Copies: 1, Positions: 1})
	founder := s.AddPeer()
	s.writeKeys(5)
	s.Run(time.Second)
	joiner := s.AddPeer(founder)
	joiner.skew = -time.Hour
	s.waitUntilJoined(joiner)
	// The founder is lost before any view includes the joiner, which has only cached one.
	p := joiner.process
	p.complete(func() { p.peer.Table.Learn(view.ArcView{View: s.View("key0")}) })
	s.destroyAndForget(founder)
	s.expectResult(joiner, replica.Request{Key: "key0"}, command.StatusNotFound)
}
