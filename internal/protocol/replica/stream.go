package replica

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const (
	// Appends are split at this size, so that they do not block other messages.
	maxAppendBytes = 256 << 10
	// The commit index is piggybacked on the next Append, or sent alone after lazyCommitIndexDelay. While
	// stale dirty flags redirect reads to the owner, it is sent after commitIndexDelay.
	commitIndexDelay     = 5 * time.Millisecond
	lazyCommitIndexDelay = 100 * time.Millisecond
	// No client waits for the record of an OpCommit or OpAbort. It is sent and synced with the next other record,
	// or after this delay, so that it does not occupy the disks when that record arrives.
	lazyFlushDelay = 10 * time.Millisecond
	// Interval between checks of streams with unacknowledged records.
	tickInterval = 50 * time.Millisecond
	// A replica that answers pings is marked slow after maxStalledTicks ticks without an Ack, plus one
	// tick per bytesPerExtraTick in flight. Counting ticks instead of elapsed time excludes the owner's
	// own pauses.
	maxStalledTicks   = 60
	bytesPerExtraTick = 64 << 10
)

// A replicationStream delivers an owner's records to one data replica, in order and without loss. All
// owner sessions share it, so one Ack covers many arcs.
type replicationStream struct {
	id        uint64
	replica   view.ReplicaID
	inboundID uint64
	dropped   bool

	ops                 []*pendingOp // records after commitIndex
	commitIndex         uint64       // see Append.CommitIndex
	ackedIndex          uint64
	sentIndex           uint64
	sentCommitIndex     uint64 // last commitIndex sent to the replica
	lastEndSessionIndex uint64
	stalledTicks        int
	retransmittedAt     time.Duration
	pendingScans        map[uint64]*pendingScan
}

// A pendingOp is a record that awaits commit.
type pendingOp struct {
	record      *Record
	session     *ownerSession
	size        int
	missingAcks int // number of replicas that have not acknowledged
	// state is the key's state after the record, if that changes it. Only the key's latest op may append to its value.
	state *Change
	// isDecided says that state is final although the record is uncommitted, as its transaction is committed.
	isDecided bool
	caller    call
	reply     *Reply
	done      func()
}

func (s *replicationStream) lastIndex() uint64 {
	return s.commitIndex + uint64(len(s.ops))
}

func (o *Owner) getOrCreateStream(m view.ReplicaID) *replicationStream {
	for _, stream := range o.streams {
		if stream.replica == m {
			return stream
		}
	}
	stream := &replicationStream{id: o.loop.NewID(), replica: m, pendingScans: map[uint64]*pendingScan{}}
	o.streams = append(o.streams, stream)
	return stream
}

func (o *Owner) findStream(m view.ReplicaID, id uint64) *replicationStream {
	for _, stream := range o.streams {
		if stream.id == id && stream.replica == m {
			return stream
		}
	}
	return nil
}

// replicateRecord appends op to streams, which fixes its position in the write order.
func (o *Owner) replicateRecord(session *ownerSession, streams []*replicationStream, op *pendingOp) {
	op.session, op.record.OwnerSession, op.size, op.missingAcks = session, session.id, op.record.size(), len(streams)
	if !session.ended {
		o.inFlightBytes += op.size
		session.ops = append(session.ops, op)
	}
	for _, stream := range streams {
		stream.ops = append(stream.ops, op)
		if stream.replica == o.self {
			// Apply synchronously, so that the owner's dirty flags and dedup records always reflect its latest state.
			o.sendAppends(stream)
		}
	}
	if op.record.isLazy() {
		o.flushTask.ScheduleAfter(lazyFlushDelay)
	} else {
		o.flushTask.Schedule()
	}
	o.stallCheckTask.ScheduleAfter(tickInterval)
}

func (o *Owner) flushStreams() {
	o.flushTask.CancelTimer()
	for _, stream := range o.streams {
		if stream.sentIndex < stream.lastIndex() {
			o.sendAppends(stream)
		}
	}
}

func (o *Owner) sendCommitIndexes() {
	for _, stream := range o.streams {
		if stream.sentCommitIndex < stream.commitIndex {
			o.sendAppends(stream)
		}
	}
}

func (o *Owner) sendAppends(stream *replicationStream) {
	for more := true; more; more = stream.sentIndex < stream.lastIndex() {
		if stream.replica == o.self {
			var scratch [1]*Record // the local stream delivers one record at a time
			m := stream.nextAppend(scratch[:0])
			o.follower.HandleAppend(o.self, &m)
		} else {
			m := stream.nextAppend(make([]*Record, 0, min(stream.lastIndex()-stream.sentIndex, maxAppendBytes/overheadBytes)))
			o.loop.Send(stream.replica.Peer, &m)
		}
	}
}

// nextAppend appends unsent records to records, up to about maxAppendBytes, and marks them as sent.
func (s *replicationStream) nextAppend(records []*Record) Append {
	m := s.emptyAppend()
	unsent := s.ops[s.sentIndex-s.commitIndex:]
	for size := 0; size < maxAppendBytes && len(records) < len(unsent); {
		op := unsent[len(records)]
		records, size = append(records, op.record), size+op.size
	}
	m.Records = records
	s.sentIndex += uint64(len(records))
	return m
}

