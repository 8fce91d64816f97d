// Package replica implements primary-backup replication of keys.
//
// For each arc that it owns, a peer runs an owner session. The session orders records and streams them
// to every data replica (holder or learner), including the owner. A replica applies a record only
// while it has a matching follower session: it stores the write with a dirty flag, syncs, and
// acknowledges. A record is committed once all data replicas have acknowledged it.
//
// A session begins with a repair: the owner rewrites its own state of every key that is dirty on any
// replica. It then serves requests, and transfers existing keys to the learners on the same ordered
// streams as new writes. Whenever replication state is in doubt, the session ends and another begins,
// in a new epoch if a data replica has restarted.
//
// Reads need no session. Any holder serves a key that is clean locally, under a lease from all other
// data replicas.
//
// A transaction's intents are replicated like writes, and a repair rewrites a key together with its intents.
//
// A [Replica] consists of an [Owner] with its [Transfers], a [Follower], and a [Reader] with its leases.
package replica

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// gcInterval is the period of runGC, which deletes expired keys and idle state.
const gcInterval = time.Second

// Dependencies are the components and settings of a peer that a Replica uses.
type Dependencies struct {
	Loop    *eventloop.Loop
	Table   *view.Table
	Health  *health.Monitor
	History *recovery.History
	// Copies is the target number of holders per view.
	Copies int
	// MinCopies is the number of data replicas that a write must reach, capped at the ring size.
	MinCopies int
	// Volatile says that the store does not survive a restart, so no pages are saved.
	Volatile bool
	// HasNewStoreID says that the pages were saved under another store ID. Their intents stay with the keys.
	HasNewStoreID bool
}

// Progressed is published when Transfers.IsCopied or Owner.NeedsEpoch may have become true.
type Progressed struct{}

// A Replica is one peer's replication state.
type Replica struct {
	Owner     *Owner
	Transfers *Transfers
	Follower  *Follower
	Reader    *Reader
	Leases    *Leases
	Grants    *Grants

	*env
}

// New returns a replica whose dirty flags, dedup records and intents are loaded from pages.
func New(dependencies Dependencies, pages []store.Record) (*Replica, error) {
	e := newEnv(dependencies)
	r := &Replica{env: e, Leases: &Leases{env: e}, Grants: &Grants{env: e, bootTime: e.loop.Now().Mono}}
	r.Follower = &Follower{env: e, history: dependencies.History, streams: map[uint64]*inboundStream{}}
	r.Follower.syncTask = e.loop.NewTask(r.Follower.syncStreams)
	r.Owner = newOwner(dependencies, r)
	r.Transfers = r.Owner.transfers
	r.Reader = &Reader{env: e, leases: r.Leases, follower: r.Follower, owner: r.Owner}
	return r, e.loadPages(pages, !dependencies.HasNewStoreID)
}

// Open allows the replica to start owner sessions, and starts garbage collection.
func (r *Replica) Open() {
	r.Owner.open()
	r.loop.Every(gcInterval, r.runGC)
}

func (r *Replica) runGC() {
	r.Owner.expireKeys()
	r.dedup.expire()
	r.pages.rewriteOldPages()
	r.Owner.clientSessions.evictIdle(r.loop.Now().Mono)
	r.Follower.dropIdleStreams(func(in *inboundStream) bool { return r.Owner.findStream(in.owner, in.streamID) != nil })
	r.Owner.dropIdleStreams()
}

// HandleRequest serves one attempt of a router.
func (r *Replica) HandleRequest(from keyspace.PeerID, request *Request) {
	r.recordRequestTime()
	switch c := (call{from: from, Request: request, arrivedAt: r.loop.Now().Mono}); {
	case !request.isSupported(r.health.Features(r.self.Peer)):
		r.sendReply(c, &Reply{Status: StatusUnsupported})
	case c.Op == OpGet:
		r.Reader.serveGet(c)
	case c.Op == OpGetStale:
		r.Reader.serveStaleGet(c)
	default:
		r.Owner.admitCall(c)
	}
}

// HandleRelease drops the dedup records that a router no longer needs.
func (r *Replica) HandleRelease(m *Release) { r.dedup.release(m) }

// HandleHeartbeat renews the intents and reservations of a running coordinator.
func (r *Replica) HandleHeartbeat(m *Heartbeat) {
	for _, id := range m.IDs {
		r.intents.renew(id)
		r.Owner.locks.renew(id)
	}
}

// HandleReleaseVotes drops the committed votes of transactions that are completely resolved.
func (r *Replica) HandleReleaseVotes(m *ReleaseVotes) {
	for _, id := range m.IDs {
		r.intents.dropCommitted(id)
	}
}

// ListIntentPoints returns the points of all intents and committed votes.
func (r *Replica) ListIntentPoints() (points []keyspace.Point) {
	for _, intent := range r.intents.list(func(*Intent) bool { return true }) {
		points = append(points, intent.Point)
	}
	return points
}

// DeleteIntents deletes the intents of arc. They belong to its copy, so the same commit must delete its keys.
func (r *Replica) DeleteIntents(arc keyspace.Arc) {
	r.intents.deleteMatching(func(intent *Intent) bool { return arc.Contains(intent.Point) })
}

// HandleLeaseRevocation handles a revocation, or the reply to one.
func (r *Replica) HandleLeaseRevocation(from view.ReplicaID, m *LeaseRevocation) {
	if m.Done {
		r.Grants.release(from, m.ArcView)
		r.Owner.resumeWaitingSessions()
	} else {
		r.Leases.revoke(from, m.ArcView)
	}
}

// Invalidate closes the sessions and leases of arc's previous epoch. See view.Invalidator.
func (r *Replica) Invalidate(arc keyspace.Arc) {
	r.Follower.closeSessions(arc)
	r.Leases.dropArc(arc)
	r.Owner.endSessions(arc)
	if !r.table.Local().At(arc.To).IsDataReplica(r.self) {
		// This peer can only rejoin as a learner, which receives the full state.
		r.dirty.clearArc(arc)
		r.dedup.replace(arc.Contains, nil)
	}
}

// HandlePeerChanged reacts to a change in a peer's health.
func (r *Replica) HandlePeerChanged(change health.PeerChanged) {
	if change.State == health.StateSuspected {
		r.HandlePeerRestarted(change.Peer) // a suspected peer may have lost its replication state too
	}
	r.Owner.scheduleRetry()
}

// HandlePeerRestarted drops the replication streams to peer and fails the lease rounds that involve it.
func (r *Replica) HandlePeerRestarted(peer keyspace.PeerID) {
	r.Owner.dropStreamsTo(peer)
	r.Leases.failRoundsWith(peer)
}

// ReplyCount counts the requests that got their final reply from this peer.
func (r *Replica) ReplyCount() int64 { return r.replyCount }

// A Backlog measures a replica's in-memory state. All fields drop to zero on an idle ring.
type Backlog struct{ Dirty, DedupRecords, InFlight, Queued, Intents, Locks int }

// Backlog returns the current counts.
func (r *Replica) Backlog() Backlog {
	return Backlog{
		Dirty: len(r.dirty.flags), DedupRecords: r.dedup.count(), InFlight: r.Owner.inFlightBytes, Queued: len(r.Owner.queue.calls),
		Intents: r.intents.count(), Locks: len(r.Owner.locks.byKey),
	}
}
