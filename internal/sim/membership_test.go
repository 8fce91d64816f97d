package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/balancer"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store/memstore"
)

func TestUnreadKeysOutliveEveryPeer(t *testing.T) {
	runScenario(t, Options{}, 4, func(s *fixture) {
		for i, old := range s.Peers() {
			if i%2 == 0 {
				old.Kill()
			} else {
				old.Leave()
				s.waitUntil("the peer to leave", func() bool { return old.Peer() == nil })
			}
			s.grow(4)
		}
	})
}

func TestRingShrinksToOnePeerAndGrowsAgain(t *testing.T) {
	runScenario(t, Options{}, 6, func(s *fixture) {
		last := s.pickPeer()
		watch := func(done func() bool) {
			for startedAt := s.now; !done(); {
				if listed := s.scanKeys(last); !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(s.keys))) {
					s.t.Fatalf("listed %d of %d keys", len(listed), len(s.keys))
				}
				s.readAll(last)
				if s.now > startedAt+convergenceTimeout {
					s.t.Fatal("the change never ended")
				}
			}
		}
		others := s.peersExcept(last)
		for _, m := range others {
			m.Stop(func() {})
			watch(func() bool { return m.Peer() == nil })
		}
		for _, m := range others {
			m.Start()
			watch(func() bool { return s.PendingReason() == "" })
		}
	})
}

func TestFortyClientsWhileTheRingGrowsAndShrinks(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		load := s.startClients(40, 10, s.Peers()...)
		joiners := []*Machine{s.AddPeer(s.Machines[0]), s.AddPeer(s.Machines[1])}
		s.waitForConvergence()
		for _, m := range joiners {
			m.Leave()
		}
		s.waitUntil("both to leave", func() bool { return len(s.Peers()) == 5 })
		s.assertNoFailures(load, 300*time.Millisecond)
	})
}

func TestTwentyPeersStartAtOnce(t *testing.T) {
	runScenario(t, Options{Positions: 2}, 1, func(s *fixture) {
		first := s.Machines[0]
		first.Kill()
		for i := range 19 {
			s.AddPeer(s.Machines[s.rand.IntN(i+1)])
		}
		s.Run(time.Second)
		first.Start()
	})
}

func TestStoppingAWholeRingMovesNothing(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		changes := s.ViewChanges()
		for _, m := range s.Peers() {
			m.Stop(func() {})
			s.Run(2 * time.Millisecond)
		}
		s.Run(500 * time.Millisecond)
		if len(s.Peers()) > 0 || s.ViewChanges() != changes {
			s.t.Fatalf("%d peers still run, after %d view changes", len(s.Peers()), s.ViewChanges()-changes)
		}
		for _, m := range s.Machines {
			m.Start()
		}
	})
}

func TestRollingRestartDelaysNoRequestOver100ms(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		load := s.startClients(8, 10, s.AddClient(s.Peers()...))
		for _, m := range s.Peers() {
			s.stop(m)
			m.Start()
			s.waitForConvergence()
		}
		s.assertNoFailures(load, 100*time.Millisecond)
	})
}

func TestReturningPeerCopiesOnlyWhatChanged(t *testing.T) {
	runScenario(t, Options{}, 4, func(s *fixture) {
		s.writeKeys(600)
		m := s.pickPeer()
		held, _ := m.store.Usage(keyspace.Arc{})
		s.stop(m)
		s.writeKeys(3)
		s.waitForConvergence()
		m.Start()
		s.waitForConvergence()
		if copied := m.Peer().Replica.Follower.KeysCopied; copied > held.Keys/10 {
			s.t.Fatalf("it held %d keys, and was sent %d", held.Keys, copied)
		}
	})
}

func TestDeletedKeyStaysDeletedWhenAnOldHolderReturns(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		s.expect(s.pickPeer(), newRequest("deleted", newPut(nil)), replica.StatusOK)
		holder := pick(s.rand, s.Holders("deleted")...)
		holder.Kill()
		s.expectResult(s.pickPeer(), newRequest("deleted", deleteCommand), command.StatusOK)
		s.Run(3 * time.Minute)
		holder.Start()
		s.expectResult(holder, replica.Request{Key: "deleted"}, command.StatusNotFound)
		s.waitForConvergence()
		for _, m := range s.Peers() {
			s.expectResult(m, replica.Request{Op: replica.OpGetStale, Key: "deleted"}, command.StatusNotFound)
		}
	})
}

func TestTransferFinishesThoughConnectionsKeepBreaking(t *testing.T) {
	runScenario(t, Options{Positions: 1}, 3, func(s *fixture) {
		for i := range 60 {
			s.expect(s.pickPeer(), newRequest(fmt.Sprint("large", i), newPut(make([]byte, 200<<10))), replica.StatusOK)
		}
		old, joiner := s.Peers(), s.AddPeer(s.pickPeer())
		var transfers []replica.TransferStatus
		for startedAt := s.now; s.PendingReason() != ""; s.Run(15 * time.Millisecond) {
			s.Reset(pick(s.rand, old...), joiner)
			for _, m := range old {
				transfers = append(transfers, m.Peer().Replica.Transfers.List()...)
			}
			if s.now > startedAt+convergenceTimeout {
				s.t.Fatalf("the copy never finished: %s", s.PendingReason())
			}
		}
		if !slices.ContainsFunc(transfers, func(t replica.TransferStatus) bool { return t.Done < 1 }) {
			s.t.Fatal("no peer ever showed a copy that was left to do")
		}
	})
}

func TestChurnLeaksNoState(t *testing.T) {
	runScenario(t, Options{Positions: 2}, 5, func(s *fixture) {
		stays := s.pickPeer()
		load := s.startClients(3, 4, stays)
		for i := range 25 {
			if m := pick(s.rand, s.peersExcept(stays)...); i%2 == 0 {
				m.Kill()
			} else {
				s.stop(m)
			}
			s.grow(5)
		}
		load.Stop()
		s.Run(balancer.GracePeriod + 2*replica.DedupWindow + 10*time.Second)
		for _, m := range s.Peers() {
			p := m.Peer()
			// A boundary is a position of now, or of a view that retired the peer.
			arcCount, _ := p.Table.Size()
			pages, _ := m.store.Records(replica.PagePrefix)
			if left := p.Replica.Backlog(); left != (replica.Backlog{}) || len(pages) > 0 || p.Router.PendingCount() > 0 || arcCount > 2*5*4 {
				s.t.Errorf("%v has %+v, %d pages, %d calls and %d arcs", m, left, len(pages), p.Router.PendingCount(), arcCount)
			}
		}
	})
}

func TestWipedOrRolledBackPeerRevertsNoWrites(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		for _, wipe := range []bool{true, false} {
			owner := s.Holders("key0")[0]
			disk := owner.Snapshot()
			if wipe {
				disk = memstore.New(0)
			}
			s.expectResult(s.pickPeer(), newRequest("count", newIncrement(1)), command.StatusOK)
			s.writeKeys(20)
			for _, m := range s.Peers() {
				m.Kill()
			}
			owner.Replace(disk)
			owner.Start()
			s.expect(owner, replica.Request{Key: s.keys[len(s.keys)-1]}, replica.StatusRejected)
			for _, m := range s.Machines {
				m.Start()
			}
			s.waitForConvergence()
			s.readAll(owner)
		}
	})
}
