package replica

import (
	"maps"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

// DedupWindow is how long after an attempt its router may treat a missing dedup record as proof that
// the attempt had no effect. Replicas retain unreleased records for twice as long, so clock rates need
// only be roughly equal.
const DedupWindow = 30 * time.Second

// A dedupTable has the results of the writes that this data replica has applied, until their routers
// release them.
type dedupTable struct {
	loop      *eventloop.Loop
	pages     *pageWriter
	bySession map[uint64][]*dedupEntry
	slab      slab[dedupEntry]
}

type dedupEntry struct {
	DedupRecord
	page    *page // nil once dropped
	addedAt time.Duration
}

func (t *dedupTable) add(dedupRecord DedupRecord) {
	entry := t.slab.new(dedupEntry{DedupRecord: dedupRecord, page: t.pages.pinCurrentPage(dedupRecord.Results.Len()), addedAt: t.loop.Now().Mono})
	if !t.pages.volatile {
		entry.page.dedupRecords = append(entry.page.dedupRecords, entry)
	}
	t.bySession[entry.Session] = append(t.bySession[entry.Session], entry)
}

func (t *dedupTable) find(session, seq uint64) *DedupRecord {
	for _, entry := range t.bySession[session] {
		if entry.Seq == seq {
			return &entry.DedupRecord
		}
	}
	return nil
}

func (t *dedupTable) listSessionIDs() []uint64 { return slices.Sorted(maps.Keys(t.bySession)) }

func (t *dedupTable) list(containsPoint func(keyspace.Point) bool) (dedupRecords []DedupRecord) {
	for _, session := range t.listSessionIDs() {
		for _, entry := range t.bySession[session] {
			if containsPoint(entry.Point) {
				dedupRecords = append(dedupRecords, entry.DedupRecord)
			}
		}
	}
	return dedupRecords
}

// replace replaces the dedup records at the points matched by containsPoint.
func (t *dedupTable) replace(containsPoint func(keyspace.Point) bool, dedupRecords []DedupRecord) {
	t.deleteDurably(func(entry *dedupEntry) bool { return containsPoint(entry.Point) })
	for _, dedupRecord := range dedupRecords {
		t.add(dedupRecord)
	}
}

// deleteDurably deletes the matching records and rewrites their pages: the dedup record of
// a reverted write must not reappear after a crash.
func (t *dedupTable) deleteDurably(match func(*dedupEntry) bool) {
	for _, session := range t.listSessionIDs() {
		for _, entry := range t.bySession[session] {
			if match(entry) {
				t.pages.scheduleSave(entry.page)
			}
		}
		t.drop(session, match)
	}
}

func (t *dedupTable) release(m *Release) {
	t.drop(m.Session, func(entry *dedupEntry) bool {
		_, excepted := slices.BinarySearch(m.Except, entry.Seq)
		return entry.Seq < m.Below && !excepted
	})
}

func (t *dedupTable) expire() {
	t.deleteDurably(func(entry *dedupEntry) bool { return t.loop.Since(entry.addedAt) > 2*DedupWindow })
}

func (t *dedupTable) drop(session uint64, match func(*dedupEntry) bool) {
	entries := t.bySession[session]
	remaining := entries[:0]
	for _, entry := range entries {
		if match(entry) {
			t.pages.unpinPage(&entry.page)
			entry.Results = command.Results{} // the slab may outlive the entry
		} else {
			remaining = append(remaining, entry)
		}
	}
	clear(entries[len(remaining):])
	t.bySession[session] = remaining
	if len(remaining) == 0 {
		delete(t.bySession, session)
	}
}

func (t *dedupTable) count() (total int) {
	for _, entries := range t.bySession {
		total += len(entries)
	}
	return total
}
