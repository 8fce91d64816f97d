package health

import (
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
)

// A fixture is a monitor whose neighbors answer direct pings, each after its delay.
type fixture struct {
	*Monitor
	fake    *fakehost.Host
	redials []time.Duration
	delays  map[keyspace.PeerID]time.Duration // a peer without a delay never responds
}

var neighbors = []keyspace.PeerID{"a", "b", "c"}

func newFixture() *fixture {
	r := &fixture{fake: fakehost.New("self", 1), delays: map[keyspace.PeerID]time.Duration{}}
	r.Monitor = New(r.fake.Loop, 1, 0, r)
	for _, id := range neighbors {
		r.delays[id] = time.Millisecond
	}
	r.runUntil(3*time.Second, time.Millisecond, func() bool { return false })
	return r
}

func (r *fixture) Redial(keyspace.PeerID)           { r.redials = append(r.redials, r.loop.Now().Mono) }
func (*fixture) Neighbors() []keyspace.PeerID       { return neighbors }
func (*fixture) Gossip(keyspace.PeerID, bool) []any { return nil }

func (r *fixture) Transmit(to keyspace.PeerID, message any) {
	if ping, ok := message.(*Ping); ok && r.delays[to] > 0 {
		pong := &Ping{Pong: true, Report: Report{Store: 1, BootID: 1, State: StateUp}, RequesterBootID: ping.RequesterBootID, Sent: ping.Sent}
		r.loop.After(r.delays[to], func() { r.onPing(to, "", pong) })
	}
}

// runUntil advances the clock by step and probes every neighbor, until done is true or timeout passes.
func (r *fixture) runUntil(timeout, step time.Duration, done func() bool) bool {
	for end := r.loop.Now().Mono + timeout; r.loop.Now().Mono < end; {
		r.fake.Jump(step)
		for _, id := range neighbors {
			r.Probe(id)
		}
		r.fake.EndStep()
		if done() {
			return true
		}
	}
	return false
}

func TestDelayRisesOnlyWhenSeveralPeersAreLate(t *testing.T) {
	for late, rises := range map[int]bool{1: false, 3: true} {
		r := newFixture()
		var highest time.Duration
		// Each pong is later than the last, so that no round trip explains it.
		r.runUntil(10*time.Second, time.Millisecond, func() bool {
			for i, id := range neighbors[:late] {
				r.delays[id] += time.Duration(200+30*i) * time.Microsecond
			}
			highest = max(highest, r.SchedulingDelay())
			return false
		})
		if highest == 0 || highest > delayStep != rises {
			t.Errorf("with %d late peers the scheduling delay reached %v", late, highest)
		}
	}
}

func TestReportedDelayExtendsTimeout(t *testing.T) {
	r := newFixture()
	delete(r.delays, "a")
	delete(r.delays, "b")
	r.runUntil(10*time.Millisecond, time.Millisecond, func() bool { return false })
	r.onPing("a", "", &Ping{Report: Report{Store: 1, BootID: 1, State: StateUp}, SchedulingDelay: time.Second})
	if r.runUntil(2*time.Second, time.Millisecond, func() bool { return r.IsSuspected("a") }) || !r.IsSuspected("b") {
		t.Errorf("IsSuspected: a = %v, b = %v, expected false, true", r.IsSuspected("a"), r.IsSuspected("b"))
	}
	if !r.runUntil(5*time.Second, time.Millisecond, func() bool { return r.IsSuspected("a") }) {
		t.Error("peer a is never suspected")
	}
}

func TestOnePauseAddsLittleDelayAndNoSuspicion(t *testing.T) {
	r := newFixture()
	isAnySuspected := func() bool { return slices.ContainsFunc(neighbors, r.IsSuspected) }
	// The pause occurs in the last timeout, and the pongs are still unread when it ends.
	clear(r.delays)
	r.runUntil(450*time.Millisecond, time.Millisecond, isAnySuspected)
	if r.runUntil(time.Minute, time.Minute, isAnySuspected) || r.SchedulingDelay() > delayStep {
		t.Errorf("after the pause the scheduling delay is %v, and suspicion is %v", r.SchedulingDelay(), isAnySuspected())
	}
}

func TestUnresponsivePeerIsSuspectedDespiteLateTimers(t *testing.T) {
	for _, step := range []time.Duration{300 * time.Millisecond, time.Second, 4 * time.Second} {
		r := newFixture()
		delete(r.delays, "a")
		if !r.runUntil(time.Minute, step, func() bool { return r.IsSuspected("a") }) {
			t.Errorf("a monitor that runs every %v never suspects peer a", step)
		}
		if r.IsSuspected("b") || r.IsSuspected("c") {
			t.Errorf("a monitor that runs every %v suspects a live peer", step)
		}
	}
}

func TestSchedulingDelayExtendsRedialInterval(t *testing.T) {
	for level, expected := range map[time.Duration]time.Duration{0: redialAfter, 2 * time.Second: 20 * time.Second} {
		r := newFixture()
		delete(r.delays, "a")
		r.runUntil(time.Minute, time.Millisecond, func() bool {
			r.delay = delayEstimate{level: level, raisedAt: r.loop.Now().Mono}
			return len(r.redials) == 2
		})
		if len(r.redials) < 2 || (r.redials[1]-r.redials[0]-expected).Abs() > time.Second {
			t.Errorf("with a scheduling delay of %v the redial times are %v, expected every %v", level, r.redials, expected)
		}
	}
}
