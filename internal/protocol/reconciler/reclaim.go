package reconciler

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const (
	// A round waits for other peers, so rounds are this many times their own duration
	// apart, and at least minReclaimInterval.
	reclaimDelayFactor = 10
	minReclaimInterval = time.Second
	maxReclaimInterval = time.Minute
	// A round ends after this with the responses received so far. It doubles after each timeout.
	firstReclaimTimeout = 2 * time.Second
	// The copies are deleted once 1/obsoleteFraction of their bytes is obsolete. Less space does not
	// justify copying everything again.
	obsoleteFraction = 16
)

// UsageRequest asks a holder how many bytes an arc has now.
type UsageRequest struct {
	Round uint64
	Arc   keyspace.Arc
}

// Fields lists the fields for the codec.
func (m *UsageRequest) Fields(c *codec.Coder) {
	c.Uint(1, &m.Round)
	c.Arc(2, &m.Arc)
}

// UsageResponse answers UsageRequest.
type UsageResponse struct {
	UsageRequest
	Bytes int64
	// Replicated says that the sender holds the arc, and does not need the requester's copy.
	Replicated bool
}

// Fields lists the fields for the codec.
func (m *UsageResponse) Fields(c *codec.Coder) {
	m.UsageRequest.Fields(c)
	c.Uint(3, &m.Bytes)
	c.Bool(4, &m.Replicated)
}

// A reclaimer frees the space of a full peer. Deletes do not reach a peer that its views have dropped,
// so it would stay full permanently. It keeps its outdated copies for as long as the current data
// would not fit either, and then deletes them, to become a learner again.
type reclaimer struct {
	*Reconciler
	round     *reclaimRound
	nextRound time.Duration
	timeouts  int
}

type reclaimRound struct {
	id        uint64
	startedAt time.Duration
	pending   []outdatedCopy
	// replicated has the arcs that need no copy here. Their sizes are heldBytes here, and currentBytes at the holders.
	replicated              []keyspace.Arc
	heldBytes, currentBytes int64
}

type outdatedCopy struct {
	view.ArcView
	bytes int64
}

// startRound measures the peer's copies of the arcs of which it is not a data replica.
func (r *reclaimer) startRound() {
	now := r.Loop.Now().Mono
	if r.round != nil || now < r.nextRound || r.drain != nil {
		return
	}
	round := &reclaimRound{id: r.Loop.NewID(), startedAt: now}
	r.round = round
	var copies []outdatedCopy
	ranks := r.History.Ranks()
	for _, arc := range r.nonReplicaArcs() {
		for _, arcView := range r.Table.KnownArcViews(arc) {
			// A view may have grown beyond the part that this peer held.
			for part := range ranks.In(arcView.Arc) {
				copies = append(copies, outdatedCopy{Arc: part, View: arcView.View})
			}
		}
	}
	r.Loop.Disk.Read(func(reader store.Reader) error {
		for i := range copies {
			usage, err := reader.Usage(copies[i].Arc)
			if err != nil {
				return err
			}
			copies[i].bytes = usage.Bytes
		}
		return nil
	}, func() {
		r.requestUsage(round, slices.DeleteFunc(copies, func(c outdatedCopy) bool { return c.bytes == 0 }))
	})
}

func (r *reclaimer) requestUsage(round *reclaimRound, copies []outdatedCopy) {
	for _, c := range copies {
		if holder, ok := r.PlanInput(c.View).Leader(); ok {
			round.pending = append(round.pending, c)
			r.Loop.Send(holder.Peer, &UsageRequest{round.id, c.Arc})
		} else {
			r.Locator.Find(c.Arc.To)
		}
	}
	if len(round.pending) == 0 {
		r.finish()
		return
	}
	r.Loop.After(firstReclaimTimeout<<min(r.timeouts, maxDoublings), func() {
		if r.round == round {
			r.timeouts++
			for _, c := range round.pending {
				r.Locator.Find(c.Arc.To)
			}
			r.finish()
		}
	})
}

// HandleUsageRequest answers a full peer.
func (r *Reconciler) HandleUsageRequest(from view.ReplicaID, m *UsageRequest) {
	response := &UsageResponse{UsageRequest: *m, Replicated: true}
	for _, v := range r.Table.Local().In(m.Arc) {
		response.Replicated = response.Replicated && v.IsHolder(r.Table.Self) && !r.needsCopyOf(from, v)
	}
	if !response.Replicated {
		r.Loop.Send(from.Peer, &view.Update{ArcViews: r.Table.KnownArcViews(m.Arc)})
		r.Loop.Send(from.Peer, response)
		return
	}
	r.Loop.Disk.Read(func(reader store.Reader) error {
		usage, err := reader.Usage(m.Arc)
		response.Bytes = usage.Bytes
		return err
	}, func() { r.Loop.Send(from.Peer, response) })
}

// needsCopyOf reports whether v depends on the copy at m, as a data replica or as the only backup of
// its one holder.
func (r *Reconciler) needsCopyOf(m view.ReplicaID, v *view.View) bool {
	return v.IsDataReplica(m) || len(v.Holders) < min(2, r.Copies) || slices.ContainsFunc(v.Holders, r.isDown)
}

// HandleUsageResponse records a holder's response in the current round.
func (r *Reconciler) HandleUsageResponse(m *UsageResponse) {
	round := r.reclaimer.round
	if round == nil || round.id != m.Round {
		return
	}
	i := slices.IndexFunc(round.pending, func(c outdatedCopy) bool { return c.Arc == m.Arc })
	if i < 0 {
		return
	}
	if m.Replicated {
		round.replicated = append(round.replicated, m.Arc)
		round.heldBytes += round.pending[i].bytes
		round.currentBytes += m.Bytes
	}
	round.pending = slices.Delete(round.pending, i, i+1)
	if len(round.pending) == 0 {
		r.reclaimer.timeouts = 0
		r.reclaimer.finish()
	}
}

func (r *reclaimer) finish() {
	round := r.round
	interval := min(max(minReclaimInterval, reclaimDelayFactor*r.Loop.Since(round.startedAt)), maxReclaimInterval)
	r.round, r.nextRound = nil, r.Loop.Now().Mono+interval
	if r.disk.full && round.currentBytes < round.heldBytes-round.heldBytes/obsoleteFraction {
		r.Log.Info().Int64("held_bytes", round.heldBytes).Int64("current_bytes", round.currentBytes).Msg("deleting outdated copies to free space")
		r.deleteCopies(round.replicated)
	}
}

func (r *reclaimer) deleteCopies(arcs []keyspace.Arc) {
	for _, arc := range arcs {
		for part, v := range r.Table.Local().In(arc) {
			if !v.IsDataReplica(r.Table.Self) {
				r.deleteCopy(part)
			}
		}
	}
}
