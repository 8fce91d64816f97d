package replica

import (
	"maps"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const (
	// Keeps a ScanResponse well below the frame size limit.
	maxScanResponseBytes = 1 << 20
	// An inbound stream without follower sessions is dropped after this idle time.
	inboundIdleTimeout = time.Minute
	// The prepares of one transaction come from different owners. The first waits up to this long for the others,
	// which would otherwise wait for its sync and then for their own.
	siblingDelay = time.Millisecond
)

// A Follower is the data replica's side of replication. It applies the records of owner sessions,
// those of this peer's own Owner included.
type Follower struct {
	// KeysCopied counts the keys received as a learner.
	KeysCopied int64

	*env
	history     *recovery.History
	streams     map[uint64]*inboundStream
	unsynced    []*inboundStream // those with needsSync
	syncTask    *eventloop.Task
	sessions    keyspace.Map[*followerSession]
	repairCount uint64 // number of RecordRepair records applied
	// changeCounts counts the dirty flags that were set, by the hash bucket of their key.
	changeCounts [changeBucketCount]uint32
}

// An inboundStream is the receiving end of a replicationStream.
type inboundStream struct {
	streamID     uint64 // see Append.StreamID
	id           uint64 // see Ack.InboundID
	owner        view.ReplicaID
	lastUsedAt   time.Duration
	appliedIndex uint64
	durableIndex uint64
	sessions     map[uint64]*followerSession
	dirtyFlags   []*dirtyFlag // ordered by recordIndex
	rejections   []rejection
	needsSync    bool         // records were applied that pendingSync does not cover
	pendingSync  *pendingSync // the most recent sync, or nil once it completes
}

// A pendingSync covers an inbound stream's records in one disk commit. They share one Ack.
type pendingSync struct{ batchID, through uint64 }

// A rejection is repeated in every Ack until the owner has seen it.
type rejection struct{ sessionID, recordIndex uint64 }

// A followerSession is a data replica's state for one owner session.
type followerSession struct {
	id      uint64
	inbound *inboundStream // nil once closed
	epoch   uint64
	prefix  RangePayload // see RecordPrefix
	// deleteCounts counts the deletes by the hash bucket of their key. It is nil before the first one.
	deleteCounts *[deleteBucketCount]uint32
}

func (s *followerSession) close() {
	if s != nil && s.inbound != nil {
		delete(s.inbound.sessions, s.id)
		s.inbound, s.prefix = nil, RangePayload{}
	}
}

func (f *Follower) closeSessions(arc keyspace.Arc) {
	for _, s := range f.sessions.In(arc) {
		s.close()
	}
	f.sessions.Set(arc, nil)
}

// HandleAppend applies the records of m in order, and acknowledges them once they are durable.
func (f *Follower) HandleAppend(from view.ReplicaID, m *Append) {
	in := f.streams[m.StreamID]
	if in == nil {
		in = &inboundStream{streamID: m.StreamID, id: f.loop.NewID(), owner: from, sessions: map[uint64]*followerSession{}}
		f.streams[m.StreamID] = in
	}
	if in.owner != from {
		return
	}
	in.lastUsedAt = f.loop.Now().Mono
	in.rejections = slices.DeleteFunc(in.rejections, func(rejected rejection) bool { return rejected.recordIndex <= m.Acked })
	f.clearCommittedFlags(in, m.CommitIndex)
	if m.First > in.appliedIndex+1 {
		f.sendAck(in, in.appliedIndex+1)
		return
	}
	before, syncDelay := in.appliedIndex, lazyFlushDelay
	for i, record := range m.Records {
		if m.First+uint64(i) > in.appliedIndex {
			in.appliedIndex++
			f.applyRecord(in, record)
			if !in.needsSync && (record.Kind != RecordBarrier || in.pendingSync != nil) {
				in.needsSync, f.unsynced = true, append(f.unsynced, in)
			}
			syncDelay = min(syncDelay, f.computeSyncDelay(in, record))
		}
	}
	switch {
	case in.needsSync && in.appliedIndex > before && syncDelay > 0:
		f.syncTask.ScheduleAfter(syncDelay)
	case in.needsSync && (in.appliedIndex > before || m.Probe):
		f.syncStreams()
	case in.appliedIndex > before || m.Probe && in.pendingSync == nil:
		in.durableIndex = in.appliedIndex
		f.sendAck(in, 0)
	case m.Probe:
		f.sendAck(in, 0)
	}
}

// computeSyncDelay returns how long an applied record may wait for others to share its sync.
func (f *Follower) computeSyncDelay(in *inboundStream, record *Record) time.Duration {
	switch {
	case record.isLazy() && in.owner == f.self:
		return lazyFlushDelay
	case record.isLazy(), record.Kind == RecordPrepare && f.intents.countOf(record.Intent.Vote.Txn) < record.SiblingCount:
		return siblingDelay
	default:
		return 0
	}
}

func (f *Follower) syncStreams() {
	f.syncTask.CancelTimer()
	for _, in := range f.unsynced {
		f.sendAckAfterSync(in)
	}
	clear(f.unsynced)
	f.unsynced = f.unsynced[:0]
}

func (f *Follower) sendAckAfterSync(in *inboundStream) {
	in.needsSync = false
	if batchID := f.loop.Disk.BatchID(); in.pendingSync != nil && in.pendingSync.batchID == batchID {
		in.pendingSync.through = in.appliedIndex
	} else {
		s := &pendingSync{batchID, in.appliedIndex}
		in.pendingSync = s
		f.loop.Disk.Sync(func() { f.onSynced(in, s) })
	}
}

func (f *Follower) onSynced(in *inboundStream, s *pendingSync) {
	in.durableIndex = s.through
	if in.pendingSync == s {
		in.pendingSync = nil
	}
	f.sendAck(in, 0)
}

// sendAck acknowledges in.durableIndex. A nonzero missing requests a retransmission from that index.
func (f *Follower) sendAck(in *inboundStream, missing uint64) {
	ack := &Ack{StreamID: in.streamID, InboundID: in.id, Through: in.durableIndex, Missing: missing}
	for _, rejected := range in.rejections {
		ack.Rejected = append(ack.Rejected, rejected.sessionID)
	}
	f.loop.Send(in.owner.Peer, ack)
}

// clearCommittedFlags clears the dirty flags of records up to commitIndex. It skips closed sessions:
// there commitIndex also covers aborted records.
func (f *Follower) clearCommittedFlags(in *inboundStream, commitIndex uint64) {
	for len(in.dirtyFlags) > 0 && in.dirtyFlags[0].recordIndex <= commitIndex {
		if flag := in.dirtyFlags[0]; flag.session.inbound != nil {
			f.dirty.clear(flag)
		}
		in.dirtyFlags[0] = nil
		in.dirtyFlags = in.dirtyFlags[1:]
	}
}

func (f *Follower) applyRecord(in *inboundStream, record *Record) {
	s := in.sessions[record.OwnerSession]
	switch {
	case !record.Kind.isSupported(f.health.Features(f.self.Peer)):
		// Skipping the record could lose data. Rejecting its session leaves the stream's others running.
		s.close()
		s = nil
	case record.Kind == RecordBeginSession:
		s = f.beginSession(in, record)
	}
	if s == nil {
		if record.Kind != RecordEndSession && !slices.ContainsFunc(in.rejections, func(rejected rejection) bool { return rejected.sessionID == record.OwnerSession }) {
			in.rejections = append(in.rejections, rejection{record.OwnerSession, in.appliedIndex})
		}
		return
	}
	switch record.Kind {
	case RecordWrite:
		f.applyWrite(s, &record.Change)
		f.addDedupRecord(record, record.Change.Point)
	case RecordPrepare:
		f.markDirty(s, record.Intent.Point, record.Intent.Key)
		f.intents.add(record.Intent, s).preparedAt = f.loop.Now().Mono
		f.addDedupRecord(record, record.Intent.Point)
	case RecordResolve:
		f.applyResolve(s, record)
	case RecordPrefix:
		s.prefix.DedupRecords = append(s.prefix.DedupRecords, record.DedupRecords...)
		s.prefix.Intents = append(s.prefix.Intents, record.Intents...)
	case RecordDropIntents:
		f.intents.deleteUnconfirmed(record.Arc, s)
	case RecordRepair:
		f.applyRepair(s, record.RangePayload)
	case RecordCompare:
		f.dedup.replace(record.Arc.Contains, append(s.prefix.DedupRecords, record.DedupRecords...))
		s.prefix = RangePayload{}
		if len(record.Buckets) > 0 {
			f.compareBuckets(in, record.RangePayload)
		}
	case RecordSnapshotChunk:
		f.applySnapshotChunk(record.RangePayload)
	case RecordSnapshotEnd:
		f.history.MarkComplete(record.Arc)
	case RecordEndSession:
		s.close()
	case RecordBeginSession, RecordBarrier:
	}
}

// beginSession joins the owner session that record begins, and reports the dirty keys once its
// view is durable. It returns nil if it rejects the session.
func (f *Follower) beginSession(in *inboundStream, record *Record) *followerSession {
	arcView := view.ArcView{Arc: record.Arc, View: record.View}
	f.table.Learn(arcView)
	isOutdated := f.table.SendNewerViews(in.owner.Peer, arcView)
	if isOutdated || f.table.PredatesBoot(arcView) ||
		!arcView.View.IsDataReplica(f.self) || arcView.View.Owner() != in.owner {
		return nil
	}
	for _, s := range f.sessions.In(arcView.Arc) {
		if s != nil && s.id >= record.OwnerSession {
			return nil // stale record from a stream that the owner has dropped
		}
	}
	f.closeSessions(arcView.Arc)
	s := &followerSession{id: record.OwnerSession, inbound: in, epoch: arcView.View.Epoch}
	in.sessions[s.id] = s
	f.sessions.Set(arcView.Arc, s)

	response := &ScanResponse{StreamID: in.streamID, Record: in.appliedIndex, Dirty: f.dirty.listKeys(arcView.Arc)}
	for response.Size() > maxScanResponseBytes {
		response.Dirty, response.More = response.Dirty[:len(response.Dirty)/2], true
	}
	f.loop.Disk.Sync(func() { f.loop.Send(in.owner.Peer, response) })
	return s
}

// dropIdleStreams keeps those for which isLocal is true, as this peer's Owner still uses them.
func (f *Follower) dropIdleStreams(isLocal func(*inboundStream) bool) {
	maps.DeleteFunc(f.streams, func(_ uint64, in *inboundStream) bool {
		return len(in.sessions) == 0 && in.pendingSync == nil && !isLocal(in) && f.loop.Since(in.lastUsedAt) > inboundIdleTimeout
	})
}
