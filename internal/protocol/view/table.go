package view

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

// An Invalidator discards state that is valid in one epoch only. It is called synchronously, since no
// message may be handled between a view change and that. All other reactions wait for Changed.
type Invalidator interface {
	// Invalidate is called once the local view of arc has replaced previous.
	Invalidate(arc keyspace.Arc, previous *View)
}

// Changed is published for each arc that has a new view in Table.Local.
type Changed struct{ ArcView }

// Learned is published when Table.Known has a later view for some point of the arc.
type Learned struct {
	ArcView
	Replaces bool // an earlier view was known
}

// A Table stores the views that one peer or client knows.
type Table struct {
	Self ReplicaID

	loop        *eventloop.Loop
	invalidator Invalidator
	// local has every view that includes this peer, or the view that removed it. It is durable and never
	// evicted. All other views go to cache.
	local  Map
	atBoot Map
	cache  cache
	votes  keyspace.Map[vote] // the Acceptor's; they are saved and cleared together with local

	dirty        keyspace.Map[bool]
	writePending bool // a write is registered for the next commit
	deltaCount   int  // on disk since the last snapshot

	// These are derived from local, and are nil when invalidated.
	localArcs    []ArcView
	roster       []keyspace.PeerID
	participants map[ReplicaID]uint64 // see participantDigests
}

// NewTable returns an empty table. invalidator may be nil if no view can include self.
func NewTable(l *eventloop.Loop, self ReplicaID, invalidator Invalidator) *Table {
	return &Table{Self: self, loop: l, invalidator: invalidator, cache: cache{capacity: maxCachedArcs}}
}

// Local returns the views that this peer has taken part in, or their successors.
// The caller must not change them.
func (t *Table) Local() *Map { return &t.local }

// IsCurrent reports whether Local has the epoch of arcView throughout its arc.
func (t *Table) IsCurrent(arcView ArcView) bool {
	for _, v := range t.local.In(arcView.Arc) {
		if EpochOf(v) != arcView.View.Epoch {
			return false
		}
	}
	return true
}

// PredatesBoot reports whether the peer had reached the epoch of arcView before its last start. It has
// lost the replication state of that epoch, so it accepts no more writes in it.
func (t *Table) PredatesBoot(arcView ArcView) bool {
	return len(t.atBoot.Select(arcView.Arc, func(v *View) bool { return v.Epoch >= arcView.View.Epoch })) > 0
}

// WasDataReplicaAtBoot reports whether the peer started as a data replica of any part of arc.
func (t *Table) WasDataReplicaAtBoot(arc keyspace.Arc) bool {
	return len(t.atBoot.Select(arc, func(v *View) bool { return v.IsDataReplica(t.Self) })) > 0
}

// Known returns the latest local or cached view of p, which may be stale or nil.
func (t *Table) Known(p keyspace.Point) *View {
	local, cached := t.local.At(p), t.cache.At(p)
	if EpochOf(cached) > EpochOf(local) {
		return cached
	}
	return local
}

// KnownArcView returns Known(p) with an arc that contains p and has that view.
func (t *Table) KnownArcView(p keyspace.Point) ArcView {
	arc, v := t.local.Run(p)
	if cachedArc, cached := t.cache.Run(p); EpochOf(cached) > EpochOf(v) {
		arc, v = cachedArc, cached
	}
	return ArcView{arc, v}
}

// KnownArcViews returns the latest local or cached views within arc.
func (t *Table) KnownArcViews(arc keyspace.Arc) []ArcView {
	var known Map
	for _, arcView := range slices.Concat(t.local.Select(arc, Any), t.cache.Select(arc, Any)) {
		known.Merge(arcView, nil)
	}
	return known.Select(arc, Any)
}

// Learn records a decided view.
func (t *Table) Learn(arcView ArcView) {
	learned, replaces := false, t.Known(arcView.Arc.To) != nil
	for arc, old := range t.local.In(arcView.Arc) {
		part := ArcView{arc, arcView.View}
		switch {
		case EpochOf(old) >= arcView.View.Epoch:
		case old.Includes(t.Self) || arcView.View.Includes(t.Self):
			t.setLocal(part, old)
			learned = true
		default:
			t.cache.Merge(part, func(keyspace.Arc) { learned = true })
		}
	}
	t.cache.evictExcess(t.loop.Rand)
	if learned {
		t.loop.Publish(Learned{arcView, replaces})
	}
}

