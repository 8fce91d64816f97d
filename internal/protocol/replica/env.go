package replica

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// HasRecentRequests stays true for this long after a request.
const recentRequestWindow = time.Second

// An env is what all parts of a Replica share.
type env struct {
	loop    *eventloop.Loop
	table   *view.Table
	health  *health.Monitor
	self    view.ReplicaID
	pages   *pageWriter
	dirty   *dirtyTable
	dedup   *dedupTable
	intents *intentTable

	replyCount          int64
	recentRequestsUntil time.Duration
}

func newEnv(d Dependencies) *env {
	pages := &pageWriter{loop: d.Loop, volatile: d.Volatile}
	e := &env{
		loop: d.Loop, table: d.Table, health: d.Health, self: d.Table.Self, pages: pages,
		dirty: &dirtyTable{pages: pages, flags: map[string]*dirtyFlag{}},
		dedup: &dedupTable{loop: d.Loop, pages: pages, bySession: map[uint64][]*dedupEntry{}},
	}
	e.intents = newIntentTable(e)
	return e
}

// HasRecentRequests reports whether requests are being served here, or under this peer's leases.
func (e *env) HasRecentRequests() bool { return e.loop.Now().Mono < e.recentRequestsUntil }

func (e *env) recordRequestTime() { e.recentRequestsUntil = e.loop.Now().Mono + recentRequestWindow }

func (e *env) isDown(m view.ReplicaID) bool { return m.IsDown(e.health) }

// listDownReplicas returns the data replicas of v that are down. Any one of them blocks requests.
func (e *env) listDownReplicas(v *view.View) (peers []keyspace.PeerID) {
	for _, m := range v.DataReplicas() {
		if e.isDown(m) {
			peers = append(peers, m.Peer)
		}
	}
	return peers
}

// A call is a request with its sender. from is empty for the owner's internal requests.
type call struct {
	from keyspace.PeerID
	*Request
	arrivedAt time.Duration
	hasWaited bool // for a lock
}

func (e *env) sendReply(c call, reply *Reply) {
	if c.from == "" {
		return
	}
	if reply.Status.IsFinal() {
		e.replyCount++
	}
	reply.Session, reply.Seq = c.Session, c.Seq
	e.loop.Send(c.from, reply)
}

// rejectCall replies that c had no effect, and includes any newer view or blocking peers as retry
// hints.
func (e *env) rejectCall(c call) {
	if c.from == "" {
		return
	}
	arcView := e.table.KnownArcView(c.Point)
	reply := &Reply{Status: StatusRejected, Epoch: view.EpochOf(arcView.View)}
	if reply.Epoch > c.Epoch {
		e.loop.Send(c.from, &view.Update{ArcViews: []view.ArcView{arcView}})
	} else if arcView.View != nil {
		reply.Awaited = e.listDownReplicas(arcView.View)
	}
	e.sendReply(c, reply)
}

// peekKey returns the stored state of a key, if that needs no disk I/O.
func (e *env) peekKey(point keyspace.Point, key string) (state Change, known bool) {
	entry, found, known := e.loop.Disk.Peek(point, key)
	entry.Point, entry.Key, entry.Value = point, key, slices.Clip(entry.Value)
	return Change{Entry: entry, Absent: !found}, known
}

// load reads the state of ch.Key in place, which saves a leased read several copies of it.
func (ch *Change) load(reader store.Reader) error {
	entry, found, err := reader.Get(ch.Point, ch.Key)
	ch.Value, ch.Version, ch.Expires, ch.Absent = slices.Clip(entry.Value), entry.Version, entry.Expires, !found
	return err
}

func loadKeyState(reader store.Reader, point keyspace.Point, key string) (Change, error) {
	state := Change{Point: point, Key: key}
	err := state.load(reader)
	return state, err
}
