package fakepeer

import (
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/keyspace"
)

// RingChanged is published when a predecessor or a successor list of Peer.Ring has changed.
type RingChanged struct{}

// StartRing sets Ring to a ring of the peer's own positions at points.
func (p *Peer) StartRing(points ...keyspace.Point) {
	config := chord.Config{Successors: 9, Interval: 2 * time.Second, Timeout: 500 * time.Millisecond, Fingers: 1}
	p.Ring = chord.New(chordEnv{p}, config, p.Loop.Self, points, 0)
}

// JoinRing starts to merge Ring with the ring of via. The test fails if the join does.
func (p *Peer) JoinRing(via keyspace.PeerID) {
	p.Ring.Join(via, func(ok bool) {
		if !ok {
			p.t.Fatalf("%s failed to join through %s", string(p.Loop.Self), string(via))
		}
	})
}

type chordEnv struct{ *Peer }

func (e chordEnv) Send(to keyspace.PeerID, message chord.Message) { e.Loop.Send(to, message) }
func (e chordEnv) After(d time.Duration, f func())                { e.Loop.After(d, f) }
func (e chordEnv) Jitter(d time.Duration) time.Duration           { return e.Loop.Jitter(d) }
func (e chordEnv) IsSuspected(peer keyspace.PeerID) bool          { return e.Health.IsSuspected(peer) }
func (e chordEnv) Probe(peer keyspace.PeerID)                     { e.Health.Probe(peer) }
func (e chordEnv) Changed()                                       { e.Loop.Publish(RingChanged{}) }
