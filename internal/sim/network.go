package sim

import (
	"time"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/protocol/wire"
	"github.com/rondo/rondo/keyspace"
)

// A link delivers messages in one direction, on two FIFO streams (control and data).
type link struct {
	world     *World
	from, to  *Machine
	busyUntil [2]time.Duration // when each stream delivers its last message
	cuts      int
	buffering bool     // buffer messages during a partition, like TCP retransmission
	buffered  []func() // sends them
	resets    int
}

// A frame is a message with what the transport adds to it.
type frame struct {
	from, to    keyspace.PeerID
	ring, store uint64
	message     any
}

func (w *World) getLink(from, to *Machine) *link {
	l := w.links[[2]*Machine{from, to}]
	if l == nil {
		l = &link{world: w, from: from, to: to}
		w.links[[2]*Machine{from, to}] = l
	}
	return l
}

func (p *process) Transmit(to keyspace.PeerID, message any) {
	if p.process != p {
		return // the calls of a crashed process are being cancelled
	}
	w := p.world
	w.Messages++
	f := frame{from: p.ID, to: to, ring: p.ring}
	if p.peer != nil {
		f.store = p.peer.Table.Self.Store
	}
	if w.Encode {
		var decoded wire.Frame
		if err := codec.Decode(codec.Append(nil, &wire.Frame{Messages: []any{message}}), &decoded); err != nil || len(decoded.Messages) != 1 {
			w.failf("a %T does not survive the wire: %v", message, err)
			return
		}
		message = decoded.Messages[0]
	}
	f.message = message
	l := w.getLink(p.Machine, w.byID[to])
	if w.intercept != nil && w.intercept(l, f) {
		return
	}
	if !w.chance(w.Loss) {
		l.deliver(f)
	}
	if w.chance(w.Duplication) {
		w.After(w.sampleDuration(w.Delay, time.Second), func() { l.deliver(f) })
	}
}

func (l *link) deliver(f frame) {
	w := l.world
	if l.cuts > 0 {
		if l.buffering {
			l.buffered = append(l.buffered, func() { l.deliver(f) })
		}
		return
	}
	at := w.now + w.sampleLatency(w.Delay)
	if w.chance(w.Reordering) {
		at += w.sampleDuration(w.Delay, 300*time.Millisecond)
	} else {
		streamBusyUntil := &l.busyUntil[0]
		if _, isData := wire.EstimateSize(f.message); isData {
			streamBusyUntil = &l.busyUntil[1]
		}
		at = max(at, *streamBusyUntil)
		*streamBusyUntil = at
	}
	resets := l.resets
	w.After(at-w.now, func() {
		switch p := l.to.process; {
		case l.resets != resets:
		case p != nil && p.ID == f.to && p.ring == f.ring:
			p.receive(f)
		case p != nil && p.ID == f.to && p.listening && p.ring == 0:
			p.early = append(p.early, f)
		case !l.to.unresponsive:
			w.getLink(l.to, l.from).notifyBroken(f.to)
		}
	})
}

func (p *process) receive(f frame) {
	p.step(&peer.Receive{From: view.ReplicaID{Peer: f.from, Store: f.store}, Messages: []any{f.message}})
}

// notifyBroken reports a LinkFailure of the peer id to l.to, after the messages in flight.
func (l *link) notifyBroken(id keyspace.PeerID) {
	w := l.world
	if p := l.to.process; p != nil && p.client != nil && l.cuts == 0 {
		w.After(max(l.busyUntil[0], l.busyUntil[1], w.now+w.sampleLatency(w.Delay))-w.now, func() {
			p.step(peer.LinkFailure{Peer: id})
		})
	}
}

func (p *process) Redial(to keyspace.PeerID) {
	p.world.getLink(p.Machine, p.world.byID[to]).buffered = nil
}

// Reset breaks the connection between two machines, and loses what is under way.
func (w *World) Reset(a, b *Machine) {
	w.tracef("the connection of %s and %s breaks", a.Name, b.Name)
	for _, l := range []*link{w.getLink(a, b), w.getLink(b, a)} {
		l.resets++
		l.notifyBroken(l.from.ID)
	}
}

// Cut blocks messages from the machines in from to those in to, until heal is called.
func (w *World) Cut(from, to []*Machine) (heal func()) {
	w.tracef("cut from %v to %v", from, to)
	buffering := w.chance(0.5)
	var links []*link
	for _, a := range from {
		for _, b := range to {
			l := w.getLink(a, b)
			l.cuts, l.buffering, links = l.cuts+1, buffering, append(links, l)
		}
	}
	return func() {
		w.tracef("healed from %v to %v", from, to)
		for _, l := range links {
			buffered := l.buffered
			l.cuts, l.buffered = l.cuts-1, nil
			for _, send := range buffered {
				send()
			}
		}
	}
}

// Split cuts both ways.
func (w *World) Split(a, b []*Machine) (heal func()) {
	there, back := w.Cut(a, b), w.Cut(b, a)
	return func() {
		there()
		back()
	}
}
