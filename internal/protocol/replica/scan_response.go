package replica

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/view"
)

// A ScanResponse is not retransmitted. If one is missing scanResponseTimeout after its record commits,
// the scan is retried with twice the timeout.
const (
	scanResponseTimeout = time.Second
	maxBackoffExponent  = 5
)

// A pendingScan is a record that awaits a ScanResponse from each stream's replica: a RecordBeginSession or
// a RecordCompare.
type pendingScan struct {
	streams       []*replicationStream
	recordIndexes []uint64        // the record's index in each stream
	responses     []*ScanResponse // one per stream
	missingCount  int
	committed     bool
	done          func([]*ScanResponse)
}

// requestScan replicates record, and calls done once it is committed and all replicas have responded.
// If a response times out, it calls onTimeout instead.
func (o *Owner) requestScan(session *ownerSession, streams []*replicationStream, record *Record, onTimeout func(*ownerSession), done func([]*ScanResponse)) {
	scan := &pendingScan{streams: streams, responses: make([]*ScanResponse, len(streams)), missingCount: len(streams), done: done}
	session.pendingScan = scan
	for _, stream := range streams {
		scan.recordIndexes = append(scan.recordIndexes, stream.lastIndex()+1)
		stream.pendingScans[stream.lastIndex()+1] = scan
	}
	o.replicateRecord(session, streams, &pendingOp{record: record, done: func() {
		scan.committed = true
		scan.finishIfComplete()
		if scan.missingCount > 0 {
			o.loop.After(scanResponseTimeout<<min(session.scanTimeoutCount, maxBackoffExponent), func() {
				if scan.missingCount > 0 && !session.ended {
					session.scanTimeoutCount++
					scan.cancel()
					onTimeout(session)
				}
			})
		}
	}})
}

// HandleScanResponse records one data replica's response to a pending scan.
func (o *Owner) HandleScanResponse(from view.ReplicaID, m *ScanResponse) {
	stream := o.findStream(from, m.StreamID)
	if stream == nil || stream.pendingScans[m.Record] == nil {
		return
	}
	scan := stream.pendingScans[m.Record]
	delete(stream.pendingScans, m.Record)
	for i := range scan.streams {
		if scan.streams[i] == stream {
			scan.responses[i] = m
		}
	}
	scan.missingCount--
	scan.finishIfComplete()
}

func (scan *pendingScan) finishIfComplete() {
	if scan.committed && scan.missingCount == 0 {
		scan.done(scan.responses)
	}
}

func (scan *pendingScan) cancel() {
	for i, stream := range scan.streams {
		delete(stream.pendingScans, scan.recordIndexes[i])
	}
}
