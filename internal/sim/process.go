package sim

import (
	"cmp"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// startTime is the wall time at which every world begins.
var startTime = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// A process is one run of a machine's program. It is the peer.Driver of that program's core.
type process struct {
	*Machine
	core        *peer.Core
	client      *peer.Client // nil until it has a ring
	peer        *peer.Peer   // nil in a client, too
	listening   bool         // it has passed the search for a duplicate
	ring        uint64       // zero until it has one
	early       []frame      // that arrived before it had a ring
	incarnation uint64

	startedAt  time.Duration
	nextTickAt time.Duration // when a tick is due in true time, or negative
	paused     bool
	backlog    []peer.Event
}

func (p *process) clock() eventloop.Time {
	now := p.world.now
	return eventloop.Time{
		Mono: time.Duration(float64(now-p.startedAt) * p.rate),
		Wall: startTime.UnixNano() + int64(float64(now)*p.rate) + int64(p.skew),
	}
}

func (p *process) step(event peer.Event) {
	if p.process != p {
		return
	}
	if p.paused {
		p.backlog = append(p.backlog, event)
		return
	}
	w, now := p.world, p.clock()
	next, hasTimer := p.core.Step(now, event)
	if hasTimer {
		wait := time.Duration(float64(max(0, next-now.Mono))/p.rate) + time.Microsecond
		if at := w.now + wait; p.nextTickAt < 0 || at < p.nextTickAt-time.Microsecond {
			p.nextTickAt = at
			w.After(wait, func() {
				if p.nextTickAt == at {
					p.tick()
				}
			})
		}
	}
}

func (p *process) complete(done func()) { p.step(peer.Completion(done)) }

func (p *process) tick() {
	p.nextTickAt = -1
	if !p.paused {
		p.step(peer.Tick{})
	}
}

// Commit may show its changes to readers before they are synced, as Pebble does.
func (p *process) Commit(batch *store.Batch, done func()) {
	w := p.world
	w.checker.recordCommit(p, batch)
	w.checker.recordStoredValues(batch)
	early := w.chance(0.5)
	if early {
		p.synced = p.store.Clone()
		_ = p.store.Commit(batch) // it cannot fail
	}
	w.After(w.sampleLatency(cmp.Or(p.SyncTime, w.Sync)), func() {
		if p.process != p {
			return
		}
		p.synced = nil
		if !early {
			_ = p.store.Commit(batch)
		}
		p.complete(done)
		if p.capacity != 0 {
			p.reportSpace()
		}
	})
}

// Peek simulates a cache with a 50% hit rate. It always misses on a slow disk.
func (p *process) Peek(point keyspace.Point, key string) (entry store.Entry, found, known bool) {
	entry, found, _ = p.store.Get(point, key) // it cannot fail
	return entry, found, p.SyncTime == 0 && p.world.chance(0.5)
}

// Read looks at the store at some time between the call and done.
func (p *process) Read(work func(store.Reader) error, done func()) {
	w := p.world
	w.After(w.sampleLatency(cmp.Or(p.SyncTime, w.Sync)/8), func() {
		if p.process == p {
			_ = work(p.store) // it cannot fail
			w.After(w.sampleLatency(w.Sync/8), func() { p.complete(done) })
		}
	})
}
