package storetest

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// A Model is the reference implementation of a store.
type Model struct {
	entries map[entryID]store.Entry
	records map[string][]byte
	written map[entryID]bool // every key ever written
}

type entryID struct {
	point keyspace.Point
	key   string
}

// NewModel returns an empty Model.
func NewModel() *Model {
	return &Model{map[entryID]store.Entry{}, map[string][]byte{}, map[entryID]bool{}}
}

// Commit applies b to the model.
func (m *Model) Commit(b *store.Batch) {
	for _, c := range b.Changes() {
		switch e := c.Entry; c.Kind {
		case store.ChangePut:
			m.entries[entryID{e.Point, e.Key}], m.written[entryID{e.Point, e.Key}] = e, true
		case store.ChangePatch:
			if old, found := m.entries[entryID{e.Point, e.Key}]; found {
				m.entries[entryID{e.Point, e.Key}] = old.Patched(&e, int(c.Offset))
			}
		case store.ChangeDelete:
			delete(m.entries, entryID{e.Point, e.Key})
		case store.ChangeClear:
			maps.DeleteFunc(m.entries, func(id entryID, _ store.Entry) bool { return c.Arc.Contains(id.point) })
		case store.ChangePutRecord:
			m.records[e.Key] = e.Value
		case store.ChangeDeleteRecord:
			delete(m.records, e.Key)
		}
	}
}

func (m *Model) entriesIn(arc keyspace.Arc) []store.Entry {
	return SortClockwise(arc, slices.DeleteFunc(slices.Collect(maps.Values(m.entries)),
		func(e store.Entry) bool { return !arc.Contains(e.Point) }))
}

// SortClockwise sorts entries as a scan of arc returns them.
func SortClockwise(arc keyspace.Arc, entries []store.Entry) []store.Entry {
	first := arc.First()
	slices.SortFunc(entries, func(a, b store.Entry) int {
		return cmp.Or(a.Point.Sub(first).Compare(b.Point.Sub(first)), strings.Compare(a.Key, b.Key))
	})
	return entries
}

func (m *Model) scan(arc keyspace.Arc, limit store.Limit) (entries []store.Entry, through keyspace.Point) {
	size := 0
	for _, e := range m.entriesIn(arc) {
		full := limit.Entries > 0 && len(entries) >= limit.Entries || limit.Bytes > 0 && size >= limit.Bytes
		if full && e.Point != through {
			return entries, through
		}
		if limit.KeysOnly {
			e.Value = nil
		}
		entries, size, through = append(entries, e), size+len(e.Key)+len(e.Value), e.Point
	}
	return entries, arc.To
}

// AssertExpiredMatch checks s.Expired against the model.
func (m *Model) AssertExpiredMatch(t Tester, s store.Reader, now int64, arc keyspace.Arc, limit int) {
	t.Helper()
	all := slices.DeleteFunc(m.entriesIn(arc), func(e store.Entry) bool { return !e.ExpiredAt(now) })
	got, err := s.Expired([]keyspace.Arc{arc}, now, limit)
	AssertNoError(t, err)
	AssertEqual(t, "number expired", len(got), min(limit, len(all)))
	returned := map[entryID]bool{}
	for _, e := range got {
		returned[entryID{e.Point, e.Key}] = true
	}
	var expected []store.Entry
	for _, e := range all {
		if returned[entryID{e.Point, e.Key}] {
			expected = append(expected, store.Entry{Point: e.Point, Key: e.Key, Expires: e.Expires})
		}
	}
	AssertEntriesEqual(t, "Expired", SortClockwise(arc, got), expected)
}

// AssertCountsMatch checks s.Usage and s.CountKeys against the model.
func (m *Model) AssertCountsMatch(t Tester, s store.Reader, now int64, arc keyspace.Arc) {
	t.Helper()
	var expectedUsage store.Usage
	expectedCounts := map[store.Namespace]int64{}
	for _, e := range m.entries {
		if arc.Contains(e.Point) {
			expectedUsage = store.Usage{Keys: expectedUsage.Keys + 1, Bytes: expectedUsage.Bytes + int64(len(e.Key)+len(e.Value))}
			if namespace, _ := store.SplitKey(e.Key); !e.ExpiredAt(now) {
				expectedCounts[namespace]++
			}
		}
	}
	counts, err := s.CountKeys([]keyspace.Arc{arc}, now)
	AssertNoError(t, err)
	for i := range 256 {
		if got, expected := counts.At(store.Namespace(i)), expectedCounts[store.Namespace(i)]; got != expected {
			t.Fatalf("CountKeys: got %d keys in namespace %d, expected %d", got, i, expected)
		}
	}
	usage, err := s.Usage(arc)
	AssertNoError(t, err)
	AssertEqual(t, "Usage", usage, expectedUsage)
}

// AssertRecordsMatch checks s.Records against the model.
func (m *Model) AssertRecordsMatch(t Tester, s store.Reader, prefix string) {
	got, err := s.Records(prefix)
	AssertNoError(t, err)
	expected := slices.DeleteFunc(slices.Sorted(maps.Keys(m.records)),
		func(name string) bool { return !strings.HasPrefix(name, prefix) })
	if !slices.EqualFunc(got, expected, func(r store.Record, name string) bool {
		return r.Name == name && bytes.Equal(r.Data, m.records[name])
	}) {
		t.Fatalf("Records: got %.20q, expected those named %q", got, expected)
	}
}

// AssertContents checks that s has exactly the model's entries.
func (m *Model) AssertContents(t Tester, s store.Reader) {
	t.Helper()
	AssertEntriesEqual(t, "contents", ScanAll(t, s), m.entriesIn(WholeRing))
}
