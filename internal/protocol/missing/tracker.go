// Package missing records which ring members do not respond, since when, and why.
//
// The views decide who is a member, so a peer that left or was forgotten drops out even at an observer that
// was down meanwhile. A [Tracker] adds the time and the cause, saves them, and shares them on pings.
//
// A ring in memory drops a failed peer from its views once the copies are restored. Its observers keep it
// until it responds, is forgotten, or another peer starts at its addresses.
package missing

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/collections"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const (
	recordName = "missing"
	// Views change in bursts. This delay batches a burst into one refresh.
	refreshDelay = 20 * time.Millisecond
	// The failure detector's rounds skip members without a role, so those are probed at this interval.
	probeInterval = 5 * time.Second
	// maxPeers bounds each list. Beyond it, the oldest entry is dropped.
	maxPeers = 256
)

// Dependencies are the components of a peer that a Tracker uses.
type Dependencies struct {
	Loop   *eventloop.Loop
	Table  *view.Table
	Health *health.Monitor
	// Addresses returns where a peer was last known to listen.
	Addresses func(keyspace.PeerID) []string
	// Volatile says that a peer that exits can never return.
	Volatile bool
}

// A Tracker lists the missing members of one peer's views.
type Tracker struct {
	Dependencies
	peers   peerList
	members []keyspace.PeerID // sorted; as of the last refresh
	// removed lists peers that were forgotten or have left, which outdated views or observers may still name.
	removed     []keyspace.PeerID
	record      *eventloop.Record
	refreshTask *eventloop.Task
	nextProbeAt time.Duration
}

type peerList []Peer

func (l *peerList) Fields(c *codec.Coder) { c.List(1, (*[]Peer)(l), (*Peer).Fields) }

// Load returns a tracker with the missing peers in saved.
func Load(dependencies Dependencies, saved store.Reader) (*Tracker, error) {
	t := &Tracker{Dependencies: dependencies}
	t.record, t.refreshTask = t.Loop.Disk.NewRecord(recordName, &t.peers), t.Loop.NewTask(t.refresh)
	t.ScheduleRefresh()
	return t, eventloop.LoadRecord(saved, recordName, &t.peers)
}

// List returns the missing peers, in the order in which they were added.
func (t *Tracker) List() []Peer {
	peers := slices.Clone(t.peers)
	for i := range peers {
		// The latest dial says the most, except that none shows a graceful stop.
		if status := t.Health.PeerStatus(peers[i].ID); status.State == health.StateSuspected && peers[i].Cause != health.CauseStopped {
			peers[i].Cause = status.Cause
		}
	}
	return peers
}

// Find returns the entry of id, if that is missing.
func (t *Tracker) Find(id keyspace.PeerID) (Peer, bool) {
	if index := t.indexOf(id); index >= 0 {
		return t.List()[index], true
	}
	return Peer{}, false
}

func (t *Tracker) indexOf(id keyspace.PeerID) int {
	return slices.IndexFunc(t.peers, func(p Peer) bool { return p.ID == id })
}

func (t *Tracker) isMember(id keyspace.PeerID) bool {
	_, found := slices.BinarySearch(t.members, id)
	return found
}

func (t *Tracker) isRunning(id keyspace.PeerID) bool {
	state := t.Health.State(id)
	return state != health.StateUnknown && state != health.StateSuspected
}

// ScheduleRefresh reacts to a change in the views.
func (t *Tracker) ScheduleRefresh() { t.refreshTask.ScheduleAfter(refreshDelay) }

// HandlePeerChanged reacts to a change in the health of id.
func (t *Tracker) HandlePeerChanged(id keyspace.PeerID) {
	if t.isRunning(id) {
		t.removed = slices.DeleteFunc(t.removed, func(removed keyspace.PeerID) bool { return removed == id })
		t.deletePeers(func(p Peer) bool { return p.ID == id })
	} else if t.isMember(id) {
		t.recordIfSuspected(id)
	}
	t.ScheduleRefresh()
}

// Remove drops a peer that was forgotten or has left.
func (t *Tracker) Remove(id keyspace.PeerID) {
	if !slices.Contains(t.removed, id) {
		t.removed = collections.AppendBounded(t.removed, id, maxPeers)
	}
	t.deletePeers(func(p Peer) bool { return p.ID == id })
}

func (t *Tracker) deletePeers(match func(Peer) bool) {
	previousCount := len(t.peers)
	t.peers = slices.DeleteFunc(t.peers, match)
	if len(t.peers) < previousCount {
		t.record.Save()
	}
}

