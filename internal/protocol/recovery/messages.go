package recovery

import (
	"cmp"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// StateRequest asks a peer for its State, with a summary of the keys in each of Summarize.
type StateRequest struct {
	ID        uint64
	Summarize []keyspace.Arc
}

// Fields lists the fields for the codec.
func (m *StateRequest) Fields(c *codec.Coder) {
	c.Uint(1, &m.ID)
	c.List(2, &m.Summarize, arcFields)
}

func arcFields(arc *keyspace.Arc, c *codec.Coder)      { c.Arc(1, arc) }
func peerFields(peer *keyspace.PeerID, c *codec.Coder) { c.Peer(1, peer) }

// State answers StateRequest.
type State struct {
	ID             uint64
	Replica        view.ReplicaID
	ArcViews       []view.ArcView // its local views
	Ranks          Ranks
	Undecided      []keyspace.Arc    // see view.Acceptor.Undecided
	Neighbors      []keyspace.PeerID // see Topology.KnownPeers
	Recent         []keyspace.PeerID // see Topology.RecentPeers
	Summaries      []Summary
	MaxCachedEpoch uint64 // see view.Table.MaxCachedEpoch
}

// Fields lists the fields for the codec.
func (m *State) Fields(c *codec.Coder) {
	c.Uint(1, &m.ID)
	c.Nested(2, &m.Replica)
	c.List(3, &m.ArcViews, (*view.ArcView).Fields)
	c.Nested(4, &m.Ranks)
	c.List(5, &m.Undecided, arcFields)
	c.List(6, &m.Neighbors, peerFields)
	c.List(7, &m.Recent, peerFields)
	c.List(8, &m.Summaries, (*Summary).Fields)
	c.Uint(9, &m.MaxCachedEpoch)
	c.Require(m.MaxCachedEpoch < codec.MaxCounter/2, "State.MaxCachedEpoch is out of range")
}

// A Summary describes the keys of an arc. It orders copies whose ranks are inconclusive.
type Summary struct {
	Arc      keyspace.Arc
	Newest   store.Version
	KeyCount int64
}

// Fields lists the fields for the codec.
func (s *Summary) Fields(c *codec.Coder) {
	c.Arc(1, &s.Arc)
	c.Uint(2, &s.Newest.Epoch)
	c.Uint(3, &s.Newest.Counter)
	c.Uint(4, &s.KeyCount)
}

func (s Summary) compare(other Summary) int {
	return cmp.Or(s.Newest.Compare(other.Newest), cmp.Compare(s.KeyCount, other.KeyCount))
}

// A ForcedView replaces the view of an arc without a vote.
type ForcedView struct {
	view.ArcView
	// Its holder accepts it only while it knows no epoch above BaseEpoch, and its copy has Rank.
	BaseEpoch     uint64
	Rank          Rank
	MayLoseWrites bool
}

// Fields lists the fields for the codec.
func (f *ForcedView) Fields(c *codec.Coder) {
	view.RequiredArcView(c, 1, &f.ArcView)
	c.Uint(2, &f.BaseEpoch)
	c.Nested(3, &f.Rank)
	c.Bool(4, &f.MayLoseWrites)
}

// InstallRequest asks the holder of a forced view to install it.
type InstallRequest struct {
	ID     uint64
	Forced ForcedView
}

// Fields lists the fields for the codec.
func (m *InstallRequest) Fields(c *codec.Coder) {
	c.Uint(1, &m.ID)
	c.Nested(2, &m.Forced)
	c.Require(m.Forced.View != nil, "InstallRequest has no view")
}

// InstallResponse answers InstallRequest, once the outcome is on disk. The next crawl shows that outcome.
type InstallResponse struct{ ID uint64 }

// Fields lists the fields for the codec.
func (m *InstallResponse) Fields(c *codec.Coder) { c.Uint(1, &m.ID) }

// RemovalNotice tells a survivor that Peers have been forgotten, so that it stops reconnecting to them.
type RemovalNotice struct{ Peers []keyspace.PeerID }

// Fields lists the fields for the codec.
func (m *RemovalNotice) Fields(c *codec.Coder) { c.Strings(1, &m.Peers) }
