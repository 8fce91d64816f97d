// Package eventloop abstracts the protocol's environment: clock, timers, random numbers, network and
// disk. It performs no I/O itself. A driver advances the loop one step at a time. The production
// driver uses libp2p and Pebble, and the simulator uses fakes that replay deterministically from a
// seed.
package eventloop

import (
	"math/rand/v2"
	"time"

	"github.com/rondo/rondo/keyspace"
)

// A Time is a reading of the monotonic clock and the wall clock.
type Time struct {
	Mono time.Duration // since the driver started; stops while the machine is suspended
	Wall int64         // Unix nanoseconds; may jump
}

// Add returns the time d later.
func (t Time) Add(d time.Duration) Time { return Time{t.Mono + d, t.Wall + int64(d)} }

// Before reports whether t precedes deadline on both clocks.
func (t Time) Before(deadline Time) bool { return t.Mono < deadline.Mono && t.Wall < deadline.Wall }

// UnixMilli returns the wall clock in the unit of expiry times.
func (t Time) UnixMilli() int64 { return t.Wall / int64(time.Millisecond) }

// A Notification reports a change in one component to the others. Each package defines its own.
type Notification any

// A Host connects a loop to the components that run on it, and to the outside.
type Host interface {
	AsyncStorage
	// Send queues message for best-effort delivery.
	Send(to keyspace.PeerID, message any)
	// Notify delivers a published notification.
	Notify(Notification)
	// PrepareCommit is called before each commit that has a Sync waiter, and may add changes. Once they
	// are durable, synced, if not nil, is called before the waiters.
	PrepareCommit() (synced func())
}

// A Loop runs one peer's protocol code, never on two goroutines at once.
type Loop struct {
	Self keyspace.PeerID
	Rand *rand.Rand
	Disk GroupCommitter

	host     Host
	now      Time
	deferred []func()
	timers   TimerQueue
	halted   bool
}

// New returns a loop without timers.
func New(self keyspace.PeerID, random *rand.Rand, host Host, now Time) *Loop {
	l := &Loop{Self: self, Rand: random, host: host, now: now}
	l.Disk.init(l)
	return l
}

// Send queues message for best-effort delivery. It must not be modified afterwards.
func (l *Loop) Send(to keyspace.PeerID, message any) { l.host.Send(to, message) }

// Publish delivers n later in this step, so that no component is re-entered in the middle of an update.
func (l *Loop) Publish(n Notification) { l.Defer(func() { l.host.Notify(n) }) }

// Now returns the time of the current step.
func (l *Loop) Now() Time { return l.now }

// Since returns the time since a reading of the monotonic clock.
func (l *Loop) Since(mono time.Duration) time.Duration { return l.now.Mono - mono }

// Begin starts a step, in which the driver may call the protocol.
func (l *Loop) Begin(now Time) { l.now = now }

// End finishes a step: it runs what was deferred and starts any disk work.
func (l *Loop) End() {
	for !l.halted {
		for i := 0; i < len(l.deferred) && !l.halted; i++ {
			f := l.deferred[i]
			l.deferred[i] = nil
			f()
		}
		l.deferred = l.deferred[:0]
		if !l.halted {
			l.Disk.maybeStartCommit()
		}
		if len(l.deferred) == 0 {
			return
		}
	}
}

// HaltAfterSync ends the loop once every change made so far is durable. No commit is in flight at that
// point, so a new loop may take over the store.
func (l *Loop) HaltAfterSync() { l.Disk.Sync(l.Halt) }

// Halt ends the loop: it runs no more timers or deferred work, and starts no commit.
func (l *Loop) Halt() { l.halted = true }

// IsHalted reports whether the loop has ended.
func (l *Loop) IsHalted() bool { return l.halted }

// Defer runs f later in this step, after what was deferred before it.
func (l *Loop) Defer(f func()) { l.deferred = append(l.deferred, f) }

// After runs f in the first call of Tick that is at least d from now.
func (l *Loop) After(d time.Duration, f func()) { l.timers.Add(l.now.Mono+d, f) }

// Every runs f at each multiple of d on the monotonic clock. The alignment coalesces periodic tasks,
// since waking an idle process costs more than they do.
func (l *Loop) Every(d time.Duration, f func()) {
	l.After(d-l.now.Mono%d, func() {
		l.Every(d, f)
		f()
	})
}

// Jitter returns a random duration in [d/2, 3d/2].
func (l *Loop) Jitter(d time.Duration) time.Duration {
	return d/2 + time.Duration(l.Rand.Int64N(int64(d)+1))
}

// NewID returns a random number that is not zero.
func (l *Loop) NewID() uint64 { return l.Rand.Uint64() | 1 }

// Tick runs the timers that are due.
func (l *Loop) Tick() {
	for at, ok := l.NextTick(); ok && at <= l.now.Mono; at, ok = l.NextTick() {
		l.timers.Pop()()
	}
}

// NextTick returns when Tick next has work, on the monotonic clock.
func (l *Loop) NextTick() (at time.Duration, ok bool) {
	at, ok = l.timers.Next()
	return at, ok && !l.halted
}
