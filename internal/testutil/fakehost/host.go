// Package fakehost runs an event loop under a unit test's control: with a manual clock, recorded messages
// and notifications, and disk operations that the test can delay or lose.
package fakehost

import (
	"math/rand/v2"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/memstore"
)

// A Host is an eventloop.Host with its loop. Its callbacks may be nil.
type Host struct {
	Loop  *eventloop.Loop
	Store *memstore.Store // has only the commits that have completed

	Sent          Messages
	Notifications []eventloop.Notification

	// With HoldCommits or HoldReads, those operations stay in flight at the end of a step.
	HoldCommits, HoldReads bool
	// CacheMiss makes Peek report that it would block.
	CacheMiss bool

	OnReceive       func(from keyspace.PeerID, message any) // called by a Network
	OnNotify        func(eventloop.Notification)
	OnPrepareCommit func() (synced func())

	pendingCommit func()
	pendingReads  []func()
}

// New returns a host with an empty store, and both clocks at zero.
func New(self keyspace.PeerID, seed uint64) *Host {
	h := &Host{Store: memstore.New(0)}
	h.Loop = eventloop.New(self, rand.New(rand.NewPCG(seed, 0)), h, eventloop.Time{})
	return h
}

// Send implements eventloop.Host.
func (h *Host) Send(to keyspace.PeerID, message any) {
	h.Sent = append(h.Sent, Envelope{h.Loop.Self, to, message})
}

// Notify implements eventloop.Host.
func (h *Host) Notify(notification eventloop.Notification) {
	h.Notifications = append(h.Notifications, notification)
	if h.OnNotify != nil {
		h.OnNotify(notification)
	}
}

// PrepareCommit implements eventloop.Host.
func (h *Host) PrepareCommit() (synced func()) {
	if h.OnPrepareCommit == nil {
		return nil
	}
	return h.OnPrepareCommit()
}

// Commit implements eventloop.Host. The batch reaches Store when the commit completes.
func (h *Host) Commit(batch *store.Batch, done func()) {
	if h.IsCommitting() {
		panic("Commit called while another commit is in flight")
	}
	h.pendingCommit = func() {
		panicOnError(h.Store.Commit(batch))
		done()
	}
}

// Read implements eventloop.Host. It runs work at once, so a held read returns stale data.
func (h *Host) Read(work func(store.Reader) error, done func()) {
	panicOnError(work(h.Store))
	h.pendingReads = append(h.pendingReads, done)
}

// Peek implements eventloop.Host.
func (h *Host) Peek(point keyspace.Point, key string) (entry store.Entry, found, known bool) {
	if h.CacheMiss {
		return store.Entry{}, false, false
	}
	return h.Store.Peek(point, key)
}

// Records returns the durable records whose names start with prefix.
func (h *Host) Records(prefix string) []store.Record {
	records, err := h.Store.Records(prefix)
	panicOnError(err)
	return records
}

// IsCommitting reports whether a commit is in flight.
func (h *Host) IsCommitting() bool { return h.pendingCommit != nil }

// EndStep ends the loop's step, and completes the disk operations that are not held, each in its own step.
func (h *Host) EndStep() {
	for h.Loop.End(); ; h.Loop.End() {
		switch {
		case h.IsCommitting() && !h.HoldCommits:
			h.finishCommit()
		case len(h.pendingReads) > 0 && !h.HoldReads:
			done := h.pendingReads[0]
			h.pendingReads = h.pendingReads[1:]
			done()
		default:
			return
		}
	}
}

// CompleteCommit completes the commit in flight, if there is one, regardless of HoldCommits.
func (h *Host) CompleteCommit() {
	if h.IsCommitting() {
		h.finishCommit()
		h.EndStep()
	}
}

func (h *Host) finishCommit() {
	finish := h.pendingCommit
	h.pendingCommit = nil
	finish()
}

// Advance moves both clocks forward by d, and runs each timer at its deadline.
func (h *Host) Advance(d time.Duration) {
	for h.EndStep(); d > 0; {
		step := h.timeUntilTick(d)
		h.Jump(step)
		d -= step
	}
}

func (h *Host) timeUntilTick(limit time.Duration) time.Duration {
	if at, ok := h.Loop.NextTick(); ok {
		return min(limit, max(0, at-h.Loop.Now().Mono))
	}
	return limit
}

// Jump moves both clocks forward by d in one step, like a paused process: timers run late.
func (h *Host) Jump(d time.Duration) {
	h.Loop.Begin(h.Loop.Now().Add(d))
	h.Loop.Tick()
	h.EndStep()
}

// Crash replaces Loop, and so discards its timers, unsynced changes and disk operations in flight.
// The caller creates its components again.
func (h *Host) Crash() {
	h.Loop = eventloop.New(h.Loop.Self, h.Loop.Rand, h, h.Loop.Now())
	h.pendingCommit, h.pendingReads = nil, nil
}

// An unbounded memstore returns no errors.
func panicOnError(err error) {
	if err != nil {
		panic(err)
	}
}
