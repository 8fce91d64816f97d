package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
)

var putProbe = newRequest("probe", newPut(nil))

func peerIDs(machines ...*Machine) (ids []keyspace.PeerID) {
	for _, m := range machines {
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	return ids
}

func (s *fixture) shuffledPeers() []*Machine {
	peers := s.Peers()
	s.shuffle(peers)
	return peers
}

func (s *fixture) destroyAndForget(lost ...*Machine) []recovery.Recovered {
	s.t.Helper()
	for _, m := range lost {
		m.Destroy()
	}
	s.Run(time.Second)
	outcome := s.pickPeer().Forget(peerIDs(lost...)...)
	s.assertNoError(s.Err())
	s.assertNoError(outcome.Err)
	return outcome.Recovered
}

func (s *fixture) assertReadOnly(last *Machine, expectedAwaited ...*Machine) {
	s.t.Helper()
	s.readAll(last)
	for _, write := range []command.Command{newPut(nil), deleteCommand, newIncrement(1)} {
		reply := s.expect(last, newRequest(s.keys[0], write), replica.StatusRejected)
		if reply.MinCopies == 0 || !slices.Equal(reply.Awaited, peerIDs(expectedAwaited...)) {
			s.t.Fatalf("%v awaits %v for %d copies, expected %v", write.Kind, reply.Awaited, reply.MinCopies, expectedAwaited)
		}
	}
}

func TestStoppedPeerKeepsItsVote(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		peers := s.shuffledPeers()
		s.stop(peers[0])
		peers[1].Kill()
		peers[0].Start()
		s.readAll(peers[0], peers[2])
		s.expect(peers[2], putProbe, replica.StatusOK)
	})
}

func TestAnyTwoOfThreeServeAfterSequentialStops(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		peers := s.shuffledPeers()
		s.stop(peers[0])
		s.stop(peers[1])
		peers[0].Start()
		s.waitForConvergence()
		peers[2].Kill()
		peers[1].Start()
		s.readAll(peers[0], peers[1])
	})
}

func TestLastRunningPeerIsReadOnly(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		peers := s.shuffledPeers()
		last, stopped := peers[4], peers[:4]
		for _, m := range stopped {
			s.stop(m)
		}
		s.assertReadOnly(last, stopped...)
		last.Kill()
		last.Start()
		s.assertReadOnly(last, stopped...)
		stopped[0].Start()
		s.expect(last, putProbe, replica.StatusOK)
	})
}

func TestWritesInFlightAtTheSecondLastStopEndCleanly(t *testing.T) {
	runScenario(t, Options{}, 2, func(s *fixture) {
		peers := s.shuffledPeers()
		load := s.startClients(20, 5, peers[0])
		s.Run(100 * time.Millisecond)
		s.stop(peers[1])
		load.Stop()
		for _, op := range s.ops {
			if op.Outcome == history.Unknown {
				s.t.Fatalf("%v has an unknown outcome", op)
			}
		}
	})
}

func TestMinCopiesOneLetsTheLastPeerWrite(t *testing.T) {
	runScenario(t, Options{MinCopies: 1}, 3, func(s *fixture) {
		peers := s.shuffledPeers()
		s.stop(peers[0])
		s.stop(peers[1])
		s.expect(peers[2], putProbe, replica.StatusOK)
	})
}

func TestMinCopiesThreeRejectsWritesWithOnePeerDown(t *testing.T) {
	runScenario(t, Options{MinCopies: 3}, 3, func(s *fixture) {
		peers := s.shuffledPeers()
		peers[0].Kill()
		s.assertReadOnly(peers[1], peers[0])
		peers[0].Start()
		s.expect(peers[1], putProbe, replica.StatusOK)
	})
}

func TestLeaveAndForgetLowerTheMemberCount(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		peers := s.shuffledPeers()
		s.stop(peers[0])
		peers[1].Leave()
		s.Run(5 * time.Second)
		if peers[1].Peer() == nil {
			s.t.Fatal("a peer left the only current copy behind while another member was down")
		}
		if recovered := s.destroyAndForget(peers[0]); len(recovered) > 0 {
			s.t.Fatalf("forget recovered %+v in a ring that was available", recovered)
		}
		peers[1].Leave()
		s.waitUntil("the peer to leave", func() bool { return peers[1].Peer() == nil })
		s.expect(peers[2], putProbe, replica.StatusOK)
	})
}

func TestForgetMakesTheLastPeerWritable(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		peers := s.shuffledPeers()
		s.stop(peers[0])
		s.stop(peers[1])
		s.destroyAndForget(peers[0])
		s.assertReadOnly(peers[2], peers[1])
		if recovered := s.destroyAndForget(peers[1]); len(recovered) != 1 || recovered[0].MayLoseWrites {
			s.t.Fatalf("forget recovered %+v, expected the whole ring without loss", recovered)
		}
		s.expect(peers[2], putProbe, replica.StatusOK)
	})
}

func TestFullPeerRegainsItsCopiesAfterDeletes(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		small := s.pickPeer()
		small.SetCapacity(smallDiskBytes)
		for i := range fillerCount {
			s.expect(s.pickPeer(), newRequest(fillerKey(i), newPut(make([]byte, fillerBytes))), replica.StatusOK)
		}
		s.waitForConvergence()

		// While the current data does not fit either, it keeps its copy, and nothing flaps.
		changes := s.ViewChanges()
		s.Run(time.Minute)
		if !small.isFull() || s.ViewChanges() != changes {
			s.t.Fatalf("full: %v, after %d view changes", small.isFull(), s.ViewChanges()-changes)
		}
		for i := range fillerCount {
			s.expectResult(s.pickPeer(), newRequest(fillerKey(i), deleteCommand), command.StatusOK)
		}
		s.Run(5 * time.Second)
		if holders := s.Holders("key0"); len(holders) != 3 {
			s.t.Fatalf("the holders are %v", holders)
		}
	})
}

func TestFullPeerIsTheSecondCopyForDeletes(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		peers := s.shuffledPeers()
		peers[0].SetCapacity(smallDiskBytes)
		for i := range fillerCount {
			s.expect(peers[2], newRequest(fillerKey(i), newPut(make([]byte, fillerBytes))), replica.StatusOK)
		}
		peers[1].Kill()
		s.Run(2 * time.Second)
		s.expect(peers[2], putProbe, replica.StatusNoSpace)
		for i := range fillerCount {
			s.expectResult(peers[2], newRequest(fillerKey(i), deleteCommand), command.StatusOK)
		}
		s.waitForConvergence()
		s.expect(peers[2], putProbe, replica.StatusOK)
	})
}

func TestFullPeerOfALargeRingRecoversAfterPartialDeletes(t *testing.T) {
	runScenario(t, Options{}, 8, func(s *fixture) {
		s.writeKeys(400)
		small := s.pickPeer()
		held, _ := small.store.Usage(keyspace.Arc{})
		small.SetCapacity(held.Bytes * 95 / 100)
		s.readAll(small) // which fills its cache with arcs that it never held
		s.waitForConvergence()
		s.deleteSome(len(s.keys) * 4 / 10)
		s.waitUntil("the peer to free its space", func() bool { return !small.isFull() })
	})
}

func TestReplacedMemoryPeerIsNoLongerAMember(t *testing.T) {
	runScenario(t, Options{Memory: true}, 4, func(s *fixture) {
		peers := s.shuffledPeers()
		peers[0].Kill()
		s.waitForConvergence()
		s.stop(peers[1])
		s.stop(peers[2])
		s.expect(peers[3], putProbe, replica.StatusOK)
	})
}