func (t *Table) setLocal(arcView ArcView, previous *View) {
	t.local.put(arcView.Arc, arcView.View)
	t.votes.Set(arcView.Arc, vote{})
	t.localArcs, t.roster, t.participants = nil, nil, nil
	t.markDirty(arcView.Arc)
	t.loop.Publish(Changed{arcView})
	t.invalidator.Invalidate(arcView.Arc, previous)
}

// SendNewerViews sends peer any local views that are newer than arcView, and reports whether there were some.
func (t *Table) SendNewerViews(peer keyspace.PeerID, arcView ArcView) bool {
	later := t.newerViews(arcView)
	if len(later) > 0 {
		t.loop.Send(peer, &Update{ArcViews: later})
	}
	return len(later) > 0
}

func (t *Table) newerViews(arcView ArcView) []ArcView {
	return t.local.Select(arcView.Arc, func(v *View) bool { return v.Epoch > arcView.View.Epoch })
}

// LocalArcs returns the arc views that include this peer. The caller must not change them.
func (t *Table) LocalArcs() []ArcView {
	if t.localArcs == nil {
		t.localArcs = t.local.Select(keyspace.Arc{}, func(v *View) bool { return v.Includes(t.Self) })
	}
	return t.localArcs
}

// MonitoredArcs returns the arc views whose availability the peer reports: LocalArcs or, if that is empty,
// all known views. A peer that has handed off its copies depends on those.
func (t *Table) MonitoredArcs() []ArcView {
	if local := t.LocalArcs(); len(local) > 0 {
		return local
	}
	return t.KnownArcViews(keyspace.Arc{})
}

// Roster returns the sorted IDs of the ring members that the local views list, whether they are
// running or not. The caller must not change them.
func (t *Table) Roster() []keyspace.PeerID {
	if t.roster == nil {
		for _, arcView := range t.local.Select(keyspace.Arc{}, Any) {
			t.roster = append(t.roster, PeerIDs(arcView.View.Roster())...)
		}
		slices.Sort(t.roster)
		t.roster = slices.Compact(t.roster)
	}
	return t.roster
}

// ActiveRoster returns the roster of LocalArcs. Unlike Roster, it has no peer that was forgotten since
// this one left a view.
func (t *Table) ActiveRoster() (replicas []ReplicaID) {
	for _, arcView := range t.LocalArcs() {
		replicas = union(replicas, arcView.View.Roster())
	}
	return replicas
}

// ReferencedPeers yields the roster of every local or cached view. It may repeat peers.
func (t *Table) ReferencedPeers(yield func(keyspace.PeerID) bool) {
	for _, arcView := range slices.Concat(t.local.Select(keyspace.Arc{}, Any), t.cache.Select(keyspace.Arc{}, Any)) {
		for _, m := range arcView.View.Roster() {
			if !yield(m.Peer) {
				return
			}
		}
	}
}

// MaxCachedEpoch returns the highest epoch among the known views that are not in Local.
func (t *Table) MaxCachedEpoch() (epoch uint64) {
	for _, v := range t.cache.All() {
		epoch = max(epoch, EpochOf(v))
	}
	return epoch
}

// Size returns the number of local arcs and of cached arcs.
func (t *Table) Size() (local, cached int) { return t.local.Len(), t.cache.Len() }

// ReplicaPeers returns the other participants of the views that include this peer.
func (t *Table) ReplicaPeers() (peers []keyspace.PeerID) {
	for m := range t.participantDigests() {
		if m.Peer != t.Self.Peer {
			peers = append(peers, m.Peer)
		}
	}
	slices.Sort(peers)
	return peers
}

// participantDigests returns, for each participant of LocalArcs, a checksum of the views that include it.
func (t *Table) participantDigests() map[ReplicaID]uint64 {
	if t.participants == nil {
		t.participants = map[ReplicaID]uint64{}
		for _, arcView := range t.LocalArcs() {
			sum := xxhash.Sum64(binary.BigEndian.AppendUint64(slices.Concat(arcView.Arc.From[:], arcView.Arc.To[:]), arcView.View.Epoch))
			for _, m := range arcView.View.Participants() {
				t.participants[m] += sum
			}
		}
	}
	return t.participants
}
