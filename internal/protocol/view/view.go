// Package view agrees on who holds each point.
//
// Every point has its own chain of views, and the view after epoch e is chosen by
// single-decree Paxos among the voters of e. Arcs only group points: to
// split is to propose for part of an arc, and adjacent arcs merge by having equal
// views. Every safety argument is about one point.
//
// A [Table] stores the decided views. A [Proposer] and the [Acceptor] of each voter choose the next one,
// whose roles come from [PlanInput.Plan]. [Gossip] spreads decisions to the peers that missed them.
package view

import (
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/keyspace"
)

// A ReplicaID identifies a peer with one particular store. The same peer with another store is a
// different replica.
type ReplicaID struct {
	Peer  keyspace.PeerID
	Store uint64
}

// Fields lists the fields for the codec.
func (m *ReplicaID) Fields(c *codec.Coder) {
	c.Peer(1, &m.Peer)
	c.Uint(2, &m.Store)
	c.Require(m.Peer != "" && m.Store != 0, "replica ID has no peer ID or no store ID")
}

// State returns the health of m. If its peer now reports another store ID, m is suspected.
func (m ReplicaID) State(monitor *health.Monitor) health.State {
	if store := monitor.StoreID(m.Peer); store != 0 && store != m.Store {
		return health.StateSuspected
	}
	return monitor.State(m.Peer)
}

// IsDown reports whether m is suspected, or its peer no longer has the store m.Store.
func (m ReplicaID) IsDown(monitor *health.Monitor) bool {
	return m.State(monitor) == health.StateSuspected
}

// PeerIDs returns the peer ID of each of replicas.
func PeerIDs(replicas []ReplicaID) []keyspace.PeerID {
	peers := make([]keyspace.PeerID, len(replicas))
	for i, m := range replicas {
		peers[i] = m.Peer
	}
	return peers
}

// A View lists the replicas of a point during one epoch. It is immutable. A nil *View is the unknown
// view, which includes no replica.
type View struct {
	Epoch    uint64
	Holders  []ReplicaID // have a complete copy; the first is the owner
	Learners []ReplicaID // get every new write while they copy the old ones
	Voters   []ReplicaID // vote on the next view; they include the holders
	// Inactive lists ring members that lost their role here while they were down, full or slow, the latest
	// first. Only leave and forget remove one permanently.
	Inactive []ReplicaID
}

// Fields lists the fields for the codec.
func (v *View) Fields(c *codec.Coder) {
	c.Uint(1, &v.Epoch)
	c.List(2, &v.Holders, (*ReplicaID).Fields)
	c.List(3, &v.Learners, (*ReplicaID).Fields)
	c.List(4, &v.Voters, (*ReplicaID).Fields)
	c.List(5, &v.Inactive, (*ReplicaID).Fields)
	c.Require(v.Epoch > 0 && v.Epoch < codec.MaxCounter/2 && len(v.Holders) > 0 && len(v.Voters) > 0, "invalid view: epoch is out of range, or holders or voters are empty")
}

// EpochOf returns v's epoch, or zero for the unknown view.
func EpochOf(v *View) uint64 {
	if v == nil {
		return 0
	}
	return v.Epoch
}

// ClockEpoch returns the epoch of a view that has no predecessor in its chain. A point's view
// changes far less often than once a millisecond, so this exceeds the epochs of every earlier ring.
func ClockEpoch(now eventloop.Time) uint64 { return uint64(max(1, now.UnixMilli())) }

// Owner returns the holder that orders the writes.
func (v *View) Owner() ReplicaID { return v.Holders[0] }

// DataReplicas returns the holders and then the learners.
func (v *View) DataReplicas() []ReplicaID { return slices.Concat(v.Holders, v.Learners) }

// Participants returns the data replicas and then the other voters.
func (v *View) Participants() []ReplicaID { return union(v.Holders, v.Learners, v.Voters) }

// Roster returns the participants and then the inactive peers.
func (v *View) Roster() []ReplicaID { return union(v.Holders, v.Learners, v.Voters, v.Inactive) }

// IsHolder reports whether m has a complete copy.
func (v *View) IsHolder(m ReplicaID) bool { return v != nil && indexOfReplica(v.Holders, m) >= 0 }

// IsDataReplica reports whether m is a holder or a learner.
func (v *View) IsDataReplica(m ReplicaID) bool {
	return v.IsHolder(m) || v != nil && indexOfReplica(v.Learners, m) >= 0
}

func (v *View) isVoter(m ReplicaID) bool { return v != nil && indexOfReplica(v.Voters, m) >= 0 }

// Includes reports whether m is a data replica or a voter.
func (v *View) Includes(m ReplicaID) bool { return v.isVoter(m) || v.IsDataReplica(m) }

// SameRoles reports whether two views have the same holders, learners and voters.
func (v *View) SameRoles(w *View) bool {
	return slices.Equal(v.Holders, w.Holders) && slices.Equal(v.Learners, w.Learners) && slices.Equal(v.Voters, w.Voters)
}

// Equal reports whether two views are the same.
func (v *View) Equal(w *View) bool {
	return v == w || v != nil && w != nil && v.Epoch == w.Epoch && v.SameRoles(w) && slices.Equal(v.Inactive, w.Inactive)
}

func (v *View) String() string {
	return fmt.Sprintf("epoch %d: holders %v, learners %v, voters %v, inactive %v",
		v.Epoch, PeerIDs(v.Holders), PeerIDs(v.Learners), PeerIDs(v.Voters), PeerIDs(v.Inactive))
}

// indexOfReplica is slices.Index, but compares Store first, which avoids dereferencing most peer IDs.
func indexOfReplica(replicas []ReplicaID, m ReplicaID) int {
	for i := range replicas {
		if replicas[i].Store == m.Store && replicas[i].Peer == m.Peer {
			return i
		}
	}
	return -1
}

// union returns the replicas of all lists, each once, in order.
func union(lists ...[]ReplicaID) []ReplicaID {
	size := 0
	for _, list := range lists {
		size += len(list)
	}
	all := make([]ReplicaID, 0, size)
	for _, list := range lists {
		for _, m := range list {
			if indexOfReplica(all, m) < 0 {
				all = append(all, m)
			}
		}
	}
	return all
}

func filter(replicas []ReplicaID, keep func(ReplicaID) bool) (kept []ReplicaID) {
	for _, m := range replicas {
		if keep(m) {
			if kept == nil {
				kept = make([]ReplicaID, 0, len(replicas))
			}
			kept = append(kept, m)
		}
	}
	return kept
}

func count(replicas []ReplicaID, match func(ReplicaID) bool) (matches int) {
	for _, m := range replicas {
		if match(m) {
			matches++
		}
	}
	return matches
}

// Majority reports whether match is true for more than half of replicas.
func Majority(replicas []ReplicaID, match func(ReplicaID) bool) bool {
	return 2*count(replicas, match) > len(replicas)
}

func containsPeer(replicas []ReplicaID, peer keyspace.PeerID) bool {
	return slices.ContainsFunc(replicas, func(m ReplicaID) bool { return m.Peer == peer })
}

// An ArcView is an arc that has one view.
type ArcView struct {
	Arc  keyspace.Arc
	View *View
}

// Fields lists the fields for the codec.
func (p *ArcView) Fields(c *codec.Coder) {
	c.Arc(1, &p.Arc)
	c.Optional(2, &p.View, (*View).Fields)
	c.Require(p.View != nil, "arc view has no View")
}
