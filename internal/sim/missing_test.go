package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/missing"
	"github.com/rondo/rondo/keyspace"
)

// assertHealth requires that the settled ring lists exactly the peers in expected as missing, and returns them.
func (s *fixture) assertHealth(degraded bool, expected ...keyspace.PeerID) []missing.Peer {
	s.t.Helper()
	s.waitForConvergence()
	s.Run(10 * time.Second)
	slices.Sort(expected)
	actual := s.Health()
	if actual.Degraded != degraded || !slices.Equal(missing.ListIDs(actual.Missing), expected) {
		s.t.Fatalf("the health is %+v, expected Degraded = %v and Missing = %v", actual, degraded, expected)
	}
	return actual.Missing
}

// assertAllList requires that every running peer lists the peer of expected, with the same time and cause.
func (s *fixture) assertAllList(expected missing.Peer) {
	s.t.Helper()
	for _, m := range s.Peers() {
		if actual, _ := m.Peer().Missing.Find(expected.ID); actual.Since != expected.Since || actual.Cause != expected.Cause {
			s.t.Fatalf("%v has %+v, expected %+v", m, actual, expected)
		}
	}
}

func TestMissingPeerOutlastsItsObservers(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		s.assertHealth(false)
		target := s.pickPeer()
		observers, stoppedAt := s.peersExcept(target), startTime.Add(s.now).UnixMilli()
		s.stop(target)
		entry := s.assertHealth(true, target.ID)[0]
		if delay := entry.Since - stoppedAt; delay < 0 || delay > 1000 || entry.Cause != health.CauseStopped || !observers[0].Peer().IsDegraded() {
			s.t.Fatalf("the entry is %+v, expected a stop at %d that degrades the ring", entry, stoppedAt)
		}

		for _, m := range observers {
			m.Kill()
		}
		s.Run(time.Minute)
		for _, m := range observers {
			m.Start()
		}
		s.assertHealth(true, target.ID)
		s.assertAllList(entry)

		s.grow(5)
		for _, m := range observers {
			m.Leave()
			s.waitUntil("an observer to leave", func() bool { return m.left })
		}
		s.assertHealth(false, target.ID)
		s.assertAllList(entry)

		target.Seeds = addressesOf(s.Peers())
		target.Start()
		s.assertHealth(false)
	})
}

func TestLogNamesEachFaultAndItsRecovery(t *testing.T) {
	var log strings.Builder
	s := &fixture{World: NewWorld(Options{Trace: &log}), t: t}
	s.AddPeer()
	s.grow(3)
	s.Run(2 * time.Second)
	target := s.Peers()[2]
	for _, step := range []struct {
		action   func()
		expected []string
	}{
		{target.CutPower, []string{"suspecting a peer", "no response", "2 of 3", "the ring is degraded", "at " + target.Name}},
		{target.Start, []string{"a peer is back", "missing_since", "no longer degraded"}},
		{func() { target.SetFull(true) }, []string{"the ring is degraded", "at " + target.Name + ": disk full"}},
		{func() { target.SetFull(false) }, []string{"a peer can store copies again", "no longer degraded"}},
	} {
		log.Reset()
		step.action()
		s.Run(10 * time.Second)
		for _, text := range step.expected {
			if !strings.Contains(log.String(), text) {
				t.Fatalf("the log does not contain %q:\n%s", text, &log)
			}
		}
		if strings.Contains(log.String(), "all copies are in place") && s.Health().Degraded {
			t.Fatalf("the log reports all copies in a degraded ring:\n%s", &log)
		}
	}
}

func TestLogNamesTheMemoryLimitInFaults(t *testing.T) {
	var log strings.Builder
	s := &fixture{World: NewWorld(Options{Trace: &log, Memory: true}), t: t}
	s.AddPeer()
	s.grow(3)
	target := s.Peers()[2]
	target.SetFull(true)
	s.Run(10 * time.Second)
	if expected := "at " + target.Name + ": memory full"; !strings.Contains(log.String(), expected) {
		t.Fatalf("the log does not contain %q:\n%s", expected, &log)
	}
}

