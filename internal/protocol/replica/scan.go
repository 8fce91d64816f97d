package replica

import (
	"slices"
	"strings"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// Limits of one scan reply. The last entry may exceed maxScanBytes.
const (
	maxScanKeys  = 16 << 10
	maxScanBytes = 1 << 20
)

// scanKeys serves an OpScan, which must see every transaction that was committed before it arrived.
func (o *Owner) scanKeys(session *ownerSession, c call) {
	arc := keyspace.Arc{From: c.Point.Previous(), To: keyspace.LastPoint()}
	if !session.Arc.Whole() {
		arc = arc.Until(session.Arc.To)
	}
	if key, found := o.intents.findPendingWrite(arc, c.arrivedAt); found {
		o.locks.waitForIntent(key, c)
		return
	}
	if session.pendingCommits == 0 {
		o.readPage(session, c, arc)
		return
	}
	barrier := &pendingOp{record: &Record{Kind: RecordBarrier}, caller: c, done: func() { o.readPage(session, c, arc) }}
	o.replicateRecord(session, session.streams, barrier)
}

func (o *Owner) readPage(session *ownerSession, c call, arc keyspace.Arc) {
	limit := store.Limit{Entries: min(max(c.Limit, 1), maxScanKeys), Bytes: maxScanBytes, KeysOnly: !c.Values}
	namespace, prefix := store.SplitKey(c.Key)
	reply, now := new(Reply), o.loop.Now().UnixMilli()
	o.loop.Disk.Read(func(reader store.Reader) (err error) {
		reply.Entries, reply.Through, err = reader.Scan(arc, limit)
		reply.Entries = slices.DeleteFunc(reply.Entries, func(e store.Entry) bool {
			entryNamespace, key := store.SplitKey(e.Key)
			return e.ExpiredAt(now) || entryNamespace != namespace || !strings.HasPrefix(key, prefix)
		})
		return err
	}, func() {
		if session.ended {
			o.rejectCall(c)
		} else {
			o.replyAfterBarrier(session, c, reply)
		}
	})
}
