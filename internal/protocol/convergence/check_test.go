package convergence

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const copies = 3

// newConvergedReports returns the reports of a converged ring of evenly spaced peers. Arc view i ends at peer i.
func newConvergedReports(size int) (reports []*Report) {
	position := func(i int) keyspace.Position {
		i = (i + size) % size
		return keyspace.Position{Point: keyspace.Point{byte(256 / size * i)}, Peer: keyspace.PeerID(rune('a' + i))}
	}
	from := func(i, count int) (replicas []view.ReplicaID) {
		for n := range min(count, size) {
			replicas = append(replicas, view.ReplicaID{Peer: position(i + n).Peer, Store: 1})
		}
		return replicas
	}
	voterCount := 2*copies - 1
	if size < voterCount {
		voterCount = copies
	}
	for i := range size {
		pointers := chord.Pointers{Point: position(i).Point, Predecessor: position(i - 1)}
		r := &Report{Replica: from(i, 1)[0], State: health.StateUp, Serving: true, NoOrphanedData: true}
		for n := range size {
			pointers.Successors = append(pointers.Successors, position(i+1+n))
			r.ArcViews = append(r.ArcViews, view.ArcView{
				Arc:  keyspace.Arc{From: position(n - 1).Point, To: position(n).Point},
				View: &view.View{Epoch: 5, Holders: from(n, copies), Voters: from(n, voterCount)},
			})
		}
		r.Pointers = []chord.Pointers{pointers}
		reports = append(reports, r)
	}
	return reports
}

func TestConvergedRingsPass(t *testing.T) {
	for size := 1; size <= 8; size++ {
		if result := Check(newConvergedReports(size), copies); result.Waiting != "" || math.Abs(result.Done-1) > 1e-9 {
			t.Errorf("%d peers: %+v", size, result)
		}
	}
}

func TestNoReportsIsNotConverged(t *testing.T) {
	if result := Check(nil, copies); result.Waiting == "" || result.Done != 0 {
		t.Errorf("got %+v", result)
	}
}

func TestEachUnmetConditionIsReported(t *testing.T) {
	type ring = []*Report
	unknownPeer := keyspace.PeerID("z")
	// mutateAll changes the first view in every report.
	mutateAll := func(change func(*view.View)) func(ring) {
		return func(reports ring) {
			for _, r := range reports {
				change(r.ArcViews[0].View)
			}
		}
	}
	copying := mutateAll(func(v *view.View) { v.Holders, v.Learners = v.Holders[:2], v.Holders[2:] })
	for _, c := range []struct {
		name    string
		mutate  func(ring)
		waiting string
		eighths float64 // of the ring that is done
	}{
		{"a wrong predecessor", func(r ring) { r[1].Pointers[0].Predecessor = r[0].Pointers[0].Predecessor }, "updating its ring pointers", 8},
		{"a dropped position", func(r ring) { r[1].Pointers[0].Successors[0].Point[1]++ }, "updating its ring pointers", 8},
		{"a short list", func(r ring) { r[1].Pointers[0].Successors = r[1].Pointers[0].Successors[:5] }, "updating its ring pointers", 8},
		{"a gap in a list", func(r ring) { r[1].Pointers[0].Successors = slices.Delete(r[1].Pointers[0].Successors, 3, 4) }, "updating its ring pointers", 8},
		{"a dead peer late in a list", func(r ring) { r[1].Pointers[0].Successors[7].Peer = unknownPeer }, "updating its ring pointers", 8},

		{"an arc without a view", func(reports ring) {
			for _, r := range reports {
				r.ArcViews = r.ArcViews[1:]
			}
		}, "no running peer has their view", 7},
		{"holders that are gone", mutateAll(func(v *view.View) { v.Holders = []view.ReplicaID{{Peer: unknownPeer}} }), "wait for [" + unknownPeer.String() + "]", 7},
		{"a learner", copying, "being copied", 7},
		{"half a copy", func(r ring) { copying(r); r[0].Copied = 1.0 / 16 }, "being copied", 7.5},
		{"a missing copy", mutateAll(func(v *view.View) { v.Holders = v.Holders[:2] }), "being reconciled", 7},
		{"the wrong owner", mutateAll(func(v *view.View) { slices.Reverse(v.Holders) }), "being reconciled", 7},
		{"too few voters", mutateAll(func(v *view.View) { v.Voters = v.Holders }), "being reconciled", 7},
		{"a holder's former store", mutateAll(func(v *view.View) { v.Holders[2].Store++ }), "being reconciled", 7},
		{"a full peer with copies", func(r ring) { r[1].State = health.StateFull }, "being reconciled", 3},

		{"a voter that is behind", func(r ring) { r[4].ArcViews[0].View.Epoch-- }, "learning its views", 8},
		{"a holder without its view", func(r ring) { r[2].ArcViews = r[2].ArcViews[1:] }, "learning its views", 8},
		{"a peer that has not heard that it is out", func(r ring) { r[6].ArcViews[0].View = &view.View{Epoch: 1, Holders: []view.ReplicaID{r[6].Replica}} }, "learning its views", 8},
		{"an owner that does not serve", func(r ring) { r[1].Serving = false }, "repairing", 8},
		{"orphaned data", func(r ring) { r[1].NoOrphanedData = false }, "deleting orphaned copies", 8},
		{"a balancer at work", func(r ring) { r[1].Balancing = true }, "balancing the load", 8},
	} {
		reports := newConvergedReports(8)
		c.mutate(reports)
		if result := Check(reports, copies); !strings.Contains(result.Waiting, c.waiting) || result.Done != c.eighths/8 {
			t.Errorf("%s: got %+v, expected %q and %v", c.name, result, c.waiting, c.eighths/8)
		}
	}
}

func TestMergeableViewsAreNotConverged(t *testing.T) {
	reports := newConvergedReports(1)
	whole, half := reports[0].ArcViews[0].View, keyspace.Point{0x80}
	later := &view.View{Epoch: whole.Epoch + 1, Holders: whole.Holders, Voters: whole.Voters}
	reports[0].ArcViews = []view.ArcView{{Arc: keyspace.Arc{To: half}, View: whole}, {Arc: keyspace.Arc{From: half}, View: later}}
	if result := Check(reports, copies); !strings.Contains(result.Waiting, "being reconciled") {
		t.Errorf("got %+v", result)
	}
}

func TestDepartingPeerIsWaitedFor(t *testing.T) {
	reports := newConvergedReports(1)
	reports[0].State = health.StateLeaving
	if result := Check(reports, copies); !strings.Contains(result.Waiting, "is leaving") {
		t.Errorf("got %+v", result)
	}
}

func TestStaleViewsOfNonParticipantsAreIgnored(t *testing.T) {
	reports := newConvergedReports(8)
	reports[6].ArcViews[0].View.Epoch--
	if result := Check(reports, copies); result.Waiting != "" {
		t.Errorf("got %+v", result)
	}
}
