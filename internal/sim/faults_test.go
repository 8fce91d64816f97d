package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

func TestHoldersRestartFasterThanSuspicion(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		for _, holder := range s.Holders("key0") {
			holder.CutPower()
			holder.Start()
			s.Run(5 * time.Millisecond)
		}
		s.readAll(s.Peers()...)
	})
}

func TestPowerCutDuringWritesLosesNothing(t *testing.T) {
	runScenario(t, Options{Sync: 5 * time.Millisecond}, 5, func(s *fixture) {
		peers := s.Peers()
		load := s.startClients(10, 10, peers...)
		s.Run(300 * time.Millisecond)
		for _, m := range peers {
			m.CutPower()
		}
		load.Stop()
		for _, i := range s.rand.Perm(len(peers)) {
			peers[i].Start()
			s.Run(s.sampleDuration(time.Millisecond, 2*time.Second))
		}
		s.waitForConvergence()
		for i := range load.Keys {
			s.pickPeer().Do(history.Op{Key: load.Key(i)}, func(history.Op) {})
		}
	})
}

func TestNoPointerToADeadPeerRemains(t *testing.T) {
	runScenario(t, Options{Positions: 1}, 24, func(s *fixture) {
		s.Run(10 * time.Second)
		s.pickPeer().Kill()
		s.waitForConvergence()
		for _, m := range s.Holders("key0")[:2] {
			m.CutPower()
		}
		s.waitForConvergence()
		s.Run(20 * time.Second)
		for _, m := range s.Peers() {
			for _, id := range append(m.Peer().Report().ReferencedPeers(), keyspace.DistinctPeers(m.Peer().Ring.Fingers())...) {
				if s.byID[id].Peer() == nil {
					s.t.Errorf("%v still points to %v", m, s.byID[id])
				}
			}
		}
	})
}

func TestClientsSurviveAnyTwoCrashes(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		targets := s.Holders("k0")
		targets = slices.Delete(targets, int(s.Seed%3), int(s.Seed%3)+1)
		load := s.startClients(8, 10, s.peersExcept(targets...)...)
		s.Run(200 * time.Millisecond)
		targets[0].Kill()
		targets[1].Kill()
		s.Run(time.Second)
		s.assertNoFailures(load, 500*time.Millisecond)
	})
}

func TestFrozenPeerIsReplacedAndReadsNothingStale(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		frozen := pick(s.rand, s.Holders("k0")...)
		load, own := s.startClients(8, 3, s.peersExcept(frozen)...), s.startClients(4, 3, frozen)
		s.Run(200 * time.Millisecond)
		frozen.Pause(3*time.Second, s.Seed%2 == 0)
		s.Run(4 * time.Second)
		own.Stop()
		s.assertNoFailures(load, time.Second)
	})
}

func TestOverloadedPeersDoNotReplaceEachOther(t *testing.T) {
	runScenario(t, Options{}, 8, func(s *fixture) {
		load := s.startClients(8, 10, s.Peers()...)
		suspicions := func() (sum int64) {
			for _, m := range s.Peers() {
				sum += m.Peer().Suspicions
			}
			return sum
		}
		// Each peer is kept waiting half of the time, for longer and longer.
		for startedAt := s.now; s.now-startedAt < 40*time.Second; {
			longest := min(100*time.Millisecond+(s.now-startedAt)/10, 1500*time.Millisecond)
			s.pickPeer().Pause(s.sampleDuration(longest/4, longest), false)
			s.Run(longest / 12)
		}
		load.Stop()
		if suspicions() > 0 {
			s.t.Errorf("%d suspicions, though nobody failed", suspicions())
		}

		s.Run(20 * time.Second)
		frozen := s.Holders("k0")[0]
		load = s.startClients(8, 3, s.peersExcept(frozen)...)
		frozen.Pause(3*time.Second, false)
		s.Run(4 * time.Second)
		s.assertNoFailures(load, time.Second)
	})
}

func TestPeerWithABacklogMayStall(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		overloaded, value := s.pickPeer(), make([]byte, 1<<20)
		load := s.startClients(8, 10, s.peersExcept(overloaded)...)
		for i := range 40 {
			overloaded.Send(newRequest(fmt.Sprint("large", i), newPut(value)), func(*replica.Reply) {})
		}
		overloaded.Pause(1200*time.Millisecond, false)
		s.Run(3 * time.Second)
		load.Stop()
		for _, m := range s.Peers() {
			if m.Peer().Suspicions > 0 {
				s.t.Errorf("%v has suspected a peer", m)
			}
		}
	})
}

