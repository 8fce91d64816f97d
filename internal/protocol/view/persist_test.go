package view

import (
	"reflect"
	"testing"

	"github.com/rondo/rondo/keyspace"
)

// Views and votes change on overlapping arcs. Restarts occur both before and after deltas are
// compacted into a snapshot.
func TestRestartRestoresEveryViewAndVote(t *testing.T) {
	const parts = 16
	type state struct {
		view *View
		vote vote
	}
	point := func(i int) keyspace.Point { return keyspace.Point{byte(i * 256 / parts)} }
	snapshot := func(v *voter) (states [parts]state) {
		for i := range states {
			states[i] = state{v.local.At(point(i)), v.votes.At(point(i))}
		}
		return states
	}
	for seed := range uint64(10) {
		c := newCluster(t, seed, "abc//abc")
		a := c.voter("a")
		for round := range uint64(4 * maxDeltas) {
			a.skipsAgreementCheck = true
			for range 1 + c.random.IntN(2) {
				arc := keyspace.Arc{From: point(c.random.IntN(parts)), To: point(c.random.IntN(parts))}
				arcViews := a.local.Select(arc, Any)
				base, ballot := arcViews[c.random.IntN(len(arcViews))], Ballot{round + 1, 1}
				switch c.random.IntN(5) {
				case 0:
					a.Learn(ArcView{arc, parseView(round+2, "ba//abc")})
				case 1, 2:
					a.acceptor.HandlePrepare(newReplicaID('b'), &Prepare{Base: base, Ballot: ballot})
				default:
					next := ArcView{base.Arc, parseView(base.View.Epoch+1, "ca//abc")}
					a.acceptor.HandleAccept(newReplicaID('b'), &Accept{Base: base, Ballot: ballot, Next: []ArcView{next}})
				}
			}
			a.sync()

			restarted := c.newVoter("a")
			restarted.host.Store = a.host.Store
			restarted.restart()
			if got, expected := snapshot(restarted), snapshot(a); !reflect.DeepEqual(got, expected) {
				t.Fatalf("seed %d, after %d commits:\n got %v\nexpected %v", seed, round+1, got, expected)
			}
			if records := a.host.Records(RecordPrefix); len(records) > maxDeltas+1 {
				t.Fatalf("seed %d: %d records", seed, len(records))
			}
			if c.random.IntN(30) == 0 {
				a = restarted
			}
		}
	}
}
