package view

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/keyspace"
)

func newReplicaID(letter rune) ReplicaID { return ReplicaID{Peer: keyspace.PeerID(letter), Store: 1} }

func parseReplicas(letters string) (list []ReplicaID) {
	for _, letter := range letters {
		list = append(list, newReplicaID(letter))
	}
	return list
}

func formatReplicas(list []ReplicaID) (s string) {
	for _, m := range list {
		s += string(m.Peer)
	}
	return s
}

// parseView parses "holders/learners/voters" and an optional "/inactive", with a letter for each peer.
func parseView(epoch uint64, roles string) *View {
	parts := strings.Split(roles+"/", "/")
	return &View{epoch, parseReplicas(parts[0]), parseReplicas(parts[1]), parseReplicas(parts[2]), parseReplicas(parts[3])}
}

func formatRoles(v *View) string {
	if v == nil {
		return "no plan"
	}
	return strings.TrimSuffix(formatReplicas(v.Holders)+"/"+formatReplicas(v.Learners)+"/"+formatReplicas(v.Voters)+"/"+formatReplicas(v.Inactive), "/")
}

// A peerStates lists the peers in each state. All others are up.
type peerStates map[health.State]string

func (t peerStates) state(m ReplicaID) health.State {
	for state, peers := range t {
		if strings.Contains(peers, string(m.Peer)) {
			return state
		}
	}
	return health.StateUp
}

func TestPlan(t *testing.T) {
	const (
		dead, isStopping, leaving, full, slow = health.StateSuspected, health.StateStopping, health.StateLeaving, health.StateFull, health.StateSlow
		converged                             = "abc//abcde"
	)
	for _, c := range []struct {
		name   string
		from   string
		ring   string
		states peerStates
		// Each plan is decided and its learners finish copying. The last plan is a fixed point.
		plans []string
	}{
		{"converged", converged, "abcdef", nil, []string{converged}},
		{"a new owner joins", converged, "xabcd", nil, []string{"abc/x/abcde", "xab//xabcd"}},
		{"a new holder joins", converged, "abxcd", nil, []string{"abc/x/abcde", "abx//abxcd"}},
		{"a new voter joins", converged, "abcxd", nil, []string{"abc//abcxd"}},
		{"three join at once", converged, "xyzab", nil, []string{"abc/xyz/abcde", "xyz//xyzab"}},

		{"the owner crashes", converged, "bcdef", peerStates{dead: "a"}, []string{"bc/d/bcdef/a", "bcd//bcdef/a"}},
		{"a voter crashes", converged, "abcef", peerStates{dead: "d"}, []string{"abc//abcef/d"}},
		{"two holders crash", converged, "cdefg", peerStates{dead: "ab"}, []string{"c/de/cdefg/ab", "cde//cdefg/ab"}},
		{"two of five crash", converged, "cde", peerStates{dead: "ab"}, []string{"c/de/cde/ab", "cde//cde/ab"}},
		{"a learner crashes", "abc/x/abcde", "abcde", peerStates{dead: "x"}, []string{converged + "/x"}},
		{"all holders crash", "ab/c/abcde", "cde", peerStates{dead: "ab"}, []string{"no plan"}},
		{"most voters crash", converged, "abfgh", peerStates{dead: "cde"}, []string{"no plan"}},

		{"a stopping holder goes at once", converged, "bcdef", peerStates{isStopping: "a"}, []string{"bc/d/bcdef/a", "bcd//bcdef/a"}},
		{"two stop, and wait for a second copy", converged, "cdefg", peerStates{isStopping: "ab"}, []string{"cab/de/cabde", "cde//cdefg/ab"}},
		{"a leaving holder waits for all copies", converged, "bcdef", peerStates{leaving: "a"}, []string{"bca/d/bcade", "bcd//bcdef"}},
		{"all stop together", "abc//abc", "", peerStates{isStopping: "abc"}, []string{"abc//abc"}},

		{"a full holder is replaced", converged, "acdef", peerStates{full: "b"}, []string{"ac/d/acdef/b", "acd//acdef/b"}},
		{"all are full", "abc//abc", "", peerStates{full: "abc"}, []string{"abc//abc"}},
		{"all are full and one crashes", "abc//abc", "", peerStates{full: "ab", dead: "c"}, []string{"ab//abc"}},
		{"a slow owner is replaced", converged, "bcdef", peerStates{slow: "a"}, []string{"bc/d/bcdef/a", "bcd//bcdef/a"}},
		{"a slow holder stays as the second copy", "ab//ab", "b", peerStates{slow: "a"}, []string{"ba//ba"}},

		{"one peer", "a//a", "a", nil, []string{"a//a"}},
		{"one becomes two", "a//a", "ab", nil, []string{"a/b/a", "ab//ab"}},
		{"two become three", "ab//ab", "abc", nil, []string{"ab/c/abc", "abc//abc"}},
		{"four have three voters", "abc//abc", "abcd", nil, []string{"abc//abc"}},
		{"five have five", "abc//abc", "abcde", nil, []string{converged}},
		{"one of two crashes", "ab//ab", "a", peerStates{dead: "b"}, []string{"no plan"}},
		{"one of two stops", "ab//ab", "a", peerStates{isStopping: "b"}, []string{"a//a/b"}},
		{"one of three crashes, and stays a voter", "abc//abc", "ab", peerStates{dead: "c"}, []string{"ab//abc"}},
		{"one of three stops, and stays a voter", "abc//abc", "ab", peerStates{isStopping: "c"}, []string{"ab//abc"}},
		{"a stopping peer keeps its vote before one that never answered", "abc//abc/x", "ab", peerStates{isStopping: "c", health.StateUnknown: "x"}, []string{"ab//abc/x"}},
		{"the second of three stops", "ab//abc", "a", peerStates{isStopping: "b", dead: "c"}, []string{"a//a/bc"}},
		{"one of those returns, and the other votes again", "a//a/bc", "ab", peerStates{dead: "c"}, []string{"a/b/a/c", "ab//abc"}},
		{"one of three leaves", "abc//abc", "ab", peerStates{leaving: "c"}, []string{"ab//ab"}},
		{"one of two leaves", "ab//ab", "a", peerStates{leaving: "b"}, []string{"a//a"}},
		{"a leaving holder keeps the second copy while a ring member is down", "ab//abc", "a", peerStates{leaving: "b", dead: "c"}, []string{"ab//abc"}},
		{"a returned peer that is not needed is no longer inactive", converged + "/x", "abcdex", nil, []string{converged}},
		{"a full peer returns as the second member", "a//a/b", "a", peerStates{full: "b"}, []string{"a/b/a", "ab//ab"}},
	} {
		s := PlanInput{View: parseView(1, c.from), Copies: 3, Ring: parseReplicas(c.ring), State: c.states.state}
		for i, expected := range append(c.plans, c.plans[len(c.plans)-1]) {
			next := s.Plan()
			if formatRoles(next) != expected {
				t.Errorf("%s: plan %d is %s, expected %s", c.name, i+1, formatRoles(next), expected)
				break
			}
			if next != nil {
				s.View, s.Copied = next, true
			}
		}
	}
}

