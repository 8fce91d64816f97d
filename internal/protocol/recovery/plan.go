package recovery

import (
	"cmp"
	"slices"

	"github.com/rondo/rondo/internal/collections"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// epochGap puts a forced view above the epochs that the forgotten peers may have decided
// among themselves, also if the coordinator's clock is behind.
const epochGap = 1 << 10

// Input is all that a Plan depends on.
type Input struct {
	Survivors []*State // sorted by peer ID; there is at least one
	Forgotten []keyspace.PeerID
	// ClockEpoch is the lowest epoch for a forced view.
	ClockEpoch uint64
}

// A Removal drops forgotten peers from a view that has a quorum.
type Removal struct {
	Base view.ArcView
	Next *view.View
}

// A Plan is what forget must do.
type Plan struct {
	Forced   []ForcedView
	Removals []Removal
	// Unlearned lists views whose only voter does not know them. It has crashed before a forced view reached its disk.
	Unlearned []view.ArcView
	// Unreachable lists peers that were not forgotten, did not answer, and may have a newer copy.
	// If there are any, the plan must not run.
	Unreachable []keyspace.PeerID
	// Ambiguous lists arcs whose best copy their ranks do not show. The plan needs their summaries.
	Ambiguous []keyspace.Arc
}

type planner struct {
	Input
	plan   Plan
	byPeer map[keyspace.PeerID]int // the index of each survivor
	ranks  []Ranks                 // of each survivor
	epoch  uint64
}

// NewPlan decides the next view of every arc that has no quorum or lists a forgotten peer.
func NewPlan(input Input) Plan {
	p := &planner{Input: input, epoch: input.ClockEpoch, byPeer: map[keyspace.PeerID]int{}}
	for i, s := range input.Survivors {
		p.byPeer[s.Replica.Peer] = i
		p.ranks = append(p.ranks, Ranks{s.Ranks.Clone()})
	}
	var latest view.Map
	for _, s := range input.Survivors {
		for _, arcView := range s.ArcViews {
			p.creditPromotions(arcView)
			latest.Merge(arcView, nil)
			p.epoch = max(p.epoch, arcView.View.Epoch+epochGap)
		}
		p.epoch = max(p.epoch, s.MaxCachedEpoch+epochGap)
		for _, rank := range s.Ranks.All() {
			p.epoch = max(p.epoch, rank.DataReplicaEpoch+epochGap)
		}
	}
	for arc, v := range latest.All() {
		switch {
		case v == nil:
			p.force(arc, new(view.View))
		case !slices.ContainsFunc(v.Holders, p.survives) || !view.Majority(v.Voters, p.survives):
			p.force(arc, v)
		case len(v.Voters) == 1 && !p.ownerKnows(arc, v):
			p.plan.Unlearned = append(p.plan.Unlearned, view.ArcView{Arc: arc, View: v})
		case slices.ContainsFunc(v.Roster(), p.isForgotten):
			p.remove(arc, v)
		}
	}
	slices.Sort(p.plan.Unreachable)
	p.plan.Unreachable = slices.Compact(p.plan.Unreachable)
	return p.plan
}

func (p *planner) survives(m view.ReplicaID) bool {
	i, answered := p.byPeer[m.Peer]
	return answered && p.Survivors[i].Replica == m
}

// ownerKnows reports whether the owner of v, which must be a survivor, has v or a later view for all of arc.
func (p *planner) ownerKnows(arc keyspace.Arc, v *view.View) bool {
	for _, rank := range p.Survivors[p.byPeer[v.Owner().Peer]].Ranks.In(arc) {
		if rank.HolderEpoch < v.Epoch {
			return false
		}
	}
	return true
}

func (p *planner) isLost(m view.ReplicaID) bool { return !p.survives(m) }

// isForgotten reports whether m.Peer is in p.Forgotten and m is not a survivor. A running peer may be listed to
// remove its previous store ID.
func (p *planner) isForgotten(m view.ReplicaID) bool {
	return slices.Contains(p.Forgotten, m.Peer) && !p.survives(m)
}

func (p *planner) withoutForgotten(replicas []view.ReplicaID) []view.ReplicaID {
	return slices.DeleteFunc(slices.Clone(replicas), p.isForgotten)
}

// creditPromotions raises the ranks of the arc view's holders that have not learned of their promotion.
// History.MarkComplete covers that too, but only for transfers with feature.SnapshotEnd.
func (p *planner) creditPromotions(arcView view.ArcView) {
	for _, holder := range arcView.View.Holders {
		if !p.survives(holder) {
			continue
		}
		ranks := &p.ranks[p.byPeer[holder.Peer]]
		for arc, rank := range ranks.In(arcView.Arc) {
			// A zero rank means that the peer has deleted the copy since.
			if rank.DataReplicaEpoch != 0 && rank.DataReplicaEpoch < arcView.View.Epoch {
				ranks.Set(arc, rank.withView(arcView.View, holder))
			}
		}
	}
}

func (p *planner) remove(arc keyspace.Arc, v *view.View) {
	p.plan.Removals = append(p.plan.Removals, Removal{view.ArcView{Arc: arc, View: v}, &view.View{
		Epoch:   v.Epoch + 1,
		Holders: p.withoutForgotten(v.Holders), Learners: p.withoutForgotten(v.Learners),
		Voters: p.withoutForgotten(v.Voters), Inactive: p.withoutForgotten(v.Inactive),
	}})
}

// force plans a view for each part of arc in which all survivors' ranks are constant.
func (p *planner) force(arc keyspace.Arc, base *view.View) {
	mayLoseWrites := p.mayLoseWrites(arc, base)
	p.checkReachable(base)
	for remaining := arc; ; {
		part := remaining
		for i, s := range p.Survivors {
			part = firstRun(&p.ranks[i], firstRun(&s.Ranks, part))
		}
		source := p.chooseSource(part, base)
		rank := source.Ranks.At(part.To)
		p.addForced(ForcedView{
			Arc: part, View: p.newForcedView(source.Replica, base), BaseEpoch: base.Epoch, Rank: rank,
			MayLoseWrites: mayLoseWrites || p.hasForkedCopy(part, base),
		})
		if part.To == arc.To {
			return
		}
		remaining.From = part.To
	}
}

// firstRun returns the longest prefix of arc in which ranks is constant.
func firstRun(ranks *Ranks, arc keyspace.Arc) keyspace.Arc {
	for part := range ranks.In(arc) {
		return part
	}
	return arc
}

// mayLoseWrites reports whether the lost peers may have acknowledged writes that no surviving holder has.
func (p *planner) mayLoseWrites(arc keyspace.Arc, base *view.View) bool {
	if !slices.ContainsFunc(base.Holders, p.survives) {
		return true
	}
	// The lost peers can have decided a later view with a data replica and a majority, which may include a
	// survivor's undecided vote.
	undecided := slices.ContainsFunc(p.Survivors, func(s *State) bool { return slices.ContainsFunc(s.Undecided, arc.Overlaps) })
	return slices.ContainsFunc(base.DataReplicas(), p.isLost) && (undecided || view.Majority(base.Voters, p.isLost))
}

// hasForkedCopy reports whether a restored store took part in later views than base before it was detected.
func (p *planner) hasForkedCopy(arc keyspace.Arc, base *view.View) bool {
	return slices.ContainsFunc(p.Survivors, func(s *State) bool { return s.Ranks.At(arc.To).DataReplicaEpoch > base.Epoch })
}

// checkReachable records the peers that must answer or be forgotten before base is replaced.
func (p *planner) checkReachable(base *view.View) {
	required := view.PeerIDs(slices.DeleteFunc(base.Participants(), p.survives))
	if !slices.ContainsFunc(base.Holders, p.survives) {
		// Any peer that is down may have a newer copy than the survivors.
		suspects := view.PeerIDs(base.Inactive)
		for _, s := range p.Survivors {
			suspects = append(suspects, s.Recent...)
		}
		required = append(required, slices.DeleteFunc(suspects, p.hasAnswered)...)
	}
	for _, peer := range required {
		if !slices.Contains(p.Forgotten, peer) {
			p.plan.Unreachable = append(p.plan.Unreachable, peer)
		}
	}
}

func (p *planner) hasAnswered(peer keyspace.PeerID) bool {
	_, answered := p.byPeer[peer]
	return answered
}

// chooseSource returns the survivor with the newest complete copy of arc.
func (p *planner) chooseSource(arc keyspace.Arc, base *view.View) *State {
	if i := slices.IndexFunc(base.Holders, p.survives); i >= 0 {
		return p.Survivors[p.byPeer[base.Holders[i].Peer]]
	}
	rankOf := func(s *State) Rank { return p.ranks[p.byPeer[s.Replica.Peer]].At(arc.To) }
	best, bestRank := selectBest(p.Survivors, rankOf)
	hasLaterLearner := slices.ContainsFunc(p.Survivors, func(s *State) bool {
		return rankOf(s) != bestRank && rankOf(s).DataReplicaEpoch > bestRank.HolderEpoch
	})
	if !hasLaterLearner && (len(best) == 1 || bestRank.HolderEpoch != 0 && !bestRank.Restored) {
		return best[0]
	}
	p.plan.Ambiguous = append(p.plan.Ambiguous, arc)

	// A peer that held the arc before it had keys has a complete but empty copy. Prefer any copy with later keys.
	isEmpty := func(s *State) bool { return s.summaryOf(arc).KeyCount == 0 }
	later := slices.DeleteFunc(slices.Clone(p.Survivors), func(s *State) bool { return s.summaryOf(arc).Newest.Epoch <= bestRank.HolderEpoch })
	if len(later) > 0 && isEmpty(best[0]) {
		best, _ = selectBest(later, rankOf)
	}
	return slices.MaxFunc(best, func(a, b *State) int { return a.summaryOf(arc).compare(b.summaryOf(arc)) })
}

// selectBest returns the candidates that have the highest rank.
func selectBest(candidates []*State, rankOf func(*State) Rank) (best []*State, bestRank Rank) {
	for _, s := range candidates {
		switch rank := rankOf(s); {
		case rank.compare(bestRank) > 0:
			best, bestRank = []*State{s}, rank
		case rank == bestRank:
			best = append(best, s)
		}
	}
	return best, bestRank
}

func (m *State) summaryOf(arc keyspace.Arc) Summary {
	if i := slices.IndexFunc(m.Summaries, func(s Summary) bool { return s.Arc == arc }); i >= 0 {
		return m.Summaries[i]
	}
	return Summary{}
}

// newForcedView lists the other survivors as inactive, so that writes wait for a second data replica.
func (p *planner) newForcedView(source view.ReplicaID, base *view.View) *view.View {
	v := &view.View{Epoch: p.epoch, Holders: []view.ReplicaID{source}, Voters: []view.ReplicaID{source}}
	var others []view.ReplicaID
	for _, s := range p.Survivors {
		others = append(others, s.Replica)
	}
	// Those in base come first, as they have a view to replace.
	slices.SortStableFunc(others, func(a, b view.ReplicaID) int { return collections.CompareBools(base.Includes(b), base.Includes(a)) })
	v.Inactive = view.MergeInactive(v, append(others, p.withoutForgotten(base.Inactive)...))
	return v
}

// addForced joins forced to the previous view if they differ only in their arcs.
func (p *planner) addForced(forced ForcedView) {
	if n := len(p.plan.Forced); n > 0 {
		last := &p.plan.Forced[n-1]
		if last.Arc.To == forced.Arc.From && last.View.Equal(forced.View) && last.BaseEpoch == forced.BaseEpoch &&
			cmp.Or(last.Rank.compare(forced.Rank), collections.CompareBools(last.MayLoseWrites, forced.MayLoseWrites)) == 0 {
			last.Arc.To = forced.Arc.To
			return
		}
	}
	p.plan.Forced = append(p.plan.Forced, forced)
}
