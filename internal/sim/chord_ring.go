package sim

import (
	"slices"
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/keyspace"
)

// A chordRing is peers that run package chord and nothing else, which is what the
// Chord paper measured, and is light enough for ten thousand.
type chordRing struct {
	*World
	peers     []*chordPeer // alive
	byPeer    map[keyspace.PeerID]*chordPeer
	positions []keyspace.Position // of those that have joined, sorted
	frozen    bool                // disables stabilization and failure detection
}

// A chordPeer is its ring's chord.Env.
type chordPeer struct {
	*chordRing
	id        keyspace.PeerID
	ring      *chord.Ring
	dead      bool
	suspected []keyspace.PeerID
}

func newChordRing(o Options) *chordRing {
	return &chordRing{World: NewWorld(o), byPeer: map[keyspace.PeerID]*chordPeer{}}
}

func (p *chordPeer) Send(to keyspace.PeerID, message chord.Message) {
	receiver, delay := p.byPeer[to], time.Duration(0)
	if _, upkeep := message.(*chord.Stabilize); upkeep && p.frozen {
		return
	} else if upkeep && receiver.dead {
		p.Probe(to)
	}
	if receiver != p {
		p.Messages++
		delay = p.sampleLatency(p.Delay)
	}
	receiver.After(delay, func() { receiver.ring.Handle(p.id, message) })
}

func (p *chordPeer) After(d time.Duration, f func()) {
	p.World.After(d, func() {
		if !p.dead {
			f()
		}
	})
}

func (p *chordPeer) Jitter(d time.Duration) time.Duration {
	if p.frozen {
		return 1000 * time.Hour // only rounds are jittered
	}
	return d/2 + time.Duration(p.rand.Int64N(int64(d)))
}

func (p *chordPeer) IsSuspected(peer keyspace.PeerID) bool { return slices.Contains(p.suspected, peer) }
func (*chordPeer) Changed()                                {}

func (p *chordPeer) Probe(peer keyspace.PeerID) {
	if other := p.byPeer[peer]; other != nil && other.dead && !p.frozen {
		p.After(p.Chord.Timeout, func() { p.suspect(peer) })
	}
}

func (p *chordPeer) suspect(peer keyspace.PeerID) {
	if !p.IsSuspected(peer) {
		p.suspected = append(p.suspected, peer)
		p.ring.Suspect(peer)
	}
}

func (r *chordRing) successor(p keyspace.Point) keyspace.Position {
	return r.positions[keyspace.Search(r.positions, p)%len(r.positions)]
}

// join starts a peer. It becomes an owner and a seed once it has joined.
func (r *chordRing) join() {
	p := &chordPeer{chordRing: r, id: r.newID()}
	points := make([]keyspace.Point, r.Positions)
	for i := range points {
		points[i] = p.id.Candidate(i)
	}
	r.byPeer[p.id], p.ring = p, chord.New(p, r.Chord, p.id, points, 0)
	var joined func(bool)
	joined = func(ok bool) {
		if !ok {
			p.ring.Join(pick(r.rand, r.peers...).id, joined)
			return
		}
		r.peers = append(r.peers, p)
		for _, point := range points {
			r.positions = slices.Insert(r.positions, keyspace.Search(r.positions, point), keyspace.Position{Point: point, Peer: p.id})
		}
	}
	joined(len(r.peers) == 0)
}

// grow enlarges the ring to peers, by about 10% at a time, and then runs for rounds stabilization intervals.
func (r *chordRing) grow(peers, rounds int) {
	for len(r.peers) < peers {
		expected := min(peers, len(r.peers)+1+len(r.peers)/10)
		for range expected - len(r.peers) {
			r.join()
		}
		r.RunUntil(time.Hour, func() bool { return len(r.peers) == expected })
		r.Run(40 * r.Delay)
	}
	r.Run(time.Duration(rounds) * r.Chord.Interval)
}

// remove stops a random peer. If graceful, its neighbors see its connections close.
func (r *chordRing) remove(graceful bool) {
	i := r.rand.IntN(len(r.peers))
	p := r.peers[i]
	p.dead, r.peers = true, slices.Delete(r.peers, i, i+1)
	r.positions = slices.DeleteFunc(r.positions, func(q keyspace.Position) bool { return q.Peer == p.id })
	for at := range p.ring.Pointers() {
		for _, id := range []keyspace.PeerID{at.Predecessor.Peer, at.Successors[0].Peer} {
			if neighbor := r.byPeer[id]; graceful && neighbor != nil {
				neighbor.After(r.Delay, func() { neighbor.suspect(p.id) })
			}
		}
	}
}

// Lookups summarizes some lookups. A hop is another peer that answered, the owner too.
type Lookups struct {
	MeanHops     float64 `json:"mean_hops"`
	P99Hops      int     `json:"p99_hops"`
	MeanTimeouts float64 `json:"mean_timeouts"`
	Failed       int     `json:"failed"` // did not end at the point's successor at that time
}

// runLookups runs count lookups of random points from random peers. gap is the mean interval between them.
func (r *chordRing) runLookups(count int, gap time.Duration) (sum Lookups) {
	var hops []int
	for range count {
		p := keyspace.PointOf(string(r.newID()))
		pick(r.rand, r.peers...).ring.Lookup(p, func(result chord.Result) {
			hops = append(hops, len(result.Path))
			sum.MeanHops += float64(len(result.Path))
			sum.MeanTimeouts += float64(result.Timeouts)
			if len(result.Successors) == 0 || result.Successors[0] != r.successor(p) {
				sum.Failed++
			}
		})
		r.Run(time.Duration(r.rand.ExpFloat64() * float64(gap)))
	}
	// A lookup whose origin has left never completes, and does not count as failed.
	r.RunUntil(time.Minute, func() bool { return len(hops) == count })
	slices.Sort(hops)
	sum.MeanHops, sum.MeanTimeouts, sum.P99Hops = sum.MeanHops/float64(len(hops)), sum.MeanTimeouts/float64(len(hops)), hops[len(hops)*99/100]
	return sum
}
