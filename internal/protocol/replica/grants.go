package replica

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// Grants are the read leases that this peer has granted. As the owner of a later epoch, it accepts no
// write while one of them may be in use.
type Grants struct {
	*env
	bootTime time.Duration
	grants   []grant
}

type grant struct {
	holder    view.ReplicaID
	arc       keyspace.Arc
	epoch     uint64
	expiresAt time.Duration
}

// HandleLeaseRequest grants a lease if this peer is still in m.Epoch.
func (gs *Grants) HandleLeaseRequest(from view.ReplicaID, m *LeaseRequest) {
	gs.recordRequestTime()
	granted := gs.table.IsCurrent(view.ArcView{Arc: m.Arc, View: &view.View{Epoch: m.Epoch}})
	if granted {
		now := gs.loop.Now().Mono
		gs.grants = slices.DeleteFunc(gs.grants, func(g grant) bool {
			return g.expiresAt <= now || g.arc == m.Arc && g.holder == from
		})
		gs.grants = append(gs.grants, grant{from, m.Arc, m.Epoch, now + grantDuration})
	}
	gs.loop.Send(from.Peer, &LeaseResponse{Round: m.Round, Point: m.Arc.To, Granted: granted})
}

// blocks reports whether g may let its holder serve reads that miss the writes in arcView. The data
// replicas of arcView drop their leases when they apply RecordBeginSession.
func (g grant) blocks(arcView view.ArcView) bool {
	return g.epoch < arcView.View.Epoch && g.arc.Overlaps(arcView.Arc) && !arcView.View.IsDataReplica(g.holder)
}

// requestRelease asks former holders to release the leases that block arcView before they expire.
func (gs *Grants) requestRelease(arcView view.ArcView) {
	for _, g := range gs.grants {
		if g.blocks(arcView) && g.expiresAt > gs.loop.Now().Mono {
			gs.loop.Send(g.holder.Peer, &LeaseRevocation{ArcView: arcView})
		}
	}
}

// release records that holder has learned newer. It drops an entire lease when any part of its arc changes epoch.
func (gs *Grants) release(holder view.ReplicaID, newer view.ArcView) {
	gs.grants = slices.DeleteFunc(gs.grants, func(g grant) bool {
		return g.holder == holder && g.epoch < newer.View.Epoch && g.arc.Overlaps(newer.Arc)
	})
}

// blockedUntil returns when the last lease that blocks writes in arcView expires, on the monotonic clock.
func (gs *Grants) blockedUntil(arcView view.ArcView) (expiresAt time.Duration) {
	if gs.table.WasDataReplicaAtBoot(arcView.Arc) {
		expiresAt = gs.bootTime + grantDuration // it may have granted a lease just before the restart
	}
	for _, g := range gs.grants {
		if g.blocks(arcView) {
			expiresAt = max(expiresAt, g.expiresAt)
		}
	}
	return expiresAt
}
