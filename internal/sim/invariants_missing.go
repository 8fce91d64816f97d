package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// missingTimeout covers a retry of a suspected peer, a probe of an inactive one, and the gossip of a quiescent ring.
const missingTimeout = time.Minute

// Health returns the faults that a crawl of all running peers would find.
func (w *World) Health() convergence.Health {
	return convergence.CheckHealth(w.collectReports(), w.Copies)
}

func (w *World) collectReports() (reports []*convergence.Report) {
	for _, m := range w.Peers() {
		reports = append(reports, m.Peer().Report())
	}
	return reports
}

// checkMissingPeers requires that, once every machine runs, a peer lists as missing only IDs that were lost
// and not forgotten. It then crashes one more peer, which must be listed.
func (o *operator) checkMissingPeers() error {
	if err := o.waitUntilNoError(o.findFalselyMissing); err != nil {
		return err
	}
	peers := o.Peers()
	target := pick(o.rand, peers...)
	isWitness := func(m *Machine) bool {
		return m != target && slices.Contains(m.Peer().Table.ReplicaPeers(), target.ID)
	}
	if !slices.ContainsFunc(peers, isWitness) {
		return nil
	}
	id := target.ID
	target.Kill()
	return o.waitUntilNoError(func() error {
		for _, missing := range o.Health().Missing {
			if missing.ID == id && missing.Since != 0 {
				return nil
			}
		}
		return fmt.Errorf("%s has crashed, but no peer lists it as missing", target.Name)
	})
}

func (w *World) waitUntilNoError(check func() error) error {
	for end := w.now + missingTimeout; check() != nil && w.now < end && w.failure == nil; {
		w.Run(100 * time.Millisecond)
	}
	return cmp.Or(w.failure, check())
}

func (o *operator) findFalselyMissing() error {
	for _, observer := range o.Peers() {
		for _, missing := range observer.Peer().Missing.List() {
			if reason := o.explainNotMissing(missing.ID); reason != "" {
				return fmt.Errorf("%s lists %v as missing, which %s", observer.Name, missing.ID, reason)
			}
		}
	}
	return nil
}

// explainNotMissing returns why id must not be listed as missing, or "".
func (o *operator) explainNotMissing(id keyspace.PeerID) string {
	switch m := o.byID[id]; {
	case m.ID == id && m.Peer() != nil:
		return "is running"
	case slices.Contains(o.forgotten, id):
		return "was forgotten"
	case m.ID == id && m.left && !o.isInLatestViews(id):
		return "has left"
	default:
		return ""
	}
}

// isInLatestViews reports whether the ring counts id as a member. It does so even after a leave, if a view
// listed id as inactive, and its leader was partitioned from id meanwhile.
func (w *World) isInLatestViews(id keyspace.PeerID) bool {
	for _, v := range convergence.LatestViews(w.collectReports()).All() {
		if v != nil && slices.Contains(view.PeerIDs(v.Roster()), id) {
			return true
		}
	}
	return false
}
