package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/keyspace"
)

func passesReadinessProbe(m *Machine) bool { return m.Peer() != nil && m.Peer().CheckReadiness() }

// startAndProbe probes m after every step, and checks its keys as soon as it is ready.
func (s *fixture) startAndProbe(m *Machine) {
	s.t.Helper()
	startedAt := s.now
	m.Start()
	s.waitUntil(m.Name+" to be ready", func() bool { return passesReadinessProbe(m) })
	if elapsed := s.now - startedAt; elapsed > 10*time.Second {
		s.t.Fatalf("%s was ready only after %v of virtual time", m.Name, elapsed)
	}
	for _, key := range s.keys {
		point := keyspace.PointOf(key)
		successors := s.Successors(point)
		isAssigned := slices.Contains(successors[:min(len(successors), s.Copies)], m)
		if isAssigned && !m.Peer().Table.Local().At(point).IsHolder(m.Peer().Table.Self) {
			s.t.Fatalf("%s is ready, but does not hold %s", m.Name, key)
		}
		if _, stored, err := m.durable().Get(point, key); isAssigned && (!stored || err != nil) {
			s.t.Fatalf("%s is ready, but does not store %s (%v)", m.Name, key, err)
		}
	}
}

func TestRestartedPeerIsReadyOnlyWithItsKeys(t *testing.T) {
	for name, stop := range map[string]func(*fixture, *Machine){
		"stopped": (*fixture).stop,
		"killed":  func(_ *fixture, m *Machine) { m.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, Options{Positions: 3}, 5, func(s *fixture) {
				for _, m := range s.Peers()[:2] {
					stop(s, m)
					s.writeKeys(10)
					s.startAndProbe(m)
				}
			})
		})
	}
}

func TestNewPeerIsReadyOnlyWithItsKeys(t *testing.T) {
	forEachSeed(t, 5, func(s *fixture) {
		for i, m := range s.addMachines(5) {
			m.Seeds = addressesOf(s.Machines[:min(i, 1)])
			s.startAndProbe(m)
			s.waitForConvergence()
			s.writeKeys(20)
		}
	})
}

func TestPeersStayReadyWhileTheRingChanges(t *testing.T) {
	runScenario(t, Options{Positions: 3}, 4, func(s *fixture) {
		peers := s.Peers()
		allReady := func() bool {
			return !slices.ContainsFunc(peers, func(m *Machine) bool { return !passesReadinessProbe(m) })
		}
		s.killAll(peers...)
		s.startAll(peers...)
		s.waitUntil("all peers to be ready after an outage", allReady)

		peers[0].Kill()
		peers = peers[1:]
		for range 100 {
			s.Run(20 * time.Millisecond)
			if !allReady() {
				s.t.Fatal("a peer is not ready while it takes over a failed peer's copies")
			}
		}
	})
}

func TestPeersAreReadyWithoutTheCopiesThatTheyCannotReceive(t *testing.T) {
	t.Run("full disk", func(t *testing.T) {
		runScenario(t, Options{}, 3, func(s *fixture) {
			m := s.pickPeer()
			s.stop(m)
			s.writeKeys(10)
			m.SetFull(true)
			m.Start()
			s.waitUntil("the full peer to be ready", func() bool { return passesReadinessProbe(m) })
			m.SetFull(false)
		})
	})
	t.Run("unavailable arcs", func(t *testing.T) {
		runScenario(t, Options{Positions: 3}, 8, func(s *fixture) {
			peers := s.Peers()
			s.killAll(peers...)
			s.startAll(peers[3:]...)
			var unready []*Machine
			for range 8 {
				s.Run(5 * time.Second)
				unready = slices.DeleteFunc(s.Peers(), func(m *Machine) bool { return passesReadinessProbe(m) || !m.Peer().CanServe() })
			}
			if len(unready) > 0 {
				s.t.Errorf("%v can serve, but are not ready", unready)
			}
			s.startAll(peers[:3]...)
		})
	})
}
