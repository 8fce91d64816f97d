// Package storetest has the conformance tests that every storage engine must pass, and the fixtures
// that the engines' own tests share.
package storetest

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/trie"
)

// An Engine describes the implementation under test.
type Engine[S store.Store] struct {
	// Open returns an empty store, and registers its cleanup with t.
	Open func(t Tester) S
	// Flush, if set, moves all entries out of the engine's buffers and caches.
	Flush func(t Tester, s S)
	// Reopen, if set, closes s, without a flush if killed, and opens the same data again.
	Reopen func(t Tester, s S, killed bool) S
	// ValueSizes are the sizes in bytes at which the engine stores a value differently.
	ValueSizes []int
	// LargeArcKeys is the key count above which the engine clears an arc in bulk.
	LargeArcKeys int
}

// Run runs the conformance tests as subtests of t.
func Run[S store.Store](t *testing.T, engine Engine[S]) {
	t.Run("MatchesModel", engine.testMatchesModel)
	t.Run("LargestKeysAndValues", engine.testLargestKeysAndValues)
	t.Run("ClearOfLargeArcPreservesBatchOrder", engine.testClearOfLargeArcPreservesBatchOrder)
	t.Run("CountsFollowGrowthAndShrinkage", engine.testCountsFollowGrowthAndShrinkage)
	t.Run("PatchesOfOneValue", engine.testPatchesOfOneValue)
	t.Run("ReadersNeverSeePartialBatch", engine.testReadersNeverSeePartialBatch)
	t.Run("WriteDoesNotModifyReturnedValues", engine.testWriteDoesNotModifyReturnedValues)
	t.Run("CommitDoesNotPinTheCallersBuffer", engine.testCommitDoesNotPinTheCallersBuffer)
}

func (engine Engine[S]) testLargestKeysAndValues(t *testing.T) {
	s := engine.Open(t)
	entries := append(MakeEntries(0, 3, 10), MakeEntry(3, 16<<20))
	for i := range entries {
		entries[i].Key = strings.Repeat("\xff\x00", 32<<10)[:64<<10-i]
	}
	AssertNoError(t, s.Commit(MakePutBatch(entries...)))
	if engine.Flush != nil {
		engine.Flush(t, s)
	}
	AssertEntriesEqual(t, "contents", ScanAll(t, s), SortClockwise(WholeRing, entries))
}

func (engine Engine[S]) testClearOfLargeArcPreservesBatchOrder(t *testing.T) {
	s := engine.Open(t)
	stored := MakePutBatch(WithExpiry(1, MakeEntries(0, 3*engine.LargeArcKeys, 1))...)
	mixed := MakePutBatch(MakeEntries(-100, 50, 1)...)
	mixed.Clear(keyspace.Arc{From: keyspace.Point{0x40}, To: keyspace.Point{0x30}})
	for _, e := range MakeEntries(-50, 100, 2) {
		mixed.Put(e)
	}
	mixed.Clear(keyspace.Arc{From: keyspace.Point{0x80}, To: keyspace.Point{0x90}})

	expected := NewModel()
	for _, b := range []*store.Batch{stored, mixed} {
		AssertNoError(t, s.Commit(b))
		expected.Commit(b)
		expected.AssertCountsMatch(t, s, 1, WholeRing)
	}
	expected.AssertExpiredMatch(t, s, 1, WholeRing, math.MaxInt)
	expected.AssertContents(t, s)
}

// The store grows far enough to split and merge the units in which an engine keeps its counts.
func (engine Engine[S]) testCountsFollowGrowthAndShrinkage(t *testing.T) {
	s, model, random := engine.Open(t), NewModel(), rand.New(rand.NewPCG(1, 2))
	drawArc := func() keyspace.Arc {
		return keyspace.Arc{From: MakeEntry(random.IntN(100), 0).Point, To: MakeEntry(random.IntN(100), 0).Point}
	}
	for round := range 9 {
		entries := MakeEntries(round%3*engine.LargeArcKeys, 2*engine.LargeArcKeys, round)
		for i := range entries {
			e := &entries[i]
			e.Key, e.Expires = store.QualifyKey(store.Namespace(e.Point[1]%3), e.Key), random.Int64N(3)
		}
		b := MakePutBatch(entries...)
		if round >= 6 {
			b = MakeDeleteBatch(entries...)
		} else if round%2 == 1 {
			b.Clear(drawArc())
		}
		AssertNoError(t, s.Commit(b))
		model.Commit(b)
		model.AssertCountsMatch(t, s, 1, drawArc())
		if engine.Reopen != nil && round%2 == 1 {
			s = engine.Reopen(t, s, round%4 == 1)
		}
		model.AssertCountsMatch(t, s, 1, WholeRing)
		model.AssertExpiredMatch(t, s, 1, drawArc(), math.MaxInt)
	}
}

