package sim

import (
	"testing"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
)

// Rejected connections let the others replace a holder within its lease. The invariant checker then fails on
// a write that is acknowledged while the lease is valid.
func TestWriteWaitsForTheLeaseOfAnIsolatedHolder(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		const key = "leased"
		holders := s.Holders(key)
		owner, isolated := holders[0], holders[2]
		s.expect(owner, newRequest(key, newPut([]byte("old"))), replica.StatusOK)
		s.Run(50 * s.Sync) // the dirty flag is cleared
		s.expectResult(isolated, replica.Request{Key: key}, command.StatusOK)
		heal := s.Split([]*Machine{isolated}, s.peersExcept(isolated))
		for _, m := range s.peersExcept(isolated) {
			(&nemesis{World: s.World}).failConnection(m, isolated)
		}
		s.expect(owner, newRequest(key, newPut([]byte("new"))), replica.StatusOK)
		heal()
	})
}
