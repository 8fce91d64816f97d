package sim

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/replica"
)

// forEachSeed runs a scenario in empty worlds. The checker fails any peer that enters a second ring.
func forEachSeed(t *testing.T, seeds uint64, scenario func(*fixture)) {
	t.Parallel()
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { scenario(newFixture(t, Options{Seed: seed, Positions: 1})) })
	}
}

func (s *fixture) addMachines(count int) (machines []*Machine) {
	for range count {
		machines = append(machines, s.AddMachine())
	}
	return machines
}

func (s *fixture) startAll(machines ...*Machine) {
	for _, m := range machines {
		m.Start()
	}
}

func (s *fixture) killAll(machines ...*Machine) {
	for _, m := range machines {
		m.Kill()
	}
}

func (s *fixture) assertAllJoined() {
	s.t.Helper()
	s.waitForConvergence()
	if actual, expected := len(s.Peers()), len(s.Machines); actual != expected {
		s.t.Fatalf("the ring has %d peers, expected %d", actual, expected)
	}
}

func TestWipedFirstPeerIsInvited(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		first := s.Machines[0]
		first.Kill()
		first.Wipe()
		s.Run(10 * time.Minute) // long enough for every backoff to reach its maximum
		first.Start()
		s.assertAllJoined()
	})
}

func TestFirstPeerIsInvitedAfterItsMachineBoots(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		first := s.Machines[0]
		first.CutPower()
		first.Wipe()
		s.Run(time.Minute + s.sampleDuration(time.Millisecond, 5*time.Second))
		first.Start()
		s.assertAllJoined()
	})
}

func TestRestartedMemoryPeersStayOneRing(t *testing.T) {
	runScenario(t, Options{Memory: true}, 3, func(s *fixture) {
		for _, m := range s.Peers() {
			s.stop(m)
			m.Start()
			s.assertAllJoined()
		}
	})
}

func TestEmptyRingAtLostAddressJoinsWhenMembersReturn(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		first := s.Machines[0]
		s.killAll(s.Machines...)
		first.Wipe()
		first.mayFoundSecondRing = true
		first.Start()
		s.waitUntil("a second ring", func() bool { return first.Peer() != nil })
		s.Run(time.Minute)
		s.startAll(s.Machines...)
		s.assertAllJoined()
	})
}

func TestRingWithKeysIgnoresInvitations(t *testing.T) {
	forEachSeed(t, 3, func(s *fixture) {
		s.AddPeer()
		s.grow(3)
		first, members := s.Machines[0], s.Machines[1:]
		s.killAll(s.Machines...)
		first.Wipe()
		first.mayFoundSecondRing = true
		first.Start()
		s.waitUntil("a second ring", func() bool { return first.Peer() != nil && first.Peer().IsReady() })
		otherRing, status := first.process.ring, replica.StatusInDoubt
		first.process.route(newRequest("kept", newPut(nil)), func(reply *replica.Reply) { status = reply.Status })
		s.Run(time.Second)

		// Their only seed is now a peer of another ring.
		s.startAll(members...)
		s.Run(time.Minute)
		s.assertNoError(s.Err())
		if status != replica.StatusOK || first.process.ring != otherRing || len(s.Peers()) != 2 {
			s.t.Fatalf("the put has status %d, and %v are in the original ring", status, s.Peers())
		}
		s.expect(members[0], newRequest("k", newPut(nil)), replica.StatusOK)
	})
}

func TestWipedPeerWaitsForEveryAddressOfAName(t *testing.T) {
	forEachSeed(t, 10, func(s *fixture) {
		machines := s.addMachines(3)
		s.AddName("ring.example", machines...)
		for _, m := range machines {
			m.Seeds = []string{"ring.example"}
			m.Start()
		}
		s.assertAllJoined()
		s.writeKeys(20)
		s.killAll(machines...)
		machines[0].Wipe()
		machines[0].Start()
		s.Run(time.Minute)
		if !machines[0].isJoining() {
			s.t.Fatal("the wiped peer did not wait for the others")
		}
		s.startAll(machines...)
		s.assertAllJoined()
		s.readAll(machines[0])
	})
}

