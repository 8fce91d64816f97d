// Package sim runs the real protocol code on a fake network, disks and clocks.
// Everything follows from one seed, so any run can be replayed exactly.
package sim

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

// Options configure a World. Zero values model a fault-free local network.
type Options struct {
	Seed      uint64
	Copies    int
	MinCopies int
	Memory    bool
	Positions int // per peer
	MaxLoad   float64
	Delay     time.Duration // the mean time of a message
	Sync      time.Duration // the mean time of a commit
	// The chances that a message is lost, repeated, or overtaken by later ones.
	Loss, Duplication, Reordering float64
	// Drift is how far a clock's rate may be from 1, and Skew its reading from the truth.
	Drift float64
	Skew  time.Duration
	// MaxPreemption bounds how long a goroutine outside the loop waits for the processor.
	MaxPreemption time.Duration
	// Encode sends every message through the wire format.
	Encode bool
	Chord  chord.Config
	// Trace, if not nil, receives the event trace.
	Trace io.Writer
}

// A World is some machines, the network between them, and their clients.
type World struct {
	Options
	Machines []*Machine
	// Events and Messages count from the start.
	Events, Messages int

	rand          *rand.Rand
	now           time.Duration
	timers        eventloop.TimerQueue
	byID          map[keyspace.PeerID]*Machine
	links         map[[2]*Machine]*link
	names         map[string][]*Machine
	loadBalancers map[string]func() *Machine
	ring          uint64 // the first that was founded
	ops           []history.Op
	listGroups    []*listGroup
	checker       invariantChecker
	// intercept, if not nil, reports whether it has taken a frame that is being sent.
	intercept func(*link, frame) bool
	failure   error
}

// NewWorld returns a world without machines.
func NewWorld(o Options) *World {
	o.Copies, o.Positions = cmp.Or(o.Copies, 3), cmp.Or(o.Positions, 4)
	o.MaxLoad = cmp.Or(o.MaxLoad, placement.DefaultMaxLoad)
	o.Delay, o.Sync = cmp.Or(o.Delay, 500*time.Microsecond), cmp.Or(o.Sync, time.Millisecond)
	o.MaxPreemption = cmp.Or(o.MaxPreemption, 100*time.Microsecond)
	w := &World{Options: o, rand: rand.New(rand.NewPCG(o.Seed, 0)), byID: map[keyspace.PeerID]*Machine{}, links: map[[2]*Machine]*link{}, names: map[string][]*Machine{}, loadBalancers: map[string]func() *Machine{}}
	w.checker.init(w)
	return w
}

// Now returns the true time since the world began.
func (w *World) Now() time.Duration { return w.now }

// Err returns the first invariant violation, which halts the simulation.
func (w *World) Err() error { return w.failure }

func (w *World) failf(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf("at %v: %w", w.now, fmt.Errorf(format, args...))
		w.tracef("FAILED: %v", w.failure)
	}
}

func (w *World) tracef(format string, args ...any) {
	if w.Trace != nil {
		_, _ = fmt.Fprintf(w.Trace, "%10.6f  %s\n", w.now.Seconds(), w.withNames(fmt.Sprintf(format, args...)))
	}
}

// After runs f once d has passed.
func (w *World) After(d time.Duration, f func()) { w.timers.Add(w.now+d, f) }

// Run lets d pass.
func (w *World) Run(d time.Duration) { w.RunUntil(d, func() bool { return false }) }

// RunUntil runs until done, which is asked after each event, or for at most limit.
func (w *World) RunUntil(limit time.Duration, done func() bool) bool {
	for end := w.now + limit; w.failure == nil; {
		if done() {
			return true
		}
		at, ok := w.timers.Next()
		if !ok || at > end {
			w.now = end
			break
		}
		w.now = at
		w.Events++
		w.timers.Pop()()
	}
	return false
}

// Peers returns the machines whose peers are running in the world's ring.
func (w *World) Peers() []*Machine {
	return slices.DeleteFunc(slices.Clone(w.Machines), func(m *Machine) bool { return m.Peer() == nil || m.process.ring != w.ring })
}

func (w *World) newID() keyspace.PeerID {
	return keyspace.PeerID(fmt.Sprintf("%016x", w.rand.Uint64()))
}

func (w *World) chance(p float64) bool { return p > 0 && w.rand.Float64() < p }

// sampleLatency returns a duration with that mean, and a long tail.
func (w *World) sampleLatency(mean time.Duration) time.Duration {
	return mean/2 + time.Duration(w.rand.ExpFloat64()*float64(mean)/2)
}

// sampleDuration returns a log-uniform duration between low and high.
func (w *World) sampleDuration(low, high time.Duration) time.Duration {
	return time.Duration(float64(low) * math.Pow(float64(high)/float64(low), w.rand.Float64()))
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }
