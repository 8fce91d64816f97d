package replica

import (
	"cmp"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const (
	// Each snapshot transfer has one chunk in flight, and a few transfers run concurrently. That saturates
	// the link and queues at most about 1 MB ahead of any request.
	maxChunkKeys           = 2048
	maxChunkBytes          = maxAppendBytes
	maxConcurrentTransfers = 4
	// Under request load, one transfer runs at a time, at one key per throttledTimePerKey, in the smallest
	// chunks that sustain that rate. This minimizes the added request latency.
	throttledTimePerKey   = 8 * time.Microsecond
	minThrottledChunkKeys = 192
	maxThrottledChunkKeys = 1024
	// A transfer below the target rate sleeps in proportion to its lag, up to this multiple of the chunk
	// duration.
	maxThrottleDelayFactor = 3
	// Above this round-trip time, network latency throttles a transfer sufficiently.
	maxThrottledRoundTrip = 5 * time.Millisecond
	// If a chunk has at least minBucketsToSkipDiff buckets and all differ on every learner, the learners
	// are effectively empty. The next skipDiffChunkCount chunks skip the comparison round trip.
	minBucketsToSkipDiff = 8
	skipDiffChunkCount   = 15
)

// Transfers sends the existing keys of an Owner's arcs to their learners.
type Transfers struct {
	*env
	owner             *Owner
	copies            int
	copiedEpochs      keyspace.Map[uint64] // epoch in which the snapshot transfer completed
	lastChunkDuration time.Duration
}

// A snapshotTransfer tracks an owner session's transfer of existing keys to its learners.
type snapshotTransfer struct {
	remaining      keyspace.Arc
	sentKeyCount   int64
	chunkStartedAt time.Duration
	skipDiffChunks int // chunks left to send without comparison
	learners       []*replicationStream
	// changed holds the writes that the chunk being read may have missed.
	changed map[string]*Change
}

func (s *snapshotTransfer) recordChange(change *Change) {
	if s.changed != nil {
		s.changed[change.Key] = change
	}
}

// IsCopied reports whether the snapshot transfer of all of arcView has completed in its epoch.
func (t *Transfers) IsCopied(arcView view.ArcView) bool {
	for _, epoch := range t.copiedEpochs.In(arcView.Arc) {
		if epoch != arcView.View.Epoch {
			return false
		}
	}
	return true
}

func (t *Transfers) start() {
	running := 0
	var waiting []*ownerSession
	for _, session := range t.owner.sessions.All() {
		switch {
		case session == nil:
		case session.transfer != nil:
			running++
		case session.chunksSkipped && slices.ContainsFunc(session.View.Learners, t.isFull):
		case !session.serving || len(session.View.Learners) == 0 || t.IsCopied(session.ArcView):
		case slices.ContainsFunc(session.View.Learners, t.hasUnknownFeatures):
			for _, learner := range session.View.Learners {
				t.health.Probe(learner.Peer)
			}
		default:
			waiting = append(waiting, session)
		}
	}
	for _, session := range waiting {
		if running >= maxConcurrentTransfers || running > 0 && t.shouldThrottle(session) {
			return
		}
		running++
		session.chunksSkipped = false
		session.transfer = &snapshotTransfer{remaining: session.Arc, learners: session.streams[len(session.View.Holders):]}
		t.transferChunk(session)
	}
}

func (t *Transfers) hasUnknownFeatures(m view.ReplicaID) bool {
	return t.health.State(m.Peer) == health.StateUnknown
}

// shouldThrottle reports whether the transfer must yield to requests. A transfer that restores a lost
// copy is never throttled.
func (t *Transfers) shouldThrottle(session *ownerSession) bool {
	return t.HasRecentRequests() && len(session.View.Holders) >= t.copies &&
		t.health.MaxRoundTrip(view.PeerIDs(session.View.Learners))-t.health.SchedulingDelay() < maxThrottledRoundTrip
}

func (t *Transfers) transferChunk(session *ownerSession) {
	transfer := session.transfer
	transfer.changed = map[string]*Change{}
	for key, op := range session.latestOps {
		transfer.changed[key] = op.state
	}
	var entries []store.Entry
	var buckets []Bucket
	arc, limit := transfer.remaining, store.Limit{Entries: maxChunkKeys, Bytes: maxChunkBytes}
	transfer.chunkStartedAt = t.loop.Now().Mono
	if t.shouldThrottle(session) {
		limit.Entries = min(max(minThrottledChunkKeys, int(t.lastChunkDuration/throttledTimePerKey)), maxThrottledChunkKeys)
	}
	skipDiff := transfer.skipDiffChunks > 0 && !slices.ContainsFunc(session.View.Learners, t.isFull)
	t.owner.readInSession(session, func(reader store.Reader) (err error) {
		entries, arc.To, err = reader.Scan(arc, limit)
		if !skipDiff {
			buckets = splitIntoBuckets(entries, arc.To)
		}
		return err
	}, func() {
		payload := &RangePayload{Arc: arc, Buckets: buckets, DedupRecords: t.dedup.list(arc.Contains)}
		t.owner.replicatePrefixes(session, transfer.learners, payload)
		record := &Record{Kind: RecordCompare, RangePayload: payload}
		if skipDiff {
			transfer.skipDiffChunks--
			t.owner.replicateRecord(session, transfer.learners, &pendingOp{record: record})
			t.sendChunk(session, payload, entries, func(int) []keyspace.Arc { return []keyspace.Arc{arc} })
			return
		}
		// Keys written in this session are already replicated to the learners, so the fingerprints may safely
		// predate the comparison.
		t.owner.requestScan(session, transfer.learners, record, t.transferChunk, func(responses []*ScanResponse) {
			hasMatchingBucket := func(response *ScanResponse) bool { return len(response.Differing) < len(buckets) }
			if len(buckets) >= minBucketsToSkipDiff && !slices.ContainsFunc(responses, hasMatchingBucket) {
				transfer.skipDiffChunks = skipDiffChunkCount
			}
			t.sendChunk(session, payload, entries, func(learner int) []keyspace.Arc {
				// A full learner receives only chunks that do not increase its disk usage.
				if response := responses[learner]; len(response.Differing) > 0 && t.isFull(session.View.Learners[learner]) && response.HeldBytes < countBytes(entries) {
					session.chunksSkipped = true
					return nil
				}
				return mergeDifferingBuckets(payload, responses[learner].Differing)
			})
		})
	})
}

func countBytes(entries []store.Entry) (total int64) {
	for i := range entries {
		total += int64(len(entries[i].Key) + len(entries[i].Value))
	}
	return total
}

func (t *Transfers) sendChunk(session *ownerSession, chunk *RangePayload, entries []store.Entry, missingArcs func(learner int) []keyspace.Arc) {
	transfer := session.transfer
	newest := mergeChanges(chunk.Arc, entries, transfer.changed)
	transfer.changed = nil
	for i, learner := range transfer.learners {
		for _, arc := range missingArcs(i) {
			inside := sliceToArc(newest, arc)
			transfer.sentKeyCount += int64(len(inside))
			t.sendSnapshotRecords(session, learner, arc, inside)
		}
	}
	if chunk.Arc.To == session.Arc.To && !session.chunksSkipped {
		t.sendSnapshotEnd(session)
	}
	t.owner.replicateRecord(session, transfer.learners, &pendingOp{record: &Record{Kind: RecordBarrier}, done: func() {
		if chunk.Arc.To != session.Arc.To {
			transfer.remaining.From = chunk.Arc.To
			t.scheduleNextChunk(session, len(entries))
			return
		}
		session.transfer = nil
		if !session.chunksSkipped {
			t.copiedEpochs.Set(session.Arc, session.View.Epoch)
			t.loop.Publish(Progressed{})
		}
		t.start()
	}})
}

// sendSnapshotEnd lets the learners rank their copies as complete before they can be promoted.
func (t *Transfers) sendSnapshotEnd(session *ownerSession) {
	for _, learner := range session.transfer.learners {
		if RecordSnapshotEnd.isSupported(t.health.Features(learner.replica.Peer)) {
			record := &Record{Kind: RecordSnapshotEnd, RangePayload: &RangePayload{Arc: session.Arc}}
			t.owner.replicateRecord(session, []*replicationStream{learner}, &pendingOp{record: record})
		}
	}
}

// scheduleNextChunk continues the transfer after a chunk of keyCount keys.
func (t *Transfers) scheduleNextChunk(session *ownerSession, keyCount int) {
	t.lastChunkDuration = t.loop.Since(session.transfer.chunkStartedAt)
	budget := time.Duration(keyCount) * throttledTimePerKey
	delay := budget - t.lastChunkDuration
	if delay < 0 && keyCount >= maxThrottledChunkKeys {
		// Even the largest chunks miss the target rate, so the machines are saturated. Back off.
		delay = time.Duration(float64(t.lastChunkDuration) * min(float64(t.lastChunkDuration)/float64(budget), maxThrottleDelayFactor))
	}
	if !t.shouldThrottle(session) || delay <= 0 {
		t.transferChunk(session)
		return
	}
	t.loop.After(delay, func() {
		if !session.ended {
			t.transferChunk(session)
		}
	})
}

// sendSnapshotRecords replaces the contents of arc on learner with changes. Each record clears only
// the points that it rewrites, so an interrupted transfer leaves no gap in a complete copy that the
// learner already had.
func (t *Transfers) sendSnapshotRecords(session *ownerSession, learner *replicationStream, arc keyspace.Arc, changes []Change) {
	for more := true; more; {
		n := 0
		for size := 0; n < len(changes) && (size < 2*maxChunkBytes || changes[n].Point == changes[n-1].Point); n++ {
			size += entrySize(&changes[n].Entry)
		}
		part := arc
		more = n < len(changes)
		if more {
			part.To = changes[n-1].Point
		}
		t.owner.replicateRecord(session, []*replicationStream{learner}, &pendingOp{record: &Record{Kind: RecordSnapshotChunk, RangePayload: &RangePayload{Arc: part, Changes: changes[:n]}}})
		arc.From, changes = part.To, changes[n:]
	}
}

// mergeChanges applies changed to entries and returns the keys that exist in arc, in clockwise order.
func mergeChanges(arc keyspace.Arc, entries []store.Entry, changed map[string]*Change) []Change {
	newest := make([]Change, 0, len(entries))
	for _, e := range entries {
		if changed[e.Key] == nil {
			newest = append(newest, Change{Entry: e})
		}
	}
	unchanged := len(newest)
	for _, change := range changed {
		if !change.Absent && arc.Contains(change.Point) {
			newest = append(newest, *change)
			newest[len(newest)-1].Value = slices.Clip(change.Value)
		}
	}
	if len(newest) == unchanged {
		return newest
	}
	first := arc.First()
	slices.SortFunc(newest, func(a, b Change) int {
		return cmp.Or(a.Point.Sub(first).Compare(b.Point.Sub(first)), cmp.Compare(a.Key, b.Key))
	})
	return newest
}

// sliceToArc returns the subslice of changes, which is in clockwise order, that lies in arc.
func sliceToArc(changes []Change, arc keyspace.Arc) []Change {
	for len(changes) > 0 && !arc.Contains(changes[0].Point) {
		changes = changes[1:]
	}
	n := 0
	for n < len(changes) && arc.Contains(changes[n].Point) {
		n++
	}
	return changes[:n]
}

// A TransferStatus is the state of one arc's snapshot transfer.
type TransferStatus struct {
	view.ArcView
	Done    float64 // the transferred fraction of the arc
	Keys    int64   // the number of keys sent
	Waiting string  // why the transfer is not running, if it is incomplete
}

// List returns the status of each arc that this peer owns and that has learners.
func (t *Transfers) List() (transfers []TransferStatus) {
	needsTransfer := func(v *view.View) bool { return v.Owner() == t.self && len(v.Learners) > 0 }
	for _, arcView := range t.table.Local().Select(keyspace.Arc{}, needsTransfer) {
		for arc, session := range t.owner.sessions.In(arcView.Arc) {
			transfer := TransferStatus{Arc: arc, View: arcView.View}
			switch {
			case t.IsCopied(transfer.ArcView):
				transfer.Done = 1
			case session == nil:
				transfer.Waiting = "a replica is unreachable or has restarted"
			case !session.serving:
				transfer.Waiting = "the replicas are repairing dirty keys"
			case session.transfer == nil && session.chunksSkipped:
				transfer.Waiting = "a learner is full"
			case session.transfer == nil:
				transfer.Waiting = "queued behind other transfers"
			default:
				transfer.Done, transfer.Keys = 1-session.transfer.remaining.Share()/session.Arc.Share(), session.transfer.sentKeyCount
			}
			transfers = append(transfers, transfer)
		}
	}
	return transfers
}
