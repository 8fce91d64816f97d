package replica

import (
	"encoding/binary"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// Keys that share a bucket look changed when one of them changes, which only causes a retry.
const (
	changeBucketCount = 1 << 14
	deleteBucketCount = 1 << 12
)

// hashPoint uses the last bytes, because the points of one arc share the first.
func hashPoint(p keyspace.Point) uint16 { return binary.BigEndian.Uint16(p[len(p)-2:]) }

func (f *Follower) changeCount(p keyspace.Point) *uint32 {
	return &f.changeCounts[hashPoint(p)%changeBucketCount]
}

// absentVersion returns the version of an absent key at p, or zero if the epoch has had no owner session. It is
// the same on every holder, and changes with each delete of the key. Each delete increments the counter from
// which the owner takes session IDs, so sessions share no version.
func (f *Follower) absentVersion(p keyspace.Point) store.Version {
	s := f.sessions.At(p)
	if s == nil {
		return store.Version{}
	}
	version := store.Version{Epoch: s.epoch, Counter: s.id}
	if s.deleteCounts != nil {
		version.Counter += uint64(s.deleteCounts[hashPoint(p)%deleteBucketCount])
	}
	return version
}

func (f *Follower) markDirty(s *followerSession, point keyspace.Point, key string) {
	flag := f.dirty.slab.new(dirtyFlag{key: key, point: point, session: s, recordIndex: s.inbound.appliedIndex})
	f.dirty.set(flag)
	s.inbound.dirtyFlags = append(s.inbound.dirtyFlags, flag)
	*f.changeCount(point)++
}

func (f *Follower) applyWrite(s *followerSession, change *Change) {
	f.markDirty(s, change.Point, change.Key)
	f.storeChange(change)
	if change.Absent {
		if s.deleteCounts == nil {
			s.deleteCounts = new([deleteBucketCount]uint32)
		}
		s.deleteCounts[hashPoint(change.Point)%deleteBucketCount]++
	}
}

func (f *Follower) storeChange(change *Change) {
	switch batch := f.loop.Disk.Batch(); {
	case change.Absent:
		batch.Delete(change.Point, change.Key)
	case change.IsPatch:
		batch.Patch(change.Entry, change.Offset)
	default:
		batch.Put(change.Entry)
	}
}

func (f *Follower) addDedupRecord(record *Record, point keyspace.Point) {
	if record.Session != 0 {
		f.dedup.add(DedupRecord{record.Session, record.Seq, point, record.Results})
	}
}

func (f *Follower) applyResolve(s *followerSession, record *Record) {
	intent := f.intents.findStored(record.Vote)
	if intent == nil {
		return
	}
	if record.Resolution == IntentCommitted && intent.Write != nil {
		f.applyWrite(s, intent.Write)
	} else {
		f.markDirty(s, intent.Point, intent.Key)
	}
	f.addDedupRecord(record, intent.Point)
	f.intents.resolve(intent, record.Resolution)
}

func (f *Follower) applyRepair(s *followerSession, repair *RangePayload) {
	f.repairCount++
	for i := range repair.Changes {
		change := &repair.Changes[i]
		f.markDirty(s, change.Point, change.Key)
		f.storeChange(change)
	}
	f.dedup.replace(newPointFilter(repair.Changes), append(s.prefix.DedupRecords, repair.DedupRecords...))
	f.intents.deleteMatching(newKeyFilter(repair.Changes))
	for _, intent := range append(s.prefix.Intents, repair.Intents...) {
		f.intents.add(&intent, s)
	}
	s.prefix = RangePayload{}
}