func (t *Tracker) add(p Peer) {
	if !slices.Contains(t.removed, p.ID) {
		t.peers = collections.AppendBounded(t.peers, p, maxPeers)
		t.record.Save()
	}
}

func (t *Tracker) recordIfSuspected(id keyspace.PeerID) {
	status := t.Health.PeerStatus(id)
	if status.State != health.StateSuspected || t.indexOf(id) >= 0 {
		return
	}
	p := Peer{ID: id, Since: t.toUnixMilli(status.SuspectedAt), Cause: status.Cause}
	if status.Answered {
		p.LastSeen = t.toUnixMilli(min(status.LastAckAt, status.SuspectedAt))
	}
	t.add(p)
}

func (t *Tracker) toUnixMilli(mono time.Duration) int64 {
	return t.Loop.Now().Add(-t.Loop.Since(mono)).UnixMilli()
}

func (t *Tracker) refresh() {
	previousMembers := t.members
	var inactive []keyspace.PeerID
	t.members = nil
	for _, arcView := range t.Table.MonitoredArcs() {
		t.members = append(t.members, view.PeerIDs(arcView.View.Roster())...)
		inactive = append(inactive, view.PeerIDs(arcView.View.Inactive)...)
	}
	t.members, inactive = sortUnique(t.members), sortUnique(inactive)

	if t.Volatile {
		for _, id := range previousMembers {
			if !t.isMember(id) && t.Health.PeerStatus(id).Reported == health.StateLeaving {
				t.Remove(id)
			}
		}
		t.deletePeers(func(p Peer) bool { return !t.isMember(p.ID) && t.isReplaced(p.ID) })
	} else {
		t.removed = slices.DeleteFunc(t.removed, func(id keyspace.PeerID) bool { return !t.isMember(id) })
		t.deletePeers(func(p Peer) bool { return !t.isMember(p.ID) })
	}
	for _, id := range t.members {
		t.recordIfSuspected(id)
	}
	t.probePeers(inactive)
}

func sortUnique(ids []keyspace.PeerID) []keyspace.PeerID {
	slices.Sort(ids)
	return slices.Compact(ids)
}

// isReplaced reports whether a running ring member has all the addresses of id. One common address is not
// enough, as peers on different machines may announce the same loopback address.
func (t *Tracker) isReplaced(id keyspace.PeerID) bool {
	addresses := slices.Sorted(slices.Values(t.Addresses(id)))
	return len(addresses) > 0 && slices.ContainsFunc(append(t.Health.Peers(), t.Loop.Self), func(other keyspace.PeerID) bool {
		return t.isRunning(other) && t.Health.StoreID(other) != 0 && slices.Equal(slices.Sorted(slices.Values(t.Addresses(other))), addresses)
	})
}

// probePeers probes the inactive and the missing peers: at once if their state is unknown, and then every probeInterval.
func (t *Tracker) probePeers(inactive []keyspace.PeerID) {
	targets := slices.Concat(inactive, ListIDs(t.peers))
	if len(targets) == 0 {
		return
	}
	now := t.Loop.Now().Mono
	isDue := now >= t.nextProbeAt
	if isDue {
		t.nextProbeAt = now + probeInterval
	}
	for _, id := range targets {
		if (isDue || t.Health.State(id) == health.StateUnknown) && !slices.Contains(t.removed, id) {
			t.Health.Probe(id)
		}
	}
	t.refreshTask.ScheduleAfter(t.nextProbeAt - now)
}

// Gossip returns the Update to piggyback on a ping, or nil.
func (t *Tracker) Gossip() *Update {
	if len(t.peers) == 0 {
		return nil
	}
	return &Update{Peers: t.List()}
}

// HandleUpdate merges the observations of from. It adds no peer that this one can reach, or that its views do not list.
func (t *Tracker) HandleUpdate(from keyspace.PeerID, m *Update) {
	for _, id := range m.Removed {
		if !t.isMember(id) {
			t.Remove(id)
		}
	}
	var removed []keyspace.PeerID
	for _, observed := range m.Peers {
		switch index := t.indexOf(observed.ID); {
		case slices.Contains(t.removed, observed.ID):
			removed = append(removed, observed.ID)
		case index >= 0:
			if merged := t.peers[index].Merge(observed); merged != t.peers[index] {
				t.peers[index] = merged
				t.record.Save()
			}
		case t.isMember(observed.ID) && !t.isRunning(observed.ID):
			t.add(observed)
			t.ScheduleRefresh()
		}
	}
	if len(removed) > 0 && t.Volatile {
		t.Loop.Send(from, &Update{Removed: removed})
	}
}
