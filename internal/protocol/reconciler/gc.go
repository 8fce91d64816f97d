package reconciler

import (
	"slices"
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const (
	gcDelay = 50 * time.Millisecond // batches the view changes of one event
	// Data that cannot be deleted yet is checked again with exponential backoff up to this.
	maxGCDelay = 2 * time.Second
)

// A replicaGC deletes orphaned data: keys in arcs of which the peer is not a data replica.
type replicaGC struct {
	*Reconciler
	task    *eventloop.Task
	delay   time.Duration
	pending bool
	running bool
}

// HasNoOrphanedData reports whether every key in the store is in an arc of which the peer is a data replica.
func (r *Reconciler) HasNoOrphanedData() bool { return !r.gc.pending && !r.gc.running }

func (gc *replicaGC) schedule() {
	gc.pending, gc.delay = true, gcDelay
	gc.task.ScheduleAfter(gc.delay)
}

func (gc *replicaGC) collect() {
	if gc.running || !gc.open || gc.drain != nil {
		gc.task.ScheduleAfter(gc.delay)
		return
	}
	arcs := gc.nonReplicaArcs()
	gc.running, gc.pending = true, false
	// Keys written while the peer was a data replica may not be committed yet.
	gc.Loop.Disk.Sync(func() { gc.collectArcs(arcs) })
}

// nonReplicaArcs returns the maximal arcs of which this peer is not a data replica.
func (r *Reconciler) nonReplicaArcs() (arcs []keyspace.Arc) {
	var nonReplica keyspace.Map[bool]
	for arc, v := range r.Table.Local().All() {
		nonReplica.Set(arc, !v.IsDataReplica(r.Table.Self))
	}
	for arc, isNonReplica := range nonReplica.All() {
		if isNonReplica {
			arcs = append(arcs, arc)
		}
	}
	return arcs
}

// deleteCopy removes the keys and intents of arc and, in the same commit, the record that they were a complete copy.
func (r *Reconciler) deleteCopy(arc keyspace.Arc) {
	r.Loop.Disk.Batch().Clear(arc)
	r.Replication.DeleteIntents(arc)
	r.History.Erase(arc)
}

// collectArcs finds the first key or intent in arcs, calls collectArc from there, and repeats for the remainder.
func (gc *replicaGC) collectArcs(arcs []keyspace.Arc) {
	var points []keyspace.Point
	intentPoints := gc.Replication.ListIntentPoints()
	gc.Loop.Disk.Read(func(reader store.Reader) error {
		for ; len(arcs) > 0; arcs = arcs[1:] {
			entries, _, err := reader.Scan(arcs[0], store.Limit{Entries: 1, KeysOnly: true})
			points = slices.DeleteFunc(slices.Clone(intentPoints), func(p keyspace.Point) bool { return !arcs[0].Contains(p) })
			if len(entries) > 0 {
				points = append(points, entries[0].Point)
			}
			if err != nil || len(points) > 0 {
				return err
			}
		}
		return nil
	}, func() {
		if len(points) == 0 {
			gc.Loop.Disk.Sync(gc.finish)
			return
		}
		first := arcs[0].First()
		p := slices.MinFunc(points, func(a, b keyspace.Point) int { return a.Sub(first).Compare(b.Sub(first)) })
		gc.Ring.Lookup(p, func(result chord.Result) {
			through := gc.collectArc(keyspace.Arc{From: p.Previous(), To: arcs[0].To}, result.Successors)
			arcs[0].From = through
			if through == arcs[0].To {
				arcs = arcs[1:]
			}
			gc.collectArcs(arcs)
		})
	})
}

func (gc *replicaGC) finish() {
	gc.running = false
	if gc.pending {
		gc.task.ScheduleAfter(gc.delay)
		gc.delay = min(2*gc.delay, maxGCDelay)
	}
}

// collectArc deletes a prefix of arc if its data is not needed, and returns the end of that prefix.
func (gc *replicaGC) collectArc(arc keyspace.Arc, successors []keyspace.Position) (through keyspace.Point) {
	p := arc.First()
	known := gc.Table.KnownArcView(p)
	local, _ := gc.Table.Local().Run(p)
	for _, bound := range []keyspace.Arc{known.Arc, local} {
		if !bound.Whole() {
			arc = arc.Until(bound.To)
		}
	}
	if len(successors) > 0 {
		arc = arc.Until(successors[0].Point)
	}
	switch {
	case gc.Table.Local().At(p).IsDataReplica(gc.Table.Self):
	case gc.isDesiredHolder(p, successors):
		gc.pending = true // the peer will be a learner here, and then copies only what differs
	case !gc.isFullyReplicated(known.View):
		gc.pending = true
		gc.Locator.Find(p)
	default:
		gc.deleteCopy(arc)
	}
	return arc.To
}

// isDesiredHolder reports whether the ring places this peer among the holders of p, or will once the
// others have detected its return.
func (gc *replicaGC) isDesiredHolder(p keyspace.Point, successors []keyspace.Position) bool {
	local, _ := gc.Ring.Local(p)
	// A lookup omits this peer while the others suspect it.
	clockwise := slices.SortedStableFunc(slices.Values(append(local[:1], successors...)), func(a, b keyspace.Position) int {
		return a.Point.Sub(p).Compare(b.Point.Sub(p))
	})
	return slices.Contains(keyspace.DistinctPeers(placement.Select(slices.Values(clockwise), gc.Copies, nil)), gc.Loop.Self)
}

func (gc *replicaGC) isFullyReplicated(v *view.View) bool {
	return v != nil && len(v.Holders) >= gc.Copies && len(v.Learners) == 0 && !v.IsDataReplica(gc.Table.Self) &&
		!slices.ContainsFunc(v.Holders, gc.isDown)
}