// emptyAppend returns an Append without records, and marks the commit index as sent.
func (s *replicationStream) emptyAppend() Append {
	s.sentCommitIndex = s.commitIndex
	return Append{StreamID: s.id, First: s.sentIndex + 1, CommitIndex: s.commitIndex, Acked: s.ackedIndex}
}

// HandleAck commits the records that every data replica has now acknowledged.
func (o *Owner) HandleAck(from view.ReplicaID, m *Ack) {
	stream := o.findStream(from, m.StreamID)
	if stream == nil {
		return
	}
	if stream.inboundID != 0 && stream.inboundID != m.InboundID || m.Through > stream.lastIndex() {
		o.dropStream(stream)
		return
	}
	stream.inboundID = m.InboundID
	for _, id := range m.Rejected {
		o.onSessionRejected(id)
	}
	for stream.ackedIndex < m.Through && !stream.dropped {
		op := stream.ops[stream.ackedIndex-stream.commitIndex]
		stream.ackedIndex++
		stream.sentIndex, stream.stalledTicks = max(stream.sentIndex, stream.ackedIndex), 0
		op.missingAcks--
		if op.missingAcks == 0 && !op.session.ended {
			o.commitOp(op)
		}
	}
	// Every Append after a lost one reports the same gap, so retransmit at most once per round trip.
	if m.Missing > stream.ackedIndex && m.Missing <= stream.sentIndex && o.loop.Since(stream.retransmittedAt) > o.health.RoundTrip(from.Peer) {
		stream.sentIndex, stream.retransmittedAt = m.Missing-1, o.loop.Now().Mono
		o.flushTask.Schedule()
	}
	o.advanceCommitIndexes()
}

func (o *Owner) advanceCommitIndexes() {
	for _, stream := range o.streams {
		before := stream.commitIndex
		for stream.commitIndex < stream.ackedIndex {
			// An aborted record must keep its dirty flag, so commitIndex passes it only after its RecordEndSession
			// is acknowledged.
			if op := stream.ops[0]; op.session.ended && stream.ackedIndex < stream.lastEndSessionIndex || !op.session.ended && op.missingAcks > 0 {
				break
			}
			stream.ops[0] = nil
			stream.ops = stream.ops[1:]
			stream.commitIndex++
		}
		switch {
		case stream.commitIndex == before:
		case stream.replica == o.self:
			stream.sentCommitIndex = stream.commitIndex
			o.follower.clearCommittedFlags(o.follower.streams[stream.id], stream.commitIndex)
		default:
			o.commitIndexTask.ScheduleAfter(lazyCommitIndexDelay)
		}
	}
}

func (o *Owner) checkStalledStreams() {
	for _, stream := range o.streams {
		if stream.ackedIndex == stream.lastIndex() {
			continue
		}
		o.stallCheckTask.ScheduleAfter(tickInterval)
		stream.stalledTicks++
		overdue := time.Duration(stream.stalledTicks-1)*tickInterval - o.health.RoundTrip(stream.replica.Peer)
		if overdue <= 0 || stream.replica == o.self {
			continue
		}
		o.health.Probe(stream.replica.Peer)
		probe := stream.emptyAppend()
		probe.Probe = true
		o.loop.Send(stream.replica.Peer, &probe)
		delayTicks := int(health.WorkDelayFactor * o.health.SchedulingDelayWith(stream.replica.Peer) / tickInterval)
		if stream.stalledTicks > maxStalledTicks+o.inFlightBytes/bytesPerExtraTick+delayTicks && stream.replica.State(o.health) == health.StateUp {
			o.health.MarkSlow(stream.replica.Peer)
		}
	}
}

// dropStream discards stream, whose delivery state is unknown, and ends the owner sessions that use
// it.
func (o *Owner) dropStream(stream *replicationStream) {
	stream.dropped = true
	// Clone, because a caller may be iterating over o.streams.
	o.streams = slices.DeleteFunc(slices.Clone(o.streams), func(other *replicationStream) bool { return other == stream })
	for _, session := range o.sessions.All() {
		if session != nil && slices.Contains(session.streams, stream) {
			o.endSession(session)
		}
	}
}

func (o *Owner) dropStreamsTo(peer keyspace.PeerID) {
	for _, stream := range o.streams {
		if stream.replica.Peer == peer {
			o.dropStream(stream)
		}
	}
}

// dropIdleStreams drops the streams that no owner session uses, once their RecordEndSession is
// acknowledged or has timed out.
func (o *Owner) dropIdleStreams() {
	used := map[*replicationStream]bool{}
	for _, session := range o.sessions.All() {
		if session != nil {
			for _, stream := range session.streams {
				used[stream] = true
			}
		}
	}
	for _, stream := range o.streams {
		if !used[stream] && (stream.ackedIndex == stream.lastIndex() || stream.stalledTicks > maxStalledTicks) {
			o.dropStream(stream)
		}
	}
}
