package replica

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// requiredCopies returns the number of disks that a write must reach before it is acknowledged.
func (o *Owner) requiredCopies() int { return min(o.minCopies, len(o.table.Roster())) }

// hasMinCopies reports whether a write in v reaches enough disks.
func (o *Owner) hasMinCopies(v *view.View) bool {
	return len(v.Holders)+len(v.Learners) >= o.requiredCopies()
}

// acceptsWrites is like hasMinCopies, but excludes holders that are stopping: a write in flight when
// they leave the view could not be acknowledged.
func (o *Owner) acceptsWrites(v *view.View) bool {
	remainingCount := len(v.Learners)
	for _, m := range v.Holders {
		if o.health.State(m.Peer) != health.StateStopping {
			remainingCount++
		}
	}
	// The first comparison implies the second, and avoids reading the roster. If every data replica is
	// stopping, hasMinCopies decides.
	return remainingCount >= o.minCopies || remainingCount >= o.requiredCopies() || remainingCount == 0 && o.hasMinCopies(v)
}

// AwaitedForWrites returns the sorted peers without which some arc that this peer owns rejects writes.
func (o *Owner) AwaitedForWrites() (awaited []keyspace.PeerID) {
	for _, arcView := range o.table.LocalArcs() {
		if v := arcView.View; v.Owner() == o.self && !o.acceptsWrites(v) {
			awaited = append(awaited, o.listMissingCopies(v)...)
		}
	}
	slices.Sort(awaited)
	return slices.Compact(awaited)
}

// listMissingCopies returns the ring members that are not data replicas of v, or are stopping.
func (o *Owner) listMissingCopies(v *view.View) []keyspace.PeerID {
	dataReplicas := view.PeerIDs(v.DataReplicas())
	return slices.DeleteFunc(slices.Clone(o.table.Roster()), func(peer keyspace.PeerID) bool {
		return slices.Contains(dataReplicas, peer) && o.health.State(peer) != health.StateStopping
	})
}

func (o *Owner) rejectBelowMinCopies(c call, v *view.View) {
	o.sendReply(c, &Reply{Status: StatusRejected, Epoch: v.Epoch, Awaited: o.listMissingCopies(v), MinCopies: o.requiredCopies()})
}
