package view

import (
	"slices"

	"github.com/rondo/rondo/internal/collections"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

const (
	// Each peer sends a broadcast to this many others, which reaches all but about e^-6 of a ring.
	retransmitLimit = 6
	// Beyond this the oldest broadcasts are dropped. A stale cache only costs one rejected request.
	maxBroadcasts = 256
)

// Gossip spreads decided views: by broadcasts to the caches of all peers, and by digests among the
// participants of each view. Both are piggybacked on pings.
type Gossip struct {
	loop       *eventloop.Loop
	table      *Table
	broadcasts []queuedBroadcast
	deliveries map[uint64]func(ReplicaID) // the ack handler of each Deliver call
}

type queuedBroadcast struct {
	ArcView
	transmitCount int
}

// NewGossip returns the gossip of table.
func NewGossip(l *eventloop.Loop, table *Table) *Gossip {
	return &Gossip{loop: l, table: table, deliveries: map[uint64]func(ReplicaID){}}
}

// HandleLearned queues a broadcast of a view that replaces another. It skips a view with learners, as that
// is about to be replaced.
func (g *Gossip) HandleLearned(learned Learned) {
	if learned.Replaces && len(learned.View.Learners) == 0 {
		g.broadcasts = collections.AppendBounded(g.broadcasts, queuedBroadcast{ArcView: learned.ArcView}, maxBroadcasts)
	}
}

// TakeBroadcast returns the views to piggyback on the next ping, or nil. It counts one transmission of each.
func (g *Gossip) TakeBroadcast() *Broadcast {
	g.broadcasts = slices.DeleteFunc(g.broadcasts, func(queued queuedBroadcast) bool {
		return queued.transmitCount == retransmitLimit || EpochOf(g.table.Known(queued.Arc.To)) > queued.View.Epoch && EpochOf(g.table.Known(queued.Arc.First())) > queued.View.Epoch
	})
	if len(g.broadcasts) == 0 {
		return nil
	}
	m := new(Broadcast)
	for i := range g.broadcasts {
		g.broadcasts[i].transmitCount++
		m.ArcViews = append(m.ArcViews, g.broadcasts[i].ArcView)
	}
	return m
}

// HandleBroadcast updates the views that are already known.
func (g *Gossip) HandleBroadcast(m *Broadcast) {
	for _, arcView := range m.ArcViews {
		if known := g.table.Known(arcView.Arc.To); known != nil && known.Epoch < arcView.View.Epoch {
			g.table.Learn(arcView)
		}
	}
}

// Digest returns the checksum of the views that include both this peer and other.
func (g *Gossip) Digest(other ReplicaID) *Digest { return &Digest{g.table.participantDigests()[other]} }

// HandleDigest exchanges the shared views with from, if their checksums differ.
func (g *Gossip) HandleDigest(from ReplicaID, m *Digest) {
	if m.Sum == g.table.participantDigests()[from] {
		return
	}
	shared := g.table.local.Select(keyspace.Arc{}, func(v *View) bool { return v.Includes(g.table.Self) && v.Includes(from) })
	if len(shared) > 0 {
		g.loop.Send(from.Peer, &Update{ArcViews: shared, Compare: true})
	}
}

// HandleUpdate learns the views of m, and sends the replies that it requests.
func (g *Gossip) HandleUpdate(from ReplicaID, m *Update) {
	for _, arcView := range m.ArcViews {
		g.table.Learn(arcView)
	}
	if m.Compare {
		var newer []ArcView
		for _, arcView := range m.ArcViews {
			newer = append(newer, g.table.newerViews(arcView)...)
		}
		if len(newer) > 0 {
			g.loop.Send(from.Peer, &Update{ArcViews: newer})
		}
	}
	if m.Delivery != 0 {
		g.loop.Disk.Sync(func() { g.loop.Send(from.Peer, &UpdateAck{m.Delivery}) })
	}
}
