package server

import (
	"context"
	crand "crypto/rand"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const noDeadline = time.Duration(math.MaxInt64)

// A driver runs a peer.Core on the real clock. It has no goroutine of its own: the
// goroutine with an event takes the lock and runs the step, which saves a context switch.
type driver struct {
	clientMu      sync.Mutex // see stepForClient
	mu            sync.RWMutex
	core          *peer.Core
	startTime     time.Time
	clockOffset   atomic.Int64 // nanoseconds; see Server.ShiftClock
	timer         *time.Timer
	timerDeadline time.Duration
	stopped       bool
	followUps     []peer.Event // see stepNext

	// The events of request paths are reused under the lock, because an event escapes to the heap.
	receiveEvent peer.Receive
	renewEvent   peer.RenewLease
}

// effects implements peer.Driver.
type effects struct {
	*network
	*dialer
	eventloop.AsyncStorage // nil in a client
	notifier
}

type notifier interface{ Notify(eventloop.Notification) }

type discardNotifier struct{}

func (discardNotifier) Notify(eventloop.Notification) {}

// Resolve calls dialer.Resolve, because the embedded transport has a method of the same name.
func (e effects) Resolve(seed string, done func([]bootstrap.Endpoint, error)) {
	e.dialer.Resolve(seed, done)
}

// newDriver returns a driver whose dials end with ctx, and are counted in dials.
func newDriver(ctx context.Context, n *network, dials *sync.WaitGroup, storage eventloop.AsyncStorage, observer notifier) *driver {
	var seed [32]byte
	_, _ = crand.Read(seed[:]) // it cannot fail
	d := &driver{startTime: time.Now(), timerDeadline: noDeadline}
	d.core = peer.NewCore(n.ID(), rand.New(rand.NewChaCha8(seed)), effects{n, &dialer{ctx, n, d, dials}, storage, observer}, d.now())
	d.timer = time.AfterFunc(noDeadline, d.tick)
	return d
}

func (d *driver) now() eventloop.Time {
	now := time.Now()
	return eventloop.Time{Mono: now.Sub(d.startTime), Wall: now.UnixNano() + d.clockOffset.Load()}
}

// withLock runs f unless the driver has stopped. f may read the core's state, but changes it only through stepLocked.
func (d *driver) withLock(f func()) (running bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped {
		return false
	}
	f()
	return true
}

// step passes event to the core, unless the driver has stopped.
func (d *driver) step(event peer.Event) (running bool) {
	return d.withLock(func() { d.stepLocked(event) })
}

func (d *driver) stepLocked(event peer.Event) {
	now := d.now()
	at, hasTimer := d.core.Step(now, event)
	for i := 0; i < len(d.followUps); i++ { //nolint:intrange // a step may append to followUps
		at, hasTimer = d.core.Step(now, d.followUps[i])
	}
	clear(d.followUps)
	d.followUps = d.followUps[:0]
	if hasTimer && at < d.timerDeadline {
		d.timerDeadline = at
		d.timer.Reset(at - now.Mono)
	}
}

// stepNext, called within a step, passes event to the core right after that step, under the same lock.
func (d *driver) stepNext(event peer.Event) { d.followUps = append(d.followUps, event) }

// stepForClient is step for client requests, of which there may be thousands. Only one at
// a time waits for mu, so that pings and acknowledgments do not queue behind them all.
func (d *driver) stepForClient(event peer.Event) (running bool) {
	d.clientMu.Lock()
	defer d.clientMu.Unlock()
	return d.step(event)
}

func (d *driver) receiveLocked(from view.ReplicaID, messages []any) {
	d.receiveEvent = peer.Receive{From: from, Messages: messages}
	d.stepLocked(&d.receiveEvent)
	d.receiveEvent = peer.Receive{}
}

func (d *driver) renewLease(point keyspace.Point) {
	d.withLock(func() {
		d.renewEvent.Point = point
		d.stepLocked(&d.renewEvent)
	})
}

func (d *driver) tick() {
	d.withLock(func() {
		d.timerDeadline = noDeadline
		d.stepLocked(peer.Tick{})
	})
}

// stop ends the core's calls and operations. Later calls of step return false.
func (d *driver) stop() {
	d.withLock(func() {
		d.stepLocked(peer.Shutdown{Err: apierror.ErrClosed})
		d.stopped = true
	})
	d.timer.Stop()
}
