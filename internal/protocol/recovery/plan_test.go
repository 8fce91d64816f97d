package recovery

import (
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

var (
	wholeRing  keyspace.Arc
	firstHalf  = keyspace.Arc{To: keyspace.Point{0x80}}
	secondHalf = keyspace.Arc{From: firstHalf.To}
)

// parseReplicas reads a letter for each peer.
func parseReplicas(letters string) (replicas []view.ReplicaID) {
	for _, letter := range letters {
		replicas = append(replicas, view.ReplicaID{Peer: keyspace.PeerID(letter), Store: 1})
	}
	return replicas
}

// parseView reads "holders/learners/voters/inactive".
func parseView(epoch uint64, roles string) *view.View {
	parts := strings.Split(roles, "/")
	return &view.View{Epoch: epoch, Holders: parseReplicas(parts[0]), Learners: parseReplicas(parts[1]), Voters: parseReplicas(parts[2]), Inactive: parseReplicas(parts[3])}
}

// newState returns a survivor that knows v, and whose copy had rank before v.
func newState(peer string, v *view.View, rank Rank) *State {
	s := &State{Replica: parseReplicas(peer)[0], ArcViews: []view.ArcView{{View: v}}}
	s.Ranks.Set(wholeRing, rank.withView(v, s.Replica))
	return s
}

func newHolderRank(epoch uint64) Rank { return Rank{HolderEpoch: epoch, DataReplicaEpoch: epoch} }

func planForget(forgotten string, survivors ...*State) Plan {
	return NewPlan(Input{Survivors: survivors, Forgotten: view.PeerIDs(parseReplicas(forgotten))})
}

func listSources(plan Plan) (sources string) {
	for _, forced := range plan.Forced {
		sources += string(forced.View.Owner().Peer)
	}
	return sources
}

func TestSourceIsTheNewestCompleteCopy(t *testing.T) {
	lost := parseView(20, "z//z/")
	for name, test := range map[string]struct {
		a, b     Rank
		expected string
	}{
		"later holder":                     {newHolderRank(5), newHolderRank(9), "b"},
		"complete before partial":          {Rank{DataReplicaEpoch: 19}, newHolderRank(2), "b"},
		"partial before none":              {Rank{}, Rank{DataReplicaEpoch: 3}, "b"},
		"equal holders, one learner since": {newHolderRank(5), Rank{HolderEpoch: 5, DataReplicaEpoch: 8}, "b"},
		"intact before restored":           {Rank{HolderEpoch: 5, DataReplicaEpoch: 7, Restored: true}, newHolderRank(5), "b"},
		"restored, but of a later view":    {newHolderRank(5), Rank{HolderEpoch: 6, DataReplicaEpoch: 6, Restored: true}, "b"},
	} {
		plan := planForget("z", newState("a", lost, test.a), newState("b", lost, test.b))
		if listSources(plan) != test.expected || !plan.Forced[0].MayLoseWrites {
			t.Errorf("%s: %+v", name, plan)
		}
	}
}

func TestEachSubArcHasItsOwnSource(t *testing.T) {
	lost := parseView(20, "z//z/")
	a, b := newState("a", lost, newHolderRank(5)), newState("b", lost, Rank{})
	b.Ranks.Set(secondHalf, newHolderRank(9))
	plan := planForget("z", a, b)
	if listSources(plan) != "ab" || plan.Forced[0].Arc != firstHalf || plan.Forced[1].Arc != secondHalf {
		t.Errorf("unexpected Plan.Forced: %+v", plan.Forced)
	}
}

func TestRankIncludesPromotionUnknownToPromotedPeer(t *testing.T) {
	learner := newState("b", parseView(7, "z/b/z/"), Rank{})
	survivors := []*State{newState("a", parseView(8, "zb//zb/"), newHolderRank(3)), learner, newState("c", parseView(9, "z//z/"), Rank{})}
	if plan := planForget("z", survivors...); listSources(plan) != "b" {
		t.Errorf("unexpected Plan.Forced: %+v", plan.Forced)
	}
	learner.Ranks.Set(wholeRing, Rank{})
	if plan := planForget("z", survivors...); listSources(plan) != "a" {
		t.Errorf("after the copy was deleted: %+v", plan.Forced)
	}
}

func TestSummariesOrderCopiesWithoutRanks(t *testing.T) {
	lost := parseView(20, "z//z/")
	a, b := newState("a", lost, Rank{}), newState("b", lost, Rank{})
	if plan := planForget("z", a, b); len(plan.Ambiguous) != 1 {
		t.Fatalf("Ambiguous = %v", plan.Ambiguous)
	}
	a.Summaries = []Summary{{Newest: store.Version{Epoch: 4, Counter: 1}, KeyCount: 6}}
	b.Summaries = []Summary{{Newest: store.Version{Epoch: 4, Counter: 1}, KeyCount: 10}}
	if plan := planForget("z", a, b); listSources(plan) != "b" {
		t.Errorf("unexpected Plan.Forced: %+v", plan.Forced)
	}
}

func TestEmptyCompleteCopyYieldsOnlyToLaterKeys(t *testing.T) {
	lost := parseView(20, "z//z/")
	for newestEpoch, expected := range map[uint64]string{9: "b", 2: "a"} {
		a, b := newState("a", lost, newHolderRank(2)), newState("b", lost, Rank{DataReplicaEpoch: 19})
		b.Summaries = []Summary{{Newest: store.Version{Epoch: newestEpoch}, KeyCount: 90}}
		if plan := planForget("z", a, b); listSources(plan) != expected || len(plan.Ambiguous) != 1 {
			t.Errorf("keys of epoch %d: %+v", newestEpoch, plan)
		}
	}
}

func TestMayLoseWritesOnlyIfLostPeersCouldCommit(t *testing.T) {
	for _, test := range []struct {
		roles               string
		undecided, expected bool
	}{
		{"az//az/", false, false},
		{"az//az/", true, true},
		{"ayz//ayz/", false, true},
		{"a//ayz/", false, false},
	} {
		a := newState("a", parseView(5, test.roles), Rank{})
		if test.undecided {
			a.Undecided = []keyspace.Arc{firstHalf}
		}
		plan := planForget("yz", a)
		if listSources(plan) != "a" || plan.Forced[0].MayLoseWrites != test.expected || plan.Forced[0].View.Epoch < 5+epochGap {
			t.Errorf("%+v: %+v", test, plan.Forced)
		}
	}
}

func TestViewWithAQuorumIsNotForced(t *testing.T) {
	v := parseView(5, "ab//abz/xy")
	plan := planForget("yz", newState("a", v, Rank{}), newState("b", v, Rank{}))
	if len(plan.Forced) > 0 || len(plan.Removals) != 1 || !plan.Removals[0].Next.Equal(parseView(6, "ab//ab/x")) {
		t.Errorf("unexpected plan: %+v", plan)
	}
}

func TestUnreachableListsPeersWithPossiblyNewerCopies(t *testing.T) {
	a := newState("a", parseView(5, "z/y/z/x"), Rank{})
	a.Recent = []keyspace.PeerID{"w"}
	if plan := planForget("z", a); !slices.Equal(plan.Unreachable, []keyspace.PeerID{"w", "x", "y"}) {
		t.Errorf("Unreachable = %q", plan.Unreachable)
	}
}

func TestWipedHolderIsNotASource(t *testing.T) {
	v := parseView(5, "ab//ab/")
	wiped := &State{Replica: view.ReplicaID{Peer: "a", Store: 2}}
	if plan := planForget("a", wiped, newState("b", v, Rank{})); listSources(plan) != "b" || plan.Forced[0].View.Inactive[0] != wiped.Replica {
		t.Errorf("unexpected Plan.Forced: %+v", plan.Forced)
	}
}

func TestRanksRoundTrip(t *testing.T) {
	var ranks, decoded Ranks
	expected := Rank{HolderEpoch: 3, DataReplicaEpoch: 4, Restored: true}
	ranks.Set(secondHalf, expected)
	err := codec.Decode(codec.Append(nil, &ranks), &decoded)
	if arc, rank := decoded.Run(secondHalf.To); err != nil || arc != secondHalf || rank != expected || decoded.Len() != 2 {
		t.Errorf("decoded %v at %v, %v", rank, arc, err)
	}
}