// The value grows through every size class, and no patch may change a value that was read before.
func (engine Engine[S]) testPatchesOfOneValue(t *testing.T) {
	s, random := engine.Open(t), rand.New(rand.NewPCG(1, 2))
	e := MakeEntry(0, 0)
	AssertNoError(t, s.Commit(MakePutBatch(e)))
	var previous store.Entry
	for i := range 400 {
		patch := MakeEntry(i, random.IntN(4)*random.IntN(1+2*i))
		patch.Point, patch.Key = e.Point, e.Key
		size := len(e.Value)
		offset := [...]int{size, size, size, size, size + 20*i, max(0, size-100), random.IntN(size + 1)}[random.IntN(7)]
		AssertNoError(t, s.Commit(MakePatchBatch(patch, offset)))
		AssertEqual(t, "the earlier read is unchanged", bytes.Equal(previous.Value, e.Value), true)
		e = e.Patched(&patch, offset)
		if engine.Reopen != nil && i%90 == 89 {
			s = engine.Reopen(t, s, true)
		} else if engine.Flush != nil && i%30 == 0 {
			engine.Flush(t, s)
		}
		var err error
		previous, _, err = s.Get(e.Point, e.Key)
		AssertNoError(t, err)
		AssertEntriesEqual(t, "Get", []store.Entry{previous}, []store.Entry{e})
		_ = append(previous.Value, 0xff) // must not reach the capacity that the engine appends into
	}
}

func (engine Engine[S]) testReadersNeverSeePartialBatch(t *testing.T) {
	s := engine.Open(t)
	entries := WithExpiry(1, MakeEntries(0, 2*trie.SplitThreshold, 10))
	var replaceAll store.Batch
	replaceAll.Clear(WholeRing)
	for _, e := range entries {
		replaceAll.Put(e)
	}
	AssertNoError(t, s.Commit(&replaceAll))

	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	for _, e := range entries[:2] {
		readers.Go(func() {
			for !done.Load() {
				_, found, getErr := s.Get(e.Point, e.Key)
				expired, expiredErr := s.Expired([]keyspace.Arc{WholeRing}, 1, len(entries))
				if !found || len(expired) != len(entries) {
					t.Errorf("found %v (%v) and %d expired (%v)", found, getErr, len(expired), expiredErr)
					return
				}
			}
		})
	}
	for range 50 {
		AssertNoError(t, s.Commit(&replaceAll))
	}
}

func (engine Engine[S]) testWriteDoesNotModifyReturnedValues(t *testing.T) {
	s := engine.Open(t)
	for _, size := range []int{10, trie.MaxInlineValue, trie.MaxInlineValue + 1} {
		e, next := MakeEntry(0, size), MakeEntry(0, size)
		clear(next.Value)
		AssertNoError(t, s.Commit(MakePutBatch(e)))
		got, _, err := s.Get(e.Point, e.Key)
		AssertNoError(t, err)
		read := append(ScanAll(t, s), got)
		AssertNoError(t, s.Commit(MakePutBatch(next)))
		AssertEntriesEqual(t, "read before", read, []store.Entry{e, e})
		AssertEntriesEqual(t, "read after", ScanAll(t, s), []store.Entry{next})
	}
}

func (engine Engine[S]) testCommitDoesNotPinTheCallersBuffer(t *testing.T) {
	s := engine.Open(t)
	e := MakeEntry(0, 10)
	AssertNoError(t, s.Commit(MakePutBatch(e)))
	clear(e.Value)
	AssertEntriesEqual(t, "contents", ScanAll(t, s), MakeEntries(0, 1, 10))
}