func TestPeersFormOneRingOnceTheirNameResolves(t *testing.T) {
	forEachSeed(t, 20, func(s *fixture) {
		machines := s.addMachines(3)
		for _, m := range machines {
			m.Seeds = []string{"ring.example"}
			m.Start()
		}
		s.Run(10 * time.Second)
		s.AddName("ring.example", machines...)
		s.assertAllJoined()
	})
}

func TestOverlappingSeedListsFormOneRing(t *testing.T) {
	for name, lists := range map[string][]string{
		"own address first":        {"p0 p1 p2", "p1 p2 p0", "p2 p0 p1"},
		"only one has a full list": {"p0 p1 p2", "p0", "p0"},
		"one shared seed":          {"p0 p1", "p1 p0", "p2 p0"},
		"one has no list":          {"", "p1 p0", "p2 p1 p0"},
	} {
		t.Run(name, func(t *testing.T) {
			forEachSeed(t, 20, func(s *fixture) {
				for i, m := range s.addMachines(3) {
					m.Seeds = strings.Fields(lists[i])
					m.Start()
				}
				s.assertAllJoined()
			})
		})
	}
}

func TestLoadBalancerNeverGivesASecondRing(t *testing.T) {
	for name, listsOwnAddress := range map[string]bool{"only seed": false, "beside the own address": true} {
		t.Run(name, func(t *testing.T) {
			forEachSeed(t, 5, func(s *fixture) {
				machines := s.addMachines(4)
				s.AddLoadBalancer("balancer", func() *Machine { return pick(s.rand, machines...) })
				for _, m := range machines {
					m.Seeds = []string{"balancer"}
					if listsOwnAddress {
						m.Seeds = append(m.Seeds, m.Name)
					}
					m.Start()
				}
				s.Run(20 * time.Second)
				s.assertNoError(s.Err())
				if len(s.Peers()) > 0 {
					s.t.Fatalf("%v founded a ring through the load balancer", s.Peers())
				}

				founder := machines[0]
				founder.Kill()
				founder.Seeds = nil
				founder.Start()
				s.waitUntil("all peers to join", func() bool { return len(s.Peers()) == len(machines) })
				s.assertAllJoined()

				// The load balancer now reaches only the peer that has lost its disk.
				s.killAll(machines...)
				machines[1].Wipe()
				machines[1].Start()
				s.Run(20 * time.Second)
				s.startAll(machines...)
				s.waitUntil("all peers to return", func() bool { return len(s.Peers()) == len(machines) })
				s.assertAllJoined()
			})
		})
	}
}

func TestJoinerWithOtherStorageModeIsRejected(t *testing.T) {
	for _, memory := range []bool{false, true} {
		s := newFixture(t, Options{Memory: memory})
		first, joiner := s.AddPeer(), s.AddMachine()
		joiner.Memory, joiner.Seeds = !memory, []string{first.Name}
		joiner.Start()
		s.waitUntil("the joiner to exit", func() bool { return joiner.process == nil })
		if joiner.StartErr == nil || !strings.Contains(joiner.StartErr.Error(), "--memory") {
			t.Errorf("memory ring %v: the joiner exited with %v", memory, joiner.StartErr)
		}
	}
}

func TestCloneIsRejectedWithoutDisturbingTheRing(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		original, changes := s.pickPeer(), s.ViewChanges()
		clone := original.newClone()
		clone.Start()
		s.Run(5 * time.Second)
		duplicate, ok := errors.AsType[*bootstrap.DuplicateError](clone.StartErr)
		if !ok || duplicate.Address != original.Name || s.ViewChanges() != changes {
			s.t.Fatalf("the clone exited with %v, after %d view changes", clone.StartErr, s.ViewChanges()-changes)
		}
	})
}

func TestLaterRingHasGreaterVersions(t *testing.T) {
	put := newRequest("k", newPut(nil))
	earlier := newFixture(t, Options{})
	earlier.AddPeer()
	earlier.grow(3)
	lost := earlier.Peers()[1:]
	earlier.destroyAndForget(lost...)
	earlier.waitForConvergence()
	before := earlier.expect(earlier.pickPeer(), put, replica.StatusOK).Results.First.Version

	later := newFixture(t, Options{})
	later.Run(earlier.now + time.Second)
	if after := later.expect(later.AddPeer(), put, replica.StatusOK).Results.First.Version; after.Compare(before) <= 0 {
		t.Errorf("version %v in the new ring follows %v", after, before)
	}
}
