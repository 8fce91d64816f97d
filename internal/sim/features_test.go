package sim

import (
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/feature"
	"github.com/rondo/rondo/internal/protocol/replica"
)

// restartWith restarts m as a version that lacks the disabled features.
func (s *fixture) restartWith(m *Machine, disabled feature.Set) {
	s.t.Helper()
	s.stop(m)
	m.DisabledFeatures = disabled
	m.Start()
	s.waitForConvergence()
}

func TestRingUpgradesPeerByPeer(t *testing.T) {
	runScenario(t, Options{Encode: true}, 5, func(s *fixture) {
		load := s.startClients(8, 10, s.AddClient(s.Peers()...))
		// Each restart transfers arcs between peers with and without the feature.
		for _, disabled := range []feature.Set{feature.All, 0} {
			for _, m := range s.Peers() {
				s.restartWith(m, disabled)
			}
		}
		s.assertNoFailures(load, 100*time.Millisecond)
	})
}

func TestUnsupportedRequestFailsAloneInAMixedRing(t *testing.T) {
	runScenario(t, Options{Encode: true}, 4, func(s *fixture) {
		older := s.Holders("key0")[0]
		s.restartWith(older, feature.All)
		client := s.AddClient(s.Peers()...)
		load, viewChanges := s.startClients(8, 10, client), s.ViewChanges()
		statusCounts := map[replica.Status]int{}
		for _, key := range s.keys {
			expected := replica.StatusOK
			if s.Holders(key)[0] == older {
				expected = replica.StatusUnsupported
			}
			s.expect(client, replica.Request{Op: replica.OpGetAtOwner, Key: key, Features: feature.All}, expected)
			s.expect(client, replica.Request{Op: 200, Key: key}, replica.StatusUnsupported)
			statusCounts[expected]++
		}
		s.assertNoFailures(load, 100*time.Millisecond)
		if len(statusCounts) != 2 || s.ViewChanges() != viewChanges {
			s.t.Fatalf("got statuses %v and %d view changes, expected both statuses and none", statusCounts, s.ViewChanges()-viewChanges)
		}
	})
}