func TestLongPartitionHeals(t *testing.T) {
	runScenario(t, Options{Skew: time.Hour, Drift: 0.03}, 7, func(s *fixture) {
		peers := s.Peers()
		heal := s.Split(peers[:3], peers[3:])
		s.Run(3 * time.Minute)
		for _, key := range s.keys[:10] {
			left, right := peers[0].Call(replica.Request{Key: key}), peers[6].Call(replica.Request{Key: key})
			if (left.Status == replica.StatusOK) == (right.Status == replica.StatusOK) || left.Status+right.Status != replica.StatusRejected {
				s.t.Fatalf("%q must be served on exactly one side, and has statuses %d and %d", key, left.Status, right.Status)
			}
		}
		load := s.startClients(10, 10, peers...)
		s.Run(6 * time.Second)
		heal()
		s.waitForConvergence()
		s.Run(time.Second)
		load.Stop()
	})
}

func TestRingWorksAroundOneBrokenLink(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		pair := s.Holders("k0")
		cut := []func(a, b []*Machine) func(){s.Split, s.Cut}[s.Seed%2]
		cut(pair[:1], pair[1:2])
		load := s.startClients(5, 10, s.Peers()...)
		s.Run(3 * time.Second)
		changes := s.ViewChanges()
		s.readAll(s.Peers()...)
		s.Run(15 * time.Second)
		s.assertNoFailures(load, 2*time.Second)
		if s.ViewChanges() != changes {
			s.t.Fatalf("the views changed %d more times", s.ViewChanges()-changes)
		}
	})
}

func TestRingServesWithoutFullAndSlowDisks(t *testing.T) {
	runScenario(t, Options{}, 6, func(s *fixture) {
		holders := s.Holders("key0")
		full, slow := holders[s.Seed%2], holders[1-s.Seed%2]
		through := s.peersExcept(full, slow)
		load := s.startClients(4, 10, through...)
		full.SetFull(true)
		slow.SyncTime = 3 * time.Second
		s.Run(8 * time.Second)
		s.assertNoFailures(load, callTimeout)

		load = s.startClients(4, 10, through...)
		s.Run(20 * time.Second)
		s.assertNoFailures(load, 100*time.Millisecond)
		if seen := holders[2].Peer().Health; seen.State(full.ID) != health.StateFull || seen.State(slow.ID) != health.StateSlow {
			s.t.Fatalf("the causes are given as %v and %v", seen.State(full.ID), seen.State(slow.ID))
		}
		full.SetFull(false)
		slow.SyncTime = 0
	})
}

func TestFullRingRejectsWritesButAllowsDeletes(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		s.expect(s.pickPeer(), newRequest("old", newPut(nil)), replica.StatusOK)
		for _, m := range s.Peers() {
			m.SetFull(true)
		}
		startTime := s.now
		s.expect(s.pickPeer(), newRequest("new", newPut(nil)), replica.StatusNoSpace)
		if elapsed := s.now - startTime; elapsed > 150*time.Millisecond {
			s.t.Fatalf("the rejection took %v", elapsed)
		}
		s.expectResult(s.pickPeer(), newRequest("old", newPut(nil)), command.StatusOK)
		s.expectResult(s.pickPeer(), newRequest("old", deleteCommand), command.StatusOK)
		s.readAll(s.pickPeer())
		for _, m := range s.Peers() {
			m.SetFull(false)
		}
	})
}

func TestKeysExpireOnTimeAndOnlyOnce(t *testing.T) {
	const ttl, skew = 30 * time.Second, 200 * time.Millisecond
	runScenario(t, Options{Skew: skew}, 4, func(s *fixture) {
		expiring, written := []string{"a", "b", "c", "d", "e", "f"}, s.now
		for _, key := range expiring {
			s.expect(s.pickPeer(), newRequest(key, newExpiringPut(nil, ttl)), replica.StatusOK)
		}
		s.grow(6)
		s.Holders("a")[0].Kill()
		s.waitForConvergence()
		for _, m := range s.Machines {
			m.CutPower()
			m.Start()
		}
		s.waitForConvergence()
		for _, phase := range []struct {
			at       time.Duration
			expected command.Status
		}{{ttl - 3*skew, command.StatusOK}, {ttl + 3*skew, command.StatusNotFound}} {
			s.Run(written + phase.at - s.now)
			for _, key := range expiring[1:] {
				s.expectResult(s.pickPeer(), replica.Request{Key: key}, phase.expected)
			}
		}
		// Even a key that nobody read is gone permanently, whatever the clocks then say.
		s.Run(2 * time.Second)
		for _, m := range s.Peers() {
			m.skew -= time.Hour
		}
		s.Holders("a")[0].Kill()
		for _, key := range expiring {
			s.expectResult(s.pickPeer(), replica.Request{Key: key}, command.StatusNotFound)
		}
		for _, m := range s.Peers() {
			m.skew += 1000 * time.Hour
			if entries, _, _ := m.store.Scan(keyspace.Arc{}, store.Limit{}); slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Expires != 0 }) {
				s.t.Errorf("%v still stores an expired key", m)
			}
		}
	})
}

