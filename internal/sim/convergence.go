package sim

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// PendingReason returns the reason why the ring has not converged, or "" if it has.
func (w *World) PendingReason() string {
	for _, m := range w.Machines {
		if m.process != nil && m.process.ring != w.ring {
			return m.Name + " has not joined the ring"
		}
	}
	var reports []*convergence.Report
	for _, m := range w.Peers() {
		if m.process.paused {
			return m.Name + " is paused"
		}
		if m.Peer().Reconciler.IsDraining() {
			return m.Name + " is departing"
		}
		report := m.Peer().Report()
		if report.State == health.StateSlow && m.SyncTime == 0 {
			return m.Name + " still reports a slow disk"
		}
		reports = append(reports, report)
	}
	return w.withNames(convergence.Check(reports, w.Copies).Waiting)
}

// WaitForConvergence runs until the ring is settled, and fails if that takes longer than limit.
func (w *World) WaitForConvergence(limit time.Duration) error {
	w.waitForConvergenceUnless(limit, func() bool { return false })
	return w.failure
}

func (w *World) waitForConvergenceUnless(limit time.Duration, interrupted func() bool) {
	end := w.now + limit
	for pause := 20 * time.Millisecond; w.failure == nil; pause = min(pause*3/2, time.Second+time.Duration(len(w.Machines))*5*time.Millisecond) {
		w.Run(pause)
		if waiting := w.PendingReason(); waiting == "" || interrupted() {
			break
		} else if w.now > end {
			w.failf("the ring did not settle in %v: %s", limit, waiting)
		}
	}
}

// Successors returns the running peers that should hold a point, the owner first.
func (w *World) Successors(p keyspace.Point) []*Machine {
	nearest := map[*Machine]keyspace.Point{}
	peers := w.Peers()
	for _, m := range peers {
		following, _ := m.Peer().Ring.Local(p)
		nearest[m] = following[0].Point.Sub(p)
	}
	slices.SortFunc(peers, func(a, b *Machine) int { return nearest[a].Compare(nearest[b]) })
	return peers[:min(len(peers), w.Copies)]
}

// WaitUntilQuiet runs a settled ring without clients until CheckPlacement passes. A late duplicate of a read may
// still be under way, and votes whose release was lost must time out.
func (w *World) WaitUntilQuiet() error {
	for end := w.now + callTimeout; w.CheckPlacement() != nil && w.now < end && w.failure == nil; {
		w.Run(100 * time.Millisecond)
	}
	return cmp.Or(w.failure, w.CheckPlacement())
}

// CheckPlacement checks, in a quiet and settled ring, that every key is the same
// on its successors and is on no other peer, and that no request, intent, vote or reservation is left.
func (w *World) CheckPlacement() error {
	for _, m := range w.Peers() {
		entries, _, _ := m.store.Scan(keyspace.Arc{}, store.Limit{})
		for _, e := range entries {
			successors := w.Successors(e.Point)
			if !slices.Contains(successors, m) {
				return fmt.Errorf("%s has an orphaned copy of %q, which belongs to %v", m.Name, e.Key, successors)
			}
			for _, other := range successors {
				if theirs, _, _ := other.store.Get(e.Point, e.Key); !reflect.DeepEqual(theirs, e) {
					return fmt.Errorf("%q is %q (%v) at %s, but %q (%v) at %s", e.Key, e.Value, e.Version, m.Name, theirs.Value, theirs.Version, other.Name)
				}
			}
		}
		load := m.Peer().Replica.Backlog()
		if load.InFlight != 0 || load.Queued != 0 || load.Intents != 0 || load.Locks != 0 {
			return fmt.Errorf("%s still has work under way: %+v", m.Name, load)
		}
		// A page with resolved intents stays as long as a dedup record in it.
		if pages, _ := m.store.Records(replica.PagePrefix); len(pages) > 0 && load == (replica.Backlog{}) {
			return fmt.Errorf("%s has an empty backlog, but %d pages in its store", m.Name, len(pages))
		}
	}
	return nil
}
