package sim

import (
	"cmp"
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
)

// paperOptions are those of Stoica et al., "Chord: a scalable peer-to-peer lookup
// protocol for Internet applications", IEEE/ACM Transactions on Networking, 2003.
func paperOptions(seed uint64) Options {
	return Options{
		Seed: seed, Positions: 1, Delay: 50 * time.Millisecond,
		Chord: chord.Config{Successors: 20, Interval: 30 * time.Second, Timeout: 500 * time.Millisecond, Fingers: keyspace.Bits},
	}
}

// Routing is what Chord alone costs a peer, as a mean.
type Routing struct {
	Lookups
	Pointers float64 `json:"pointers"` // predecessors, successors, fingers and backup fingers
	Known    float64 `json:"known"`    // the distinct peers among them
	Upkeep   float64 `json:"upkeep"`   // messages sent a second
}

// MeasureRouting looks up random points in a settled ring of Chord alone, with default settings.
func MeasureRouting(seed uint64, peers, positions, lookups int) (result Routing) {
	r := newChordRing(Options{Seed: seed, Positions: positions, Delay: 100 * time.Microsecond, Chord: peer.ChordConfig(3)})
	r.grow(peers, 0)
	for _, p := range r.peers {
		// Joining again repairs all fingers at once, which periodic rounds would take minutes to do.
		p.ring.Join(pick(r.rand, r.peers...).id, func(bool) {})
		r.Run(5 * r.Delay)
	}
	r.Run(r.Chord.Interval / 2)
	messages := r.Messages
	r.Run(r.Chord.Interval)
	result.Upkeep = float64(r.Messages-messages) / r.Chord.Interval.Seconds() / float64(peers)
	for _, p := range r.peers {
		pointers := p.ring.Fingers()
		for at := range p.ring.Pointers() {
			pointers = append(append(pointers, at.Predecessor), at.Successors...)
		}
		result.Pointers += float64(len(pointers)) / float64(peers)
		result.Known += float64(len(keyspace.DistinctPeers(pointers))) / float64(peers)
	}
	r.frozen = true
	result.Lookups = r.runLookups(lookups, time.Microsecond)
	return result
}

// MeasureMassFailure fails a share of the peers at once, and looks up without any repair.
func MeasureMassFailure(seed uint64, peers int, share float64, lookups int) Lookups {
	r := newChordRing(paperOptions(seed))
	r.grow(peers, 3)
	r.frozen = true
	r.Run(2 * r.Chord.Interval)
	for range int(share * float64(peers)) {
		r.remove(false)
	}
	return r.runLookups(lookups, time.Millisecond)
}

// MeasureChurn looks up once a second while peers join, and others leave, at a rate per second.
func MeasureChurn(seed uint64, peers int, rate float64, lookups int) Lookups {
	r := newChordRing(paperOptions(seed))
	r.grow(peers, 3)
	r.runAtRate(rate, r.join)
	r.runAtRate(rate, func() {
		if len(r.peers) > peers/2 {
			r.remove(true)
		}
	})
	return r.runLookups(lookups, time.Second)
}

func (w *World) runAtRate(perSecond float64, f func()) {
	w.After(time.Duration(w.rand.ExpFloat64()/perSecond*float64(time.Second)), func() {
		f()
		w.runAtRate(perSecond, f)
	})
}

// MeasureRequestsUnderChurn runs whole peers under MeasureChurn's conditions, and checks every answer.
func MeasureRequestsUnderChurn(seed uint64, peers int, rate float64, duration time.Duration) (answered, failed int, err error) {
	options := paperOptions(seed)
	options.Chord.Fingers = 1
	w := NewWorld(options)
	if err := w.Grow(peers); err != nil {
		return 0, 0, err
	}
	// The peers that receive requests never leave, so that only churn elsewhere can fail a request.
	stable := w.Peers()[:3]
	w.runAtRate(rate, func() { w.AddPeer(pick(w.rand, stable...)) })
	w.runAtRate(rate, func() {
		if all := w.Peers(); len(all) > peers/2 {
			pick(w.rand, all[len(stable):]...).Leave()
		}
	})
	load := (&Workload{Clients: 10, Keys: 100, Pause: 100 * time.Millisecond, PickMachine: func() *Machine { return pick(w.rand, stable...) }}).Start(w)
	w.Run(duration)
	load.Stop()
	for i := range load.Keys {
		stable[0].Do(history.Op{Key: load.Key(i)}, func(history.Op) {})
	}
	w.Run(callTimeout)
	return load.Answered, load.Failed, cmp.Or(w.Err(), w.CheckHistory())
}
