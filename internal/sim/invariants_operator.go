package sim

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/memstore"
)

// checkJoinedRing checks that one set of peers forms one ring, in one storage mode.
func (ic *invariantChecker) checkJoinedRing(p *process, founded bool) {
	if founded && !ic.ringIsSaved(p.Machine) {
		ic.ring = p.ring
		ic.init(ic.World)
	}
	switch {
	case p.ring != ic.ring && !p.mayFoundSecondRing:
		ic.failf("%s is in a second ring", p.Name)
	case p.Memory != ic.Memory:
		ic.failf("%s has joined with --memory=%v, which its ring does not have", p.Name, p.Memory)
	}
}

// ringIsSaved reports whether a ring existed before founder started one. It does not if its founder crashed before the first commit.
func (ic *invariantChecker) ringIsSaved(founder *Machine) bool {
	return len(ic.joined) > 1 || slices.ContainsFunc(ic.Machines, func(m *Machine) bool { return m != founder && m.storeID() != 0 })
}

// A copyRecord tracks the ranks of one store's copies, independently of recovery.History.
type copyRecord struct {
	member view.ReplicaID
	// holderEpoch is the last epoch in which the peer knew itself a holder or completed a transfer, until it deletes the keys.
	holderEpoch keyspace.Map[uint64]
	// wasNonReplica has the arcs of which the peer was not a data replica at some time since its last commit began.
	wasNonReplica keyspace.Map[bool]
}

func (ic *invariantChecker) recordRole(self view.ReplicaID, arcView view.ArcView) {
	c := ic.copies[self.Store]
	if c == nil {
		c = &copyRecord{member: self}
		ic.copies[self.Store] = c
	}
	switch {
	case arcView.View.IsHolder(self):
		c.holderEpoch.Set(arcView.Arc, arcView.View.Epoch)
	case !arcView.View.IsDataReplica(self):
		c.wasNonReplica.Set(arcView.Arc, true)
	}
}

// recordCommit distinguishes replica deletion from a transfer, which only a data replica receives.
func (ic *invariantChecker) recordCommit(p *process, batch *store.Batch) {
	if p.peer == nil || ic.copies[p.peer.Table.Self.Store] == nil {
		return
	}
	self := p.peer.Table.Self
	c := ic.copies[self.Store]
	for _, cleared := range batch.ClearedArcs() {
		for arc, deleted := range c.wasNonReplica.In(cleared) {
			if deleted {
				c.holderEpoch.Set(arc, 0)
			}
		}
	}
	for arc, was := range c.wasNonReplica.All() {
		if !was {
			continue
		}
		for part, v := range p.peer.Table.Local().In(arc) {
			if v.IsDataReplica(self) {
				c.wasNonReplica.Set(part, false)
			}
		}
	}
}

type forcedView struct {
	epoch uint64
	at    time.Duration
}

// checkForced checks that a forced view keeps every write that the newest complete surviving copy has.
// The view starts a new chain, whose epochs may repeat those that only lost peers knew.
func (ic *invariantChecker) checkForced(arcView view.ArcView) {
	source := ic.byID[arcView.View.Owner().Peer]
	ic.checkForcedEpoch(arcView)
	ic.changes++
	ic.forced.Set(arcView.Arc, forcedView{arcView.View.Epoch, ic.now})
	ic.latest.Set(arcView.Arc, arcView.View)
	for epoch, decided := range ic.byEpoch {
		if epoch >= arcView.View.Epoch {
			decided.Set(arcView.Arc, nil)
		}
	}
	ic.decidedIn(arcView.View.Epoch).Set(arcView.Arc, arcView.View)
	ic.recordHolders(arcView.View)
	for _, k := range ic.keys {
		if !arcView.Arc.Contains(k.point) {
			continue
		}
		var newest uint64
		for storeID, c := range ic.copies {
			if !ic.lost[storeID] && !ic.byID[c.member.Peer].gone {
				newest = max(newest, c.holderEpoch.At(k.point))
			}
		}
		if write := k.findMissingWrite(source.store, newest); write != nil {
			ic.failf("forget recovered from %s, which lacks version %v of %q (deleted: %v); a complete surviving copy has it", source.Name, write.version, k.key, write.deleted)
		}
		entry, _, _ := source.durable().Get(k.point, k.key) // it cannot fail
		k.committed, k.writes = entry.Version, nil
	}
}

// checkForcedEpoch checks that forget forced the view, and that it supersedes what any running peer knows.
func (ic *invariantChecker) checkForcedEpoch(forced view.ArcView) {
	if !ic.forgetting {
		ic.failf("%v was forced without a forget", forced.View)
	}
	for _, m := range ic.Peers() {
		for _, known := range m.Peer().Table.KnownArcViews(forced.Arc) {
			if known.View.Epoch >= forced.View.Epoch && !known.View.Equal(forced.View) {
				ic.failf("%v was forced for %v, but %s knows %v", forced.View, known.Arc, m.Name, known.View)
			}
		}
	}
}

// checkCompleteCopy checks the durable copy that the learner at p has ranked as complete in arcView.
func (ic *invariantChecker) checkCompleteCopy(p *process, arcView view.ArcView) {
	for _, k := range ic.keys {
		if write := k.findMissingWrite(p.store, arcView.View.Epoch); write != nil && arcView.Arc.Contains(k.point) {
			ic.failf("%s ranks its copy as complete, but lacks version %v of %q", p.Name, write.version, k.key)
		}
	}
	self := p.peer.Table.Self
	for _, current := range p.peer.Table.Local().Select(arcView.Arc, arcView.View.Equal) {
		ic.copies[self.Store].holderEpoch.Set(current.Arc, arcView.View.Epoch)
	}
}

// findMissingWrite returns a write that was acknowledged up to epoch and that disk lacks, or nil.
func (k *keyRecord) findMissingWrite(disk *memstore.Store, epoch uint64) *ackedWrite {
	for i, write := range k.writes {
		if write.epoch <= epoch && k.isOlder(disk, write.version) {
			return &k.writes[i]
		}
	}
	return nil
}

// recordPossibleWriteLoss ends the history of the keys in arc at their forced view, if that came after since.
func (ic *invariantChecker) recordPossibleWriteLoss(arc keyspace.Arc, since time.Duration) {
	for part, forced := range ic.forced.In(arc) {
		if forced.at < since {
			continue
		}
		for _, g := range ic.listGroups {
			g.recordPossibleWriteLoss(part, forced.at)
		}
		for run, earlier := range ic.rolledBackAt.In(part) {
			if earlier == 0 {
				ic.rolledBackAt.Set(run, forced.at)
			}
		}
	}
}