func TestKeysWithoutHoldersAreUnavailableNotMissing(t *testing.T) {
	runScenario(t, Options{}, 9, func(s *fixture) {
		dead := s.Holders("key0")
		for _, m := range dead {
			m.Kill()
		}
		s.Run(time.Second)
		served := 0
		for _, key := range s.keys {
			alive := 0
			for _, voter := range s.View(key).Voters {
				if s.byID[voter.Peer].Peer() != nil {
					alive++
				}
			}
			if alive >= 3 {
				served++
				s.expectResult(s.pickPeer(), replica.Request{Key: key}, command.StatusOK)
			} else if reply := s.expect(s.pickPeer(), replica.Request{Key: key}, replica.StatusRejected); len(reply.Awaited) == 0 {
				s.t.Fatalf("the error for %q does not say who is awaited", key)
			}
		}
		s.expect(s.pickPeer(), newRequest("key0", newPut(nil)), replica.StatusRejected)
		if served == 0 {
			s.t.Fatal("no key was served")
		}
		for _, m := range dead {
			m.Start()
		}
	})
}

func TestLogReportsNoRecoveryWhileKeysAreUnavailable(t *testing.T) {
	var log strings.Builder
	s := &fixture{World: NewWorld(Options{Trace: &log}), t: t}
	s.AddPeer()
	s.grow(4)
	s.Run(2 * time.Second)
	dead := s.Peers()[:2]
	expectLog := func(expected, not string) {
		t.Helper()
		log.Reset()
		s.Run(5 * time.Second)
		if !strings.Contains(log.String(), expected) || strings.Contains(log.String(), not) {
			t.Errorf("the log must say %q and not %q:\n%s", expected, not, &log)
		}
	}
	for _, m := range dead {
		m.Kill()
	}
	expectLog("keys are unavailable", "all copies are in place")
	for _, m := range dead {
		m.Start()
	}
	expectLog("keys are available again", "a peer has stopped")
}

func TestHighLatencyRingWorksWithDefaults(t *testing.T) {
	runScenario(t, Options{Delay: 100 * time.Millisecond}, 5, func(s *fixture) {
		changes, load := s.ViewChanges(), s.startClients(10, 10, s.Peers()...)
		s.Run(30 * time.Second)
		s.assertNoFailures(load, 3*time.Second)
		if s.ViewChanges() != changes {
			s.t.Fatalf("%d view changes without a fault", s.ViewChanges()-changes)
		}
	})
}

// The arc's new view can equal its neighbor's old one, which needs a new epoch
// and then goes to another owner.
func TestOwnerSessionStartsOnceAdjacentArcChanges(t *testing.T) {
	runScenario(t, Options{Positions: 1}, 2, func(s *fixture) {
		owner := s.Holders("key0")[0]
		p := owner.process
		arc, v := p.peer.Table.Local().Run(keyspace.PointOf("key0"))
		rest, other := p.peer.Table.Local().Run(arc.To.Next())
		epoch := max(v.Epoch, other.Epoch)
		decide := func(arc keyspace.Arc, epoch uint64, roles *view.View) {
			arcView := view.ArcView{Arc: arc, View: &view.View{Epoch: epoch, Holders: roles.Holders, Voters: roles.Voters}}
			for _, m := range s.Peers() {
				m.process.complete(func() { m.Peer().Table.Learn(arcView) })
			}
		}
		decide(rest, epoch+1, v)
		s.Run(1500 * time.Microsecond)
		owner.Kill()
		owner.Start()
		s.waitUntilJoined(owner)
		peers := s.Peers()
		s.waitUntil("the peers to meet", func() bool { return owner.Peer().Health.State(s.peersExcept(owner)[0].ID) == health.StateUp })
		heal := s.Split(peers[:1], peers[1:]) // so that nothing else prompts the owner
		decide(arc, epoch+1, v)
		decide(rest, epoch+2, other)
		if owner.Peer().Replica.Backlog().InFlight == 0 {
			s.t.Fatalf("the owner has begun no owner session for %v", s.View("key0"))
		}
		heal()
	})
}
