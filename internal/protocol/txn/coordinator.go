// Package txn coordinates transactions over any keys, and finishes those whose coordinator has stopped.
// docs/transactions.md specifies the protocol, and package replica is the participants' side of it.
package txn

import (
	"container/list"
	"maps"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// blockedTimeout is how long a transaction keeps locks while failed peers block another of its keys. A
// failover after a crash takes less.
const blockedTimeout = 200 * time.Millisecond

// A Coordinator runs the transactions of one peer or client.
type Coordinator struct {
	// CommitCount counts the transactions that committed intents, AbortCount the attempts that did not,
	// and RecoveryCount the transactions of other coordinators that this one finished.
	CommitCount, AbortCount, RecoveryCount int64

	loop   *eventloop.Loop
	table  *view.Table
	health *health.Monitor
	router *router.Router

	executions list.List
	attempts   map[replica.TxnID]*attempt // until their intents are resolved
	claims     map[replica.TxnID]*Claim   // while they may hold reservations
	recovering map[replica.TxnID]bool
	ticket     uint64 // the highest in any reply
	releases   idsByPeer
	freeSlots  []*slot
	tickTask   *eventloop.Task
}

// New returns an idle coordinator.
func New(l *eventloop.Loop, table *view.Table, monitor *health.Monitor, r *router.Router) *Coordinator {
	c := &Coordinator{
		loop: l, table: table, health: monitor, router: r, releases: idsByPeer{},
		attempts: map[replica.TxnID]*attempt{}, claims: map[replica.TxnID]*Claim{}, recovering: map[replica.TxnID]bool{},
	}
	c.tickTask = l.NewTask(c.tick)
	return c
}

// CancelAll ends every call, and sends the messages that are due.
func (c *Coordinator) CancelAll() {
	for c.executions.Len() > 0 {
		c.Cancel(c.executions.Front().Value.(*execution).call)
	}
	c.sendVoteReleases()
}

func (c *Coordinator) scheduleTick() { c.tickTask.ScheduleAfter(replica.HeartbeatInterval) }

func (c *Coordinator) tick() {
	heartbeats := idsByPeer{}
	for _, id := range slices.SortedFunc(maps.Keys(c.attempts), replica.TxnID.Compare) {
		// checkProgress of an earlier attempt may have ended this one.
		if a := c.attempts[id]; a != nil && c.loop.Since(a.startedAt) >= replica.HeartbeatInterval {
			heartbeats.addForLocations(id, c.table, a.locations, selectOwner)
			a.checkProgress()
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(c.claims), replica.TxnID.Compare) {
		if claim := c.claims[id]; !claim.hasTimedOut(c.loop.Now().Mono) {
			heartbeats.addForLocations(id, c.table, claim.locations, selectOwner)
		} else {
			claim.timeoutCount++
			c.Release(claim)
		}
	}
	heartbeats.send(c, func(ids replica.TxnList) any { return &replica.Heartbeat{TxnList: ids} })
	c.sendVoteReleases()
	if len(c.attempts)+len(c.claims) > 0 {
		c.scheduleTick()
	}
}

func (c *Coordinator) sendVoteReleases() {
	c.releases.send(c, func(ids replica.TxnList) any { return &replica.ReleaseVotes{TxnList: ids} })
}

// idsByPeer collects the IDs of one kind of message, for each receiver.
type idsByPeer map[keyspace.PeerID][]replica.TxnID

func selectOwner(v *view.View) []view.ReplicaID { return v.Holders[:1] }

func selectDataReplicas(v *view.View) []view.ReplicaID {
	if len(v.Learners) == 0 {
		return v.Holders // without a copy
	}
	return v.DataReplicas()
}

// Beyond maxLookups locations, a message goes to the receivers of every known view, which is much cheaper to find.
const maxLookups = 4096

func (m idsByPeer) addForLocations(id replica.TxnID, table *view.Table, locations replica.Locations, receivers func(*view.View) []view.ReplicaID) {
	if locations.Len() > maxLookups {
		for _, arcView := range table.KnownArcViews(keyspace.Arc{}) {
			m.add(id, receivers(arcView.View))
		}
		return
	}
	for i := range locations.Len() {
		if v := table.Known(locations.At(i).Point); v != nil {
			m.add(id, receivers(v))
		}
	}
}

func (m idsByPeer) add(id replica.TxnID, receivers []view.ReplicaID) {
	for _, receiver := range receivers {
		if ids := m[receiver.Peer]; len(ids) == 0 || ids[len(ids)-1] != id {
			m[receiver.Peer] = append(ids, id)
		}
	}
}

// send empties m. A lost message is made up for by a timeout at its receiver.
func (m idsByPeer) send(c *Coordinator, newMessage func(replica.TxnList) any) {
	for _, peer := range slices.Sorted(maps.Keys(m)) {
		if !c.health.IsSuspected(peer) {
			c.loop.Send(peer, newMessage(replica.TxnList{IDs: m[peer]}))
		}
	}
	clear(m)
}
