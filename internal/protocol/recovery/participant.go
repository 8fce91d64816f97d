package recovery

import (
	"slices"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// summaryPageKeys bounds the memory of a summary's scan.
const summaryPageKeys = 4096

// A Topology lists the other peers that one peer knows.
type Topology interface {
	// KnownPeers returns peers of the ring. It may repeat them.
	KnownPeers() []keyspace.PeerID
	// RecentPeers returns failed or recently contacted peers, which may still have a copy.
	RecentPeers() []keyspace.PeerID
}

// ViewForced is published when the peer installs a forced view, before the view.Changed of that view.
type ViewForced struct{ view.ArcView }

// A Participant answers the coordinator of a forget.
type Participant struct {
	Loop     *eventloop.Loop
	Table    *view.Table
	Acceptor *view.Acceptor
	History  *History
	Topology Topology
	Log      zerolog.Logger

	summarizing uint64 // the ID of the request whose scan is running
}

// HandleStateRequest sends the peer's state, once that is on disk.
func (p *Participant) HandleStateRequest(from keyspace.PeerID, m *StateRequest) {
	if len(m.Summarize) == 0 {
		p.sendState(from, m.ID, nil)
		return
	}
	if p.summarizing == m.ID {
		return // a retransmission
	}
	p.summarizing = m.ID
	summaries := make([]Summary, len(m.Summarize))
	p.Loop.Disk.Read(func(reader store.Reader) (err error) {
		for i := 0; i < len(summaries) && err == nil; i++ {
			summaries[i], err = summarize(reader, m.Summarize[i])
		}
		return err
	}, func() {
		p.summarizing = 0
		p.sendState(from, m.ID, summaries)
	})
}

func (p *Participant) sendState(to keyspace.PeerID, id uint64, summaries []Summary) {
	state := &State{
		ID: id, Replica: p.Table.Self, ArcViews: p.Table.Local().Select(keyspace.Arc{}, view.Any), Ranks: p.History.Ranks(),
		Undecided: p.Acceptor.Undecided(), Recent: p.Topology.RecentPeers(), Summaries: summaries, MaxCachedEpoch: p.Table.MaxCachedEpoch(),
	}
	state.Neighbors = slices.Compact(slices.Sorted(slices.Values(p.Topology.KnownPeers())))
	p.Loop.Disk.Sync(func() { p.Loop.Send(to, state) })
}

func summarize(reader store.Reader, arc keyspace.Arc) (Summary, error) {
	summary := Summary{Arc: arc}
	for {
		entries, through, err := reader.Scan(arc, store.Limit{Entries: summaryPageKeys, KeysOnly: true})
		summary.KeyCount += int64(len(entries))
		for i := range entries {
			if entries[i].Version.Compare(summary.Newest) > 0 {
				summary.Newest = entries[i].Version
			}
		}
		if err != nil || through == arc.To {
			return summary, err
		}
		arc.From = through
	}
}

// HandleInstallRequest installs a forced view, unless the peer's state has changed since it was
// reported. So a delayed request, or one of a second coordinator, cannot undo later views.
func (p *Participant) HandleInstallRequest(from keyspace.PeerID, m *InstallRequest) {
	forced := &m.Forced
	installed := p.canInstall(forced)
	if installed {
		p.Log.Warn().Stringer("arc", forced.Arc).Bool("may_lose_writes", forced.MayLoseWrites).Msg("recovering an arc from this peer's copy")
		p.Loop.Publish(ViewForced{forced.ArcView})
		p.Table.Learn(forced.ArcView)
	}
	p.Loop.Disk.Sync(func() {
		p.Loop.Send(from, &InstallResponse{m.ID})
		if installed {
			for _, m := range forced.View.Inactive {
				p.Loop.Send(m.Peer, &view.Update{ArcViews: []view.ArcView{forced.ArcView}})
			}
		}
	})
}

func (p *Participant) canInstall(forced *ForcedView) bool {
	for _, v := range p.Table.Local().In(forced.Arc) {
		if view.EpochOf(v) > forced.BaseEpoch {
			return false
		}
	}
	ranks := p.History.Ranks()
	for _, rank := range ranks.In(forced.Arc) {
		if rank != forced.Rank {
			return false
		}
	}
	return forced.View.Owner() == p.Table.Self
}
