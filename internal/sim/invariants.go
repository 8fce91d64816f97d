package sim

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// An invariantChecker checks the protocol's invariants at each step that could break one.
type invariantChecker struct {
	*World
	byEpoch map[uint64]*keyspace.Map[*view.View]
	latest  view.Map
	changes int

	keys  []*keyRecord
	byKey map[string]*keyRecord

	// lost has the stores that were wiped or replaced with an older copy.
	lost map[uint64]bool
	// joined has those that have been a holder, and leaving the peers that were told to leave.
	joined  []view.ReplicaID
	leaving map[keyspace.PeerID]bool
	// replaced has the memory peers that a fully replicated view has dropped.
	replaced map[view.ReplicaID]bool

	copies map[uint64]*copyRecord // by store
	// forgetting says that the operator has run forget.
	forgetting bool
	forced     keyspace.Map[forcedView] // the latest
	// rolledBackAt has the time of the first forced view that may have lost writes.
	rolledBackAt keyspace.Map[time.Duration]
}

func (ic *invariantChecker) init(w *World) {
	*ic = invariantChecker{
		World: w, byEpoch: map[uint64]*keyspace.Map[*view.View]{}, byKey: map[string]*keyRecord{},
		lost: map[uint64]bool{}, leaving: map[keyspace.PeerID]bool{}, replaced: map[view.ReplicaID]bool{}, copies: map[uint64]*copyRecord{},
	}
}

// ViewChanges counts the views that have been decided.
func (w *World) ViewChanges() int { return w.checker.changes }

// View returns the latest view of key on any peer.
func (w *World) View(key string) *view.View { return w.checker.latest.At(keyspace.PointOf(key)) }

// Holders returns the machines of that view's holders.
func (w *World) Holders(key string) (holders []*Machine) {
	for _, m := range w.View(key).Holders {
		holders = append(holders, w.byID[m.Peer])
	}
	return holders
}

// checkLearned checks a view that p has loaded or learned.
func (ic *invariantChecker) checkLearned(p *process, arcView view.ArcView) {
	if p.ring == ic.ring {
		ic.checkUniqueView(arcView)
		ic.recordRole(p.peer.Table.Self, arcView)
	}
}

func (ic *invariantChecker) decidedIn(epoch uint64) *keyspace.Map[*view.View] {
	if ic.byEpoch[epoch] == nil {
		ic.byEpoch[epoch] = new(keyspace.Map[*view.View])
	}
	return ic.byEpoch[epoch]
}

// checkUniqueView checks that each point has at most one view per epoch.
func (ic *invariantChecker) checkUniqueView(arcView view.ArcView) {
	v := arcView.View
	decided := ic.decidedIn(v.Epoch)
	for arc, other := range decided.In(arcView.Arc) {
		if other == nil {
			decided.Set(arc, v)
			ic.checkNewView(view.ArcView{Arc: arc, View: v})
		} else if !other.Equal(v) {
			ic.failf("%v has two views: %v, and %v", arc, other, v)
		}
	}
}

// checkNewView checks that each holder of a new view was a data replica and has the committed writes.
func (ic *invariantChecker) checkNewView(arcView view.ArcView) {
	ic.changes++
	v := arcView.View
	for arc, before := range ic.latest.In(arcView.Arc) {
		part := view.ArcView{Arc: arc, View: v}
		switch {
		case v.Epoch < ic.forced.At(arc.To).epoch:
			continue // it was chosen before its quorum was lost, and nobody had learned it
		case before != nil && before.Epoch > v.Epoch:
			ic.failf("the views of %v fork: %v came after %v", arc, v, before)
		case slices.ContainsFunc(v.Holders, func(m view.ReplicaID) bool {
			return before != nil && !before.IsDataReplica(m) || !slices.Contains(v.Voters, m)
		}):
			ic.failf("in %v, %v cannot follow %v", arc, v, before)
		}
		ic.latest.Merge(part, nil)
		ic.recordReplaced(before, v)
		for _, k := range ic.keys {
			if arc.Contains(k.point) {
				ic.checkStored(k, v.Holders, "became a holder")
			}
		}
	}
	ic.recordHolders(v)
}

func (ic *invariantChecker) recordReplaced(before, v *view.View) {
	if ic.Memory && before != nil && len(v.Holders) >= ic.Copies {
		for _, m := range before.Roster() {
			ic.replaced[m] = ic.replaced[m] || !slices.Contains(v.Roster(), m)
		}
	}
}

// isReplaced reports whether m is a memory peer whose copies others have taken over. That ends its membership.
func (ic *invariantChecker) isReplaced(m view.ReplicaID) bool {
	return ic.replaced[m] && len(ic.latest.Select(keyspace.Arc{}, func(v *view.View) bool { return slices.Contains(v.Roster(), m) })) == 0
}

func (ic *invariantChecker) recordHolders(v *view.View) {
	for _, holder := range v.Holders {
		if !slices.Contains(ic.joined, holder) {
			ic.joined = append(ic.joined, holder)
		}
	}
}

func (ic *invariantChecker) isLost(m view.ReplicaID) bool { return ic.lost[m.Store] }
