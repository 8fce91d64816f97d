package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
)

// growthTimeout allows for the many rebalancing rounds of a large ring.
const growthTimeout = 30 * time.Minute

// Grow adds peers, half as many at a time as there are, and lets the ring settle.
func (w *World) Grow(peers int) error {
	if len(w.Machines) == 0 {
		w.AddPeer()
	}
	for present := w.Peers(); len(present) < peers; present = w.Peers() {
		for range min(peers-len(present), 1+len(present)/2) {
			w.AddPeer(pick(w.rand, present...))
			w.Run(60 * w.Delay)
		}
		newest := w.Machines[len(w.Machines)-1]
		if !w.RunUntil(growthTimeout, func() bool {
			return newest.Peer() != nil && newest.Peer().IsReady() && !slices.ContainsFunc(w.Machines, (*Machine).isJoining)
		}) {
			w.failf("a peer never became ready")
			return w.failure
		}
	}
	return w.WaitForConvergence(growthTimeout)
}

// Loads returns what each running peer holds, over its share.
func (w *World) Loads() []float64 {
	peers := w.Peers()
	held, weights, total := map[keyspace.PeerID]float64{}, make([]float64, len(peers)), 0.0
	for arc, v := range w.checker.latest.All() {
		for _, m := range v.Holders {
			held[m.Peer] += arc.Share()
			total += arc.Share()
		}
	}
	for i, m := range peers {
		weights[i] = m.weight
	}
	loads := placement.Shares(weights, total)
	for i, m := range peers {
		loads[i] = held[m.ID] / loads[i]
	}
	return loads
}

// Costs are the means over the peers of a settled ring.
type Costs struct {
	MaxLoad     float64 `json:"max_load"` // of the fullest peer, over its share
	Positions   float64 `json:"positions"`
	Pointers    float64 `json:"pointers"`    // predecessors, successors and fingers
	Arcs        float64 `json:"arcs"`        // in the peer's own table
	Connections float64 `json:"connections"` // peers that it exchanged messages with while idle
	Upkeep      float64 `json:"upkeep"`      // messages sent a second while idle
	OneHop      float64 `json:"one_hop"`     // the share of warm requests that took one attempt
}

const (
	// A ring is quiescent within quiescenceTime. A link that is unused for idleTime may be closed.
	quiescenceTime = 20 * time.Second
	idleTime       = time.Minute
	warmRequests   = 5000
)

// MeasureCosts grows a ring of whole peers, and looks at what each has to keep and do.
func MeasureCosts(seed uint64, peers, positions int) (c Costs, err error) {
	w := NewWorld(Options{Seed: seed, Positions: positions, Delay: 200 * time.Microsecond})
	if err := w.Grow(peers); err != nil {
		return c, err
	}
	w.Run(quiescenceTime)
	startedAt, messages := w.now, w.Messages
	w.Run(idleTime)
	c = Costs{MaxLoad: slices.Max(w.Loads()), Upkeep: float64(w.Messages-messages) / idleTime.Seconds() / float64(peers)}
	for _, l := range w.links {
		if max(l.busyUntil[0], l.busyUntil[1]) > startedAt {
			c.Connections++
		}
	}
	for _, m := range w.Peers() {
		for at := range m.Peer().Ring.Pointers() {
			c.Positions++
			c.Pointers += float64(1 + len(at.Successors))
		}
		arcCount, _ := m.Peer().Table.Size()
		c.Pointers, c.Arcs = c.Pointers+float64(len(m.Peer().Ring.Fingers())), c.Arcs+float64(arcCount)
	}
	for _, sum := range []*float64{&c.Connections, &c.Positions, &c.Pointers, &c.Arcs} {
		*sum /= float64(peers)
	}
	c.OneHop, err = w.measureOneHopRate()
	return c, err
}

// measureOneHopRate warms one peer's cache, adds a peer, and returns the fraction of single-attempt reads.
func (w *World) measureOneHopRate() (float64, error) {
	through := pick(w.rand, w.Peers()...)
	p := through.process
	for arc := range w.checker.latest.All() {
		w.RunUntil(time.Minute, func() bool {
			if p.peer.Table.Known(arc.To).Equal(w.checker.latest.At(arc.To)) {
				return true
			}
			p.complete(func() { p.peer.Locator.Find(arc.To) })
			return false
		})
	}
	if err := w.Grow(len(w.Peers()) + 1); err != nil {
		return 0, err
	}
	w.Run(3 * time.Second)
	router := p.peer.Router
	calls, direct := router.CallCount, router.SingleAttemptCount
	for i := range warmRequests {
		through.Send(replica.Request{Key: fmt.Sprint("random", i)}, func(*replica.Reply) {})
		w.Run(w.Delay)
	}
	w.Run(time.Second)
	return float64(router.SingleAttemptCount-direct) / float64(max(warmRequests, router.CallCount-calls)), w.failure
}
