package recovery

import (
	"cmp"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/collections"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const historyRecord = "copy-history"

// A Rank says how new a peer's copy of a point is. The zero Rank is no copy. The versions of the
// keys cannot say that: a partial copy may have the newest key, and a delete leaves no version.
type Rank struct {
	// HolderEpoch is the last epoch in which the peer was a holder, or completed a snapshot transfer. The copy
	// has every write acknowledged up to it.
	HolderEpoch uint64
	// DataReplicaEpoch is the last epoch in which the peer was a holder or a learner.
	DataReplicaEpoch uint64
	// Restored says that the copy is from a snapshot, and may lack writes of HolderEpoch.
	Restored bool
}

// Fields lists the fields for the codec.
func (r *Rank) Fields(c *codec.Coder) {
	c.Uint(1, &r.HolderEpoch)
	c.Uint(2, &r.DataReplicaEpoch)
	c.Bool(3, &r.Restored)
}

func (r Rank) compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.HolderEpoch, other.HolderEpoch), collections.CompareBools(other.Restored, r.Restored), cmp.Compare(r.DataReplicaEpoch, other.DataReplicaEpoch))
}

// withView returns r after self has had its role in v.
func (r Rank) withView(v *view.View, self view.ReplicaID) Rank {
	switch {
	case v.IsHolder(self):
		return Rank{HolderEpoch: v.Epoch, DataReplicaEpoch: v.Epoch}
	case v.IsDataReplica(self):
		r.DataReplicaEpoch = v.Epoch
	}
	return r
}

// Ranks gives each point a Rank.
type Ranks struct{ keyspace.Map[Rank] }

type rankedArc struct {
	arc  keyspace.Arc
	rank Rank
}

// Fields lists the fields for the codec.
func (r *Ranks) Fields(c *codec.Coder) {
	var arcs []rankedArc
	for arc, rank := range r.All() {
		if rank != (Rank{}) {
			arcs = append(arcs, rankedArc{arc, rank})
		}
	}
	c.List(1, &arcs, func(a *rankedArc, c *codec.Coder) {
		c.Arc(1, &a.arc)
		c.Nested(2, &a.rank)
	})
	if c.Decoding() {
		for _, a := range arcs {
			r.Set(a.arc, a.rank)
		}
	}
}

// A History ranks the copies in a store. It saves only what the peer's current views do not show.
type History struct {
	loop       *eventloop.Loop
	table      *view.Table // the views of the store's current ID
	savedRanks Ranks
	record     *eventloop.Record
}

// LoadHistory returns the history in saved. It outlives the store's ID, as the keys do.
func LoadHistory(l *eventloop.Loop, table *view.Table, saved store.Reader) (*History, error) {
	h := &History{loop: l, table: table}
	h.record = l.Disk.NewRecord(historyRecord, &h.savedRanks)
	return h, eventloop.LoadRecord(saved, historyRecord, &h.savedRanks)
}

// RecordViewChange records the role that the peer had in previous. Call it in the step
// in which the table changes, so that one commit has both.
func (h *History) RecordViewChange(arc keyspace.Arc, previous *view.View) {
	self := h.table.Self
	if h.table.Local().At(arc.To).IsHolder(self) {
		h.Erase(arc)
		return
	}
	h.updateRanks(arc, func(rank Rank) Rank { return rank.withView(previous, self) })
}

// CopyCompleted is published by MarkComplete. The next commit makes the copy and its rank durable.
type CopyCompleted struct{ view.ArcView }

// MarkComplete records that the peer, a learner of arc, has received all of its keys. It ranks as a holder
// from then on, because the peers that know of its promotion may be lost before it has saved that view.
func (h *History) MarkComplete(arc keyspace.Arc) {
	for part, v := range h.table.Local().In(arc) {
		if v == nil {
			continue // only a corrupt record has an arc outside its session
		}
		h.updateRanks(part, func(Rank) Rank { return Rank{HolderEpoch: v.Epoch, DataReplicaEpoch: v.Epoch} })
		h.loop.Publish(CopyCompleted{view.ArcView{Arc: part, View: v}})
	}
}

// Erase drops the rank of arc. Call it in the step in which the keys are deleted.
func (h *History) Erase(arc keyspace.Arc) { h.updateRanks(arc, func(Rank) Rank { return Rank{} }) }

func (h *History) updateRanks(arc keyspace.Arc, change func(Rank) Rank) {
	for part, rank := range h.savedRanks.In(arc) {
		if changed := change(rank); changed != rank {
			h.savedRanks.Set(part, changed)
			h.record.Save()
		}
	}
}

// Infer ranks the copies of a store that has no history, from its views. A view with too few data replicas
// would not have dropped a running peer, so a peer that it removed was a holder until then. The ranks are
// marked Restored, as they are estimates.
func (h *History) Infer(views *view.Table, copies int) {
	for arc, v := range views.Local().All() {
		if v != nil && !v.Includes(views.Self) && len(v.DataReplicas()) < copies {
			h.updateRanks(arc, func(Rank) Rank { return Rank{HolderEpoch: v.Epoch - 1, DataReplicaEpoch: v.Epoch - 1, Restored: true} })
		}
	}
}

// Detach saves the ranks that views show, before the store loses those views with its ID.
func (h *History) Detach(views *view.Table, restored bool) {
	ranks := h.computeRanks(views)
	for arc, rank := range ranks.All() {
		rank.Restored = rank.Restored || restored && rank != Rank{}
		h.savedRanks.Set(arc, rank)
	}
	h.record.Save()
}

// Ranks returns the rank of the store's copy of each point.
func (h *History) Ranks() Ranks { return h.computeRanks(h.table) }

func (h *History) computeRanks(views *view.Table) (ranks Ranks) {
	for arc, v := range views.Local().All() {
		for part, rank := range h.savedRanks.In(arc) {
			ranks.Set(part, rank.withView(v, views.Self))
		}
	}
	return ranks
}