// A plan satisfies the safety invariants for any ring and any peer states.
func TestEveryPlanIsSafe(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		s := PlanInput{View: parseView(1, "a//a"), Copies: 1 + random.IntN(4)}
		all := parseReplicas("abcdefgh")[:1+random.IntN(8)]
		for range 20 {
			states := peerStates{}
			for _, m := range all {
				if random.IntN(4) == 0 {
					states[health.State(random.UintN(uint(health.StateSuspected)+1))] += string(m.Peer)
				}
			}
			random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			s.Ring, s.State, s.Copied = all[:random.IntN(len(all)+1)], states.state, random.IntN(2) == 0
			if next := s.Plan(); next != nil {
				if violation := findViolation(s, next); violation != "" {
					t.Fatalf("%s: %s follows %s with %d copies, ring %s and %v", violation, formatRoles(next), formatRoles(s.View), s.Copies, formatReplicas(s.Ring), states)
				}
				s.View = next
			}
		}
	}
}

func findViolation(s PlanInput, next *View) string {
	incomplete := func(m ReplicaID) bool { return !s.View.IsHolder(m) && (!s.Copied || !s.View.IsDataReplica(m)) }
	isStaying := filter(s.View.Voters, func(m ReplicaID) bool { return !s.State(m).IsDeparting() })
	switch {
	case len(next.Holders) == 0 || slices.ContainsFunc(next.Holders, incomplete):
		return "holders have complete copies"
	case len(filter(next.Holders, next.isVoter)) < len(next.Holders):
		return "holders are voters"
	case len(union(next.DataReplicas())) < len(next.DataReplicas()) || len(union(next.Voters)) < len(next.Voters):
		return "no replica is listed twice"
	case !Majority(next.Voters, s.IsAlive):
		return "most voters are alive"
	case len(next.Voters) < min(3, 2*s.Copies-1, len(isStaying)) && !slices.ContainsFunc(s.View.Voters, s.isStopping):
		return "only stopping leaves fewer than three voters"
	case len(next.DataReplicas()) < min(2, s.Copies, len(isStaying)) && !slices.ContainsFunc(s.View.Voters, s.isStopping):
		return "only stopping leaves one copy"
	case len(next.Voters) < min(3, 2*s.Copies-1, count(s.View.Voters, s.isNotLeaving)) && s.keepsMajority():
		return "a stopping peer keeps its vote while the others have a majority"
	case len(next.Roster()) < min(s.Copies, count(s.View.Roster(), s.isNotLeaving)):
		return "only leaving lowers the number of members"
	default:
		return ""
	}
}

// keepsMajority reports whether the voters that stay include a holder, and are a majority of three.
func (s PlanInput) keepsMajority() bool {
	return count(s.View.Voters, s.isStaying) >= 2 && count(s.View.Holders, s.isStaying) > 0
}

func TestLeaderAndBlockers(t *testing.T) {
	for _, c := range []struct {
		states           peerStates
		leader, blockers string
	}{
		{nil, "a", ""},
		{peerStates{health.StateStopping: "a"}, "a", ""},
		{peerStates{health.StateSuspected: "a", health.StateSlow: "b"}, "c", ""},
		{peerStates{health.StateSlow: "abc"}, "a", ""},
		{peerStates{health.StateSuspected: "abc"}, "", "abc"},
		{peerStates{health.StateSuspected: "ade"}, "b", "ade"},
	} {
		s := PlanInput{View: parseView(1, "abc//abcde"), State: c.states.state}
		if leader, ok := s.Leader(); string(leader.Peer) != c.leader || ok != (c.leader != "") || formatReplicas(s.MissingForService()) != c.blockers {
			t.Errorf("with %v, %q leads and %q block", c.states, string(leader.Peer), formatReplicas(s.MissingForService()))
		}
	}
}