// The second restart is timed so that the summary, which follows the first by a second, finds copies missing.
func TestLogReportsRecoveryOnlyWithAllCopies(t *testing.T) {
	for delay := 900 * time.Millisecond; delay < 1100*time.Millisecond; delay += 10 * time.Millisecond {
		var log strings.Builder
		s := &fixture{World: NewWorld(Options{Trace: &log}), t: t}
		s.AddPeer()
		s.grow(3)
		first, second := s.Peers()[1], s.Peers()[2]
		second.Kill()
		s.Run(3 * time.Second)
		first.Kill()
		s.Run(3 * time.Second)
		log.Reset()
		first.Start()
		s.Run(delay)
		second.Start()
		s.Run(5 * time.Second)
		recoveryCount := 0
		for line := range strings.Lines(log.String()) {
			if strings.Contains(line, "no longer degraded") {
				recoveryCount++
				if !strings.Contains(line, "3 of 3") {
					t.Errorf("with a delay of %v, the log has %s", delay, line)
				}
			}
		}
		if recoveryCount == 0 {
			t.Errorf("with a delay of %v, the log reports no recovery", delay)
		}
	}
}

func TestSecondOutageHasItsOwnTime(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		target, observer := s.Peers()[0], s.Peers()[1]
		target.Kill()
		s.assertHealth(false, target.ID)
		observer.Kill()
		target.Start()
		s.assertHealth(false, observer.ID)
		killedAt := startTime.Add(s.now).UnixMilli()
		target.CutPower()
		observer.Start() // it has saved the first outage
		entry := s.assertHealth(false, target.ID)[0]
		if entry.Since < killedAt {
			s.t.Fatalf("Since = %d, expected at least %d", entry.Since, killedAt)
		}
		s.assertAllList(entry)
	})
}

func TestForgetReachesAnObserverThatWasDown(t *testing.T) {
	runScenario(t, Options{}, 6, func(s *fixture) {
		target, observer := s.Peers()[0], s.Peers()[1]
		target.Destroy()
		s.assertHealth(false, target.ID)
		observer.Kill()
		s.assertHealth(false, target.ID, observer.ID)
		s.assertNoError(s.pickPeer().Forget(target.ID).Err)
		observer.Start()
		s.assertHealth(false)
	})
}

func TestMemoryPeerIsMissingUntilReplacedOrForgotten(t *testing.T) {
	runScenario(t, Options{Memory: true}, 6, func(s *fixture) {
		s.stop(s.Peers()[5]) // a stop is a leave
		s.assertHealth(false)
		replaced, forgotten := s.Peers()[3], s.Peers()[4]
		replacedID, forgottenID := replaced.ID, forgotten.ID
		replaced.Kill()
		s.assertHealth(false, replacedID)
		forgotten.Kill()
		s.assertHealth(false, replacedID, forgottenID)
		replaced.Start()
		s.assertHealth(false, forgottenID)
		s.assertNoError(s.pickPeer().Forget(forgottenID).Err)
		s.assertHealth(false)
	})
}

func TestFullPeerDegradesASmallRing(t *testing.T) {
	runScenario(t, Options{}, 2, func(s *fixture) {
		s.assertHealth(false) // too few members are no fault
		s.grow(3)
		target := s.pickPeer()
		target.SetFull(true)
		s.assertHealth(true)
		target.Kill() // it has no role by now
		s.assertHealth(true, target.ID)
		target.SetFull(false)
		target.Start()
		s.assertHealth(false)
	})
}

func TestOnlyAnIrreplaceableRelayIsReported(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		relay, a, b := s.Peers()[0], s.Peers()[1], s.Peers()[2]
		heal := s.Split([]*Machine{a}, []*Machine{b})
		s.Run(10 * time.Second)
		relays, pair := convergence.FindSoleRelays(s.collectReports()), [2]keyspace.PeerID{min(a.ID, b.ID), max(a.ID, b.ID)}
		if len(relays) != 1 || relays[0].Peer != relay.ID || !slices.Equal(relays[0].Between, [][2]keyspace.PeerID{pair}) {
			s.t.Fatalf("the relays are %v, expected %v between %v", relays, relay.ID, pair)
		}
		s.grow(4)
		if relays := convergence.FindSoleRelays(s.collectReports()); len(relays) > 0 {
			s.t.Fatalf("the relays are %v, expected none with a second path", relays)
		}
		heal()
	})
}

// The end of a restarted peer's grace period makes its neighbors check their loads again.
func TestBalancingStaysIdleAfterARestartHasSettled(t *testing.T) {
	runScenario(t, Options{Positions: 8}, 5, func(s *fixture) {
		target := s.pickPeer()
		s.stop(target)
		target.Start()
		s.waitForConvergence()
		s.waitForConvergence() // like wait, which requires two consecutive checks
		isBalancing := func(m *Machine) bool { return m.Peer().Balancer.IsActive() }
		if s.RunUntil(5*time.Second, func() bool { return slices.ContainsFunc(s.Peers(), isBalancing) }) {
			s.t.Fatalf("at %v, the ring is no longer settled: %s", s.now, s.PendingReason())
		}
	})
}
