package memstore

import (
	"runtime"
	"testing"

	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/storetest"
	"github.com/rondo/rondo/store/internal/trie"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, storetest.Engine[*Store]{
		Open:         func(storetest.Tester) *Store { return New(0) },
		LargeArcKeys: 16 * trie.SplitThreshold,
	})
}

func TestCommitOverwritesWithoutAllocating(t *testing.T) {
	m, entries := New(0), storetest.MakeEntries(0, 1000, 100)
	b := storetest.MakePutBatch(entries...)
	storetest.AssertNoError(t, m.Commit(b))
	storetest.AssertEqual(t, "allocations", testing.AllocsPerRun(10, func() { storetest.AssertNoError(t, m.Commit(b)) }), 0)
}

func TestEntriesUseFewHeapObjects(t *testing.T) {
	countHeapObjects := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapObjects)
	}
	m, before := New(0), countHeapObjects()
	storetest.AssertNoError(t, m.Commit(storetest.MakePutBatch(storetest.MakeEntries(0, 100_000, 100)...)))
	if used := countHeapObjects() - before; used > m.entries.Usage(storetest.WholeRing).Keys/8 {
		t.Errorf("%d entries use %d heap objects", m.entries.Usage(storetest.WholeRing).Keys, used)
	}
}

func measureLiveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only moves pooled objects to the victim cache
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestHeapEstimateIsAccurate(t *testing.T) {
	const maxBytes = 32 << 20
	m, before := New(maxBytes), measureLiveHeap()
	for i := 0; !m.Full(); i += 1000 {
		storetest.AssertNoError(t, m.Commit(storetest.MakePutBatch(storetest.MakeEntries(i, 1000, 100)...)))
	}
	used := measureLiveHeap() - before
	if perEntry := used / m.entries.Usage(storetest.WholeRing).Keys; used < maxBytes*9/10 || used > maxBytes*11/10 || perEntry > 185 {
		t.Errorf("maxBytes=%d: heap use is %d bytes, or %d per entry", maxBytes, used, perEntry)
	}

	storetest.AssertNoError(t, m.Commit(storetest.MakeDeleteBatch(storetest.ScanAll(t, m)...)))
	if remaining := measureLiveHeap() - before; remaining > maxBytes/100 {
		t.Errorf("an emptied store still uses %d bytes", remaining)
	}
	storetest.AssertEqual(t, "full when emptied", m.Full(), false)
}

func TestFullCountsRecordsOnce(t *testing.T) {
	m := New(1000)
	for _, size := range []int{900, 900, 1100, 10} {
		var b store.Batch
		b.PutRecord("views", make([]byte, size))
		storetest.AssertNoError(t, m.Commit(&b))
		storetest.AssertEqual(t, "full", m.Full(), size > 1000)
	}
}

func TestCloneIsIndependent(t *testing.T) {
	m, entries := New(0), storetest.MakeEntries(0, 500, 10)
	b := storetest.MakePutBatch(entries...)
	b.PutRecord("key", []byte("secret"))
	storetest.AssertNoError(t, m.Commit(b))
	clone := m.Clone()

	b = storetest.MakeDeleteBatch(entries[:250]...)
	b.DeleteRecord("key")
	storetest.AssertNoError(t, m.Commit(b))
	storetest.AssertEntriesEqual(t, "the clone", storetest.ScanAll(t, clone), storetest.SortClockwise(storetest.WholeRing, entries))
	records, err := clone.Records("")
	storetest.AssertNoError(t, err)
	storetest.AssertEqual(t, "records in the clone", len(records), 1)
}

func TestAppendsAllocateInProportionToTheirSize(t *testing.T) {
	m, patch := New(0), storetest.MakeEntry(0, 100)
	storetest.AssertNoError(t, m.Commit(storetest.MakePutBatch(patch)))
	const finalSize = 1 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for size := len(patch.Value); size < finalSize; size += len(patch.Value) {
		storetest.AssertNoError(t, m.Commit(storetest.MakePatchBatch(patch, size)))
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16*finalSize {
		t.Errorf("growing a value to %d bytes allocated %d", finalSize, allocated)
	}
}

func TestClonesAppendIndependently(t *testing.T) {
	m, e := New(0), storetest.MakeEntry(0, 1000)
	appendByte := func(s *Store, offset int, value byte) {
		storetest.AssertNoError(t, s.Commit(storetest.MakePatchBatch(store.Entry{Point: e.Point, Key: e.Key, Value: []byte{value}}, offset)))
	}
	storetest.AssertNoError(t, m.Commit(storetest.MakePutBatch(e)))
	appendByte(m, 1000, 1)
	clone := m.Clone()
	appendByte(m, 1001, 2)
	appendByte(clone, 1001, 3)
	storetest.AssertEqual(t, "the original's last byte", storetest.ScanAll(t, m)[0].Value[1001], 2)
}
