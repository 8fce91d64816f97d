package convergence

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// A Result says how far a ring is from convergence.
type Result struct {
	// Waiting describes the first unmet condition, and is empty in a converged ring.
	Waiting string
	// Done is the fraction of the ring whose views have converged. Transfers in progress count in part.
	Done float64
}

type checker struct {
	reports   []*Report
	byPeer    map[keyspace.PeerID]*Report
	positions []keyspace.Position // of all, sorted
	latest    *view.Map
	copies    int
	state     func(view.ReplicaID) health.State
}

// Check tests whether the peers that sent reports form a converged ring: correct pointers, views that
// match them, all copies complete, and no orphaned data.
func Check(reports []*Report, copies int) Result {
	c := &checker{reports: reports, byPeer: map[keyspace.PeerID]*Report{}, latest: LatestViews(reports), copies: copies, state: States(reports)}
	var copied float64
	for _, r := range reports {
		c.byPeer[r.Replica.Peer] = r
		copied += r.Copied
		for _, p := range r.Pointers {
			c.positions = append(c.positions, keyspace.Position{Point: p.Point, Peer: r.Replica.Peer})
		}
	}
	if len(c.positions) == 0 {
		return Result{Waiting: "no peer has responded"}
	}
	slices.SortFunc(c.positions, func(a, b keyspace.Position) int { return a.Point.Compare(b.Point) })
	views := c.checkViews()
	return Result{cmp.Or(c.checkPointers(), views.Waiting, c.checkPeers()), min(1, views.Done+copied)}
}

func (c *checker) positionAt(i int) keyspace.Position {
	return c.positions[(i+len(c.positions))%len(c.positions)]
}

// selectSuccessors returns up to count distinct peers that match, clockwise from position i.
func (c *checker) selectSuccessors(i, count int, match func(*Report) bool) (replicas []view.ReplicaID) {
	isEligible := func(peer keyspace.PeerID) bool { return match(c.byPeer[peer]) }
	for _, position := range placement.Select(placement.Iterate(c.positions, i, placement.Clockwise), count, isEligible) {
		replicas = append(replicas, c.byPeer[position.Peer].Replica)
	}
	return replicas
}

func (c *checker) checkPointers() string {
	for _, r := range c.reports {
		for _, p := range r.Pointers {
			i := keyspace.Search(c.positions, p.Point)
			expected := view.PeerIDs(c.selectSuccessors(i+1, 2*c.copies, func(*Report) bool { return true }))
			actual := keyspace.DistinctPeers(p.Successors)
			if p.Predecessor != c.positionAt(i-1) || p.Successors[0] != c.positionAt(i+1) ||
				len(actual) < len(expected) || !slices.Equal(actual[:len(expected)], expected) ||
				slices.ContainsFunc(actual, func(peer keyspace.PeerID) bool { return c.byPeer[peer] == nil }) {
				return fmt.Sprintf("%v is updating its ring pointers", r.Replica.Peer)
			}
		}
	}
	return ""
}

func (c *checker) checkViews() (result Result) {
	for i, position := range c.positions {
		ring := c.selectSuccessors(i, placement.VoterCount(c.copies), func(r *Report) bool { return r.State == health.StateUp })
		full := c.selectSuccessors(i, c.copies, func(r *Report) bool { return r.State == health.StateFull })
		for arc, v := range c.latest.In(keyspace.Arc{From: c.positionAt(i - 1).Point, To: position.Point}) {
			if problem := c.checkView(arc, v, ring, full); problem == "" {
				result.Done += arc.Share()
			} else {
				result.Waiting = cmp.Or(result.Waiting, problem)
			}
		}
	}
	return result
}

func (c *checker) checkView(arc keyspace.Arc, v *view.View, ring, full []view.ReplicaID) string {
	if v == nil {
		return "some keys are unavailable, as no running peer has their view"
	}
	input := view.PlanInput{View: v, Copies: c.copies, Ring: ring, Ineligible: full, State: c.state}
	if leader, ok := input.Leader(); ok {
		input.MinCopies = c.byPeer[leader.Peer].MinCopies
	}
	plan := input.Plan()
	switch after := c.latest.At(arc.To.Next()); {
	case plan == nil:
		failed := slices.DeleteFunc(v.Participants(), input.IsAlive)
		return fmt.Sprintf("some keys are unavailable, and wait for %v", view.PeerIDs(failed))
	case slices.ContainsFunc(v.Learners, func(m view.ReplicaID) bool { return c.state(m) == health.StateFull }):
		return "a full peer cannot store its copies"
	case len(v.Learners) > 0:
		return "keys are being copied"
	case !plan.SameRoles(v), after != nil && after.Epoch != v.Epoch && after.SameRoles(v):
		return "views are being reconciled with the ring"
	default:
		return ""
	}
}

func (c *checker) checkPeers() string {
	// The grace period of a peer that is still down is too long to wait for.
	graceEnding := slices.ContainsFunc(c.reports, func(r *Report) bool { return r.GraceEnding })
	for _, r := range c.reports {
		switch peer := r.Replica.Peer; {
		case r.State.IsDeparting():
			return fmt.Sprintf("%v is %v", peer, r.State)
		case !c.hasLatestViews(r):
			return fmt.Sprintf("%v is learning its views", peer)
		case !r.Serving:
			return fmt.Sprintf("%v is repairing", peer)
		case !r.NoOrphanedData && r.State == health.StateUp:
			return fmt.Sprintf("%v is deleting orphaned copies", peer)
		case r.Balancing, r.BalancingDeferred && graceEnding:
			return fmt.Sprintf("%v is balancing the load", peer)
		}
	}
	return ""
}

// hasLatestViews reports whether r has the latest view of every arc that includes or included its peer.
func (c *checker) hasLatestViews(r *Report) bool {
	var local view.Map
	for _, arcView := range r.ArcViews {
		local.Set(arcView.Arc, arcView.View)
	}
	for arc, latest := range c.latest.All() {
		for _, v := range local.In(arc) {
			if (latest.Includes(r.Replica) || v.Includes(r.Replica)) && !v.Equal(latest) {
				return false
			}
		}
	}
	return true
}
