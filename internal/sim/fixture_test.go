package sim

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
)

var traceEnabled = flag.Bool("story", false, "print the event trace of each world")

var deleteCommand = command.Command{Kind: command.KindDelete}

func newIncrement(delta int64) command.Command {
	return command.Command{Kind: command.KindIncrement, Number: delta}
}

func newExpiringPut(value []byte, ttl time.Duration) command.Command {
	return command.Command{Kind: command.KindPut, Value: value, Expiry: command.Expiry{Mode: command.ExpiryRelative, Millis: ttl.Milliseconds()}}
}

// A fixture is a world with some keys, for a test of one scenario.
type fixture struct {
	*World
	t    *testing.T
	keys []string
}

func newFixture(t *testing.T, options Options) *fixture {
	if *traceEnabled {
		options.Trace = t.Output()
	}
	return &fixture{World: NewWorld(options), t: t}
}

// runScenario runs a scenario on a converged ring, for several seeds, and then checks that
// the ring converges with every key on its holders and a linearizable history.
func runScenario(t *testing.T, options Options, peers int, scenario func(*fixture)) {
	seeds := uint64(5)
	if testing.Short() {
		seeds = 1
	}
	runScenarioForSeeds(t, options, peers, seeds, scenario)
}

func runScenarioForSeeds(t *testing.T, options Options, peers int, seeds uint64, scenario func(*fixture)) {
	t.Parallel()
	for options.Seed = range seeds {
		t.Run(fmt.Sprint("seed ", options.Seed), func(t *testing.T) {
			s := newFixture(t, options)
			s.AddPeer()
			s.grow(peers)
			s.writeKeys(60)
			scenario(s)
			s.waitForConvergence()
			s.readAll(s.pickPeer())
			for _, g := range s.listGroups {
				if !g.readEachKey() {
					t.Fatalf("one of %q is unavailable in a settled ring", g.keys)
				}
			}
			s.assertNoError(s.WaitUntilQuiet())
			s.assertNoError(s.CheckHistory())
		})
	}
}

func (s *fixture) assertNoError(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(s.withNames(err.Error()))
	}
}

func (s *fixture) waitForConvergence() {
	s.t.Helper()
	s.assertNoError(s.WaitForConvergence(convergenceTimeout + 1000*s.Delay))
}

func (s *fixture) pickPeer() *Machine { return pick(s.rand, s.Peers()...) }

func (s *fixture) peersExcept(some ...*Machine) []*Machine {
	return slices.DeleteFunc(s.Peers(), func(m *Machine) bool { return slices.Contains(some, m) })
}

func (s *fixture) grow(peers int) {
	s.t.Helper()
	seed := s.pickPeer()
	for range peers - len(s.Peers()) {
		s.AddPeer(seed)
	}
	s.waitForConvergence()
}

func (s *fixture) writeKeys(count int) {
	s.t.Helper()
	for range count {
		key := fmt.Sprint("key", len(s.keys))
		s.keys = append(s.keys, key)
		s.expect(s.pickPeer(), newRequest(key, newPut([]byte(key))), replica.StatusOK)
	}
}

func (s *fixture) expect(through *Machine, request replica.Request, expected replica.Status) *replica.Reply {
	s.t.Helper()
	reply := through.Call(request)
	s.assertNoError(s.Err())
	if reply.Status != expected {
		s.t.Fatalf("at %v, op %d on %q through %v has status %d, expected %d", s.now, request.Op, request.Key, through, reply.Status, expected)
	}
	return reply
}

// expectResult expects that the request is served, and that its first command has that status.
func (s *fixture) expectResult(through *Machine, request replica.Request, expected command.Status) *replica.Reply {
	s.t.Helper()
	reply := s.expect(through, request, replica.StatusOK)
	if status := reply.Results.First.Status; status != expected {
		s.t.Fatalf("at %v, %v on %q through %v has status %d, expected %d", s.now, request.Commands.First.Kind, request.Key, through, status, expected)
	}
	return reply
}

func (s *fixture) readAll(through ...*Machine) {
	s.t.Helper()
	for _, m := range through {
		for _, key := range s.keys {
			if value := s.expectResult(m, replica.Request{Key: key}, command.StatusOK).Results.First.Value; string(value) != key {
				s.t.Fatalf("%q is %q through %v", key, value, m)
			}
		}
	}
}

func (s *fixture) scanKeys(through *Machine) (keys []string) {
	s.t.Helper()
	for from := (keyspace.Point{}); ; {
		page := s.expect(through, replica.Request{Op: replica.OpScan, Point: from, Limit: 7}, replica.StatusOK)
		for _, e := range page.Entries {
			keys = append(keys, e.Key)
		}
		from = page.Through.Next()
		if page.Through == keyspace.LastPoint() {
			return keys
		}
	}
}

func (s *fixture) startClients(count, keys int, through ...*Machine) *Workload {
	load := &Workload{Clients: count, Keys: keys, Pause: 20 * time.Millisecond, PickMachine: func() *Machine { return pick(s.rand, through...) }}
	return load.Start(s.World)
}

// assertNoFailures stops the clients, none of which may have had an error or waited longer than limit.
func (s *fixture) assertNoFailures(load *Workload, limit time.Duration) {
	s.t.Helper()
	load.Stop()
	if load.Failed > 0 || load.Answered == 0 || load.MaxLatency > limit {
		s.assertNoError(s.Err())
		s.t.Fatalf("%d of %d requests failed, and the longest took %v", load.Failed, load.Failed+load.Answered, load.MaxLatency)
	}
}

func (s *fixture) waitUntil(what string, done func() bool) {
	s.t.Helper()
	if !s.RunUntil(convergenceTimeout, done) {
		s.assertNoError(s.Err())
		s.t.Fatalf("timed out waiting for %s", what)
	}
}

func (s *fixture) stop(m *Machine) {
	s.t.Helper()
	m.Stop(func() {})
	s.waitUntil(m.Name+" to stop", func() bool { return m.Peer() == nil })
}

func (s *fixture) waitUntilJoined(m *Machine) {
	s.t.Helper()
	s.waitUntil(m.Name+" to find its ring", func() bool { return m.Peer() != nil })
}
