package pebblestore

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/storetest"
)

// workload returns batches that repeatedly change the same keys. On a small disk they overflow the
// write buffer, and trigger checkpoints, log recycling and compactions.
var workload = sync.OnceValue(func() (batches []*store.Batch) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 32 {
		b := storetest.MakeDeleteBatch(storetest.MakeEntries(random.IntN(500), 5, 0)...)
		for range 60 {
			e := storetest.MakeEntry(random.IntN(500), random.IntN(1200))
			e.Version.Epoch, e.Expires = uint64(i), int64(i%2)
			b.Put(e)
		}
		switch i % 10 {
		case 4:
			b.Put(storetest.MakeEntry(-1, 80<<10))
		case 8:
			b.Clear(keyspace.Arc{From: storetest.MakeEntry(i, 0).Point, To: storetest.MakeEntry(i, 0).Point.Add(keyspace.Point{0x20})})
		}
		large, small := storetest.MakeEntry(-1, random.IntN(1000)), storetest.MakeEntry(random.IntN(500), random.IntN(1000))
		large.Expires = int64(i % 3)
		b.Patch(large, 80<<10+500*i)
		b.Patch(small, random.IntN(1200))
		b.PutRecord(fmt.Sprint("page", i), []byte{byte(i)})
		b.DeleteRecord(fmt.Sprint("page", i-15))
		b.PutRecord("batches", []byte{byte(i + 1)})
		batches = append(batches, b)
	}
	return batches
})

// runWorkload commits the workload until the first error, counting batches in committed. It
// simulates one kill.
func runWorkload(disk vfs.FS, committed *atomic.Int64) error {
	const killedAfter = 28
	for batches := range slices.Chunk(workload(), killedAfter) {
		p, err := Open(testDataDir, Options{FS: disk})
		if err != nil {
			return err
		}
		for i := 0; i < len(batches) && err == nil; i++ {
			if err = p.Commit(batches[i]); err == nil {
				committed.Add(1)
			}
		}
		if len(batches) == killedAfter {
			err = errors.Join(err, p.release(), p.failure.err())
		}
		if err := errors.Join(err, p.Close()); err != nil {
			return err
		}
	}
	return nil
}

// assertAtomicBatches checks that disk has every committed batch, and no partial batch.
func assertAtomicBatches(t *testing.T, disk *vfs.MemFS, committed int64) {
	t.Helper()
	p, model := openOnFS(t, newSmallDisk(disk)), storetest.NewModel()
	count, err := p.Records("batches")
	storetest.AssertNoError(t, err)
	if len(count) > 0 {
		committed = max(committed, int64(count[0].Data[0]))
	}
	for _, b := range workload()[:committed] {
		model.Commit(b)
	}
	model.AssertRecordsMatch(t, p, "")
	model.AssertExpiredMatch(t, p, 1, storetest.WholeRing, math.MaxInt)
	model.AssertCountsMatch(t, p, 1, storetest.WholeRing)
	model.AssertContents(t, p)
	storetest.AssertNoError(t, p.Close())
}

func beforeEachWrite(disk vfs.FS, hook func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsRead || op.Kind == errorfs.OpFileClose {
			return nil
		}
		return hook(op)
	}))
}

// faultStride returns the sampling interval for injected faults. Short runs sample, because the
// race detector makes each fault about ten times slower.
func faultStride() int {
	if testing.Short() {
		return 7
	}
	return 1
}

// crashAtEachWrite calls onCrash before each write of run. Its clone argument returns the state of
// disk after a power failure at that moment.
func crashAtEachWrite(disk *vfs.MemFS, run func(vfs.FS), onCrash func(clone func() *vfs.MemFS)) {
	var mu sync.Mutex
	random, writes := rand.New(rand.NewPCG(1, 2)), 0
	run(beforeEachWrite(newSmallDisk(disk), func(op errorfs.Op) error {
		// Skip these frequent writes: the crash before their sync covers them.
		if op.Kind == errorfs.OpFileWrite && (strings.HasSuffix(op.Path, ".sst") || strings.HasSuffix(op.Path, blobSuffix)) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		if writes++; writes%faultStride() != 0 {
			return nil
		}
		onCrash(func() *vfs.MemFS {
			return disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random})
		})
		return nil
	}))
}

func TestPowerFailureAtAnyWrite(t *testing.T) {
	var committed atomic.Int64
	var checks []func()
	crashAtEachWrite(vfs.NewCrashableMem(), func(disk vfs.FS) { storetest.AssertNoError(t, runWorkload(disk, &committed)) }, func(clone func() *vfs.MemFS) {
		acknowledged := committed.Load()
		remaining := clone()
		checks = append(checks, func() { assertAtomicBatches(t, remaining, acknowledged) })
	})
	for i, check := range checks {
		check()
		checks[i] = nil
	}
}

func TestPowerFailureWhileReplayingUnsyncedBatch(t *testing.T) {
	disk, entries := vfs.NewCrashableMem(), storetest.MakeEntries(0, 600, 1000) // more than a memtable
	p := openOnFS(t, beforeEachWrite(newSmallDisk(disk), func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, logSuffix) {
			return syscall.EIO
		}
		return nil
	}))
	storetest.AssertErrorIs(t, p.Commit(storetest.MakePutBatch(entries...)), syscall.EIO)
	storetest.AssertErrorIs(t, p.Close(), syscall.EIO)

	var clones []*vfs.MemFS
	crashAtEachWrite(disk, func(disk vfs.FS) { storetest.AssertNoError(t, openOnFS(t, disk).Close()) }, func(clone func() *vfs.MemFS) { clones = append(clones, clone()) })
	for _, remaining := range clones {
		got, err := readAllEntries(newSmallDisk(remaining))
		storetest.AssertNoError(t, err)
		if len(got) > 0 {
			storetest.AssertEntriesEqual(t, "contents", got, storetest.SortClockwise(storetest.WholeRing, entries))
		}
	}
}

func TestDiskFullAtAnyWrite(t *testing.T) {
	// Writes to small files may succeed while writes to SSTables fail.
	for _, suffix := range []string{"", ".sst"} {
		for allowed := int64(0); ; allowed += 11 * int64(faultStride()) {
			var writes, committed atomic.Int64
			disk := vfs.NewCrashableMem()
			err := runWorkload(beforeEachWrite(newSmallDisk(disk), func(op errorfs.Op) error {
				if op.Kind != errorfs.OpLock && strings.HasSuffix(op.Path, suffix) && writes.Add(1) > allowed {
					return syscall.ENOSPC
				}
				return nil
			}), &committed)
			assertAtomicBatches(t, disk.CrashClone(vfs.CrashCloneCfg{}), committed.Load())
			if err == nil {
				storetest.AssertEqual(t, "batches committed without an error", int(committed.Load()), len(workload()))
				break
			}
			storetest.AssertErrorIs(t, err, syscall.ENOSPC)
		}
	}
}

func TestFailedSyncStopsTheStore(t *testing.T) {
	var failNextSync atomic.Bool
	fatal := make(chan error, 1)
	p, err := Open(testDataDir, Options{
		Fatal: func(err error) { fatal <- err },
		FS: beforeEachWrite(vfs.NewMem(), func(op errorfs.Op) error {
			if (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) && failNextSync.Swap(false) {
				return syscall.EIO
			}
			return nil
		}),
	})
	storetest.AssertNoError(t, err)
	failNextSync.Store(true)
	e := storetest.MakeEntry(0, 10)
	storetest.AssertErrorIs(t, p.Commit(storetest.MakePutBatch(e)), syscall.EIO)
	storetest.AssertErrorIs(t, <-fatal, syscall.EIO)

	// The disk has recovered, but its contents are unknown.
	storetest.AssertErrorIs(t, p.Commit(storetest.MakePutBatch(e)), syscall.EIO)
	_, _, err = p.Get(e.Point, e.Key)
	storetest.AssertErrorIs(t, err, syscall.EIO)
	storetest.AssertErrorIs(t, p.Close(), syscall.EIO)
}

// cloneAfterKill returns the state of disk after a process kill.
func cloneAfterKill(disk *vfs.MemFS) *vfs.MemFS {
	return disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
}

type corruptFunc func(t *testing.T, disk vfs.FS, path string)

func newCorruptFunc(edit func([]byte) []byte) corruptFunc {
	return func(t *testing.T, disk vfs.FS, path string) {
		data, err := readFile(disk, path)
		storetest.AssertNoError(t, err)
		if len(data) > 0 {
			storetest.AssertNoError(t, writeFile(disk, path, edit(data)))
		}
	}
}

func listCorruptions() map[string]corruptFunc {
	all := map[string]corruptFunc{
		"deleted": func(t *testing.T, disk vfs.FS, path string) { storetest.AssertNoError(t, disk.Remove(path)) },
		"emptied": newCorruptFunc(func([]byte) []byte { return nil }),
		"halved":  newCorruptFunc(func(data []byte) []byte { return data[:len(data)/2] }),
	}
	for percent := 0; percent <= 100; percent += 10 {
		all[fmt.Sprintf("flipped at %d%%", percent)] = newCorruptFunc(func(data []byte) []byte {
			data[(len(data)-1)*percent/100] ^= 0x40
			return data
		})
	}
	return all
}

func readAllEntries(disk vfs.FS) ([]store.Entry, error) {
	p, err := Open(testDataDir, Options{FS: disk})
	if err != nil {
		return nil, err
	}
	entries, _, err := p.Scan(storetest.WholeRing, store.Limit{})
	return entries, errors.Join(err, p.Close())
}

// openFilledStore returns an open store with an SSTable, a blob file and a short log.
func openFilledStore(t *testing.T, disk vfs.FS) (*Store, []store.Entry) {
	p, flushed, logged := openOnFS(t, disk), append(storetest.MakeEntries(0, 20, 20), storetest.MakeEntry(20, largeValue)), storetest.MakeEntries(-50, 50, 20)
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(flushed...)))
	flushToTables(t, p)
	for _, e := range logged {
		storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(e)))
	}
	return p, storetest.SortClockwise(storetest.WholeRing, append(flushed, logged...))
}

func TestCorruptionIsReportedOrHarmless(t *testing.T) {
	disk := vfs.NewCrashableMem()
	p, expected := openFilledStore(t, disk)
	running := cloneAfterKill(disk)
	storetest.AssertNoError(t, p.Close())

	for state, original := range map[string]*vfs.MemFS{"killed": running, "closed": disk} {
		for _, path := range listFiles(original) {
			for name, corrupt := range listCorruptions() {
				corrupted := cloneAfterKill(original)
				corrupt(t, corrupted, path)
				label := fmt.Sprintf("%s store with %s %s", state, path, name)
				if got, err := readAllEntries(corrupted); err == nil {
					storetest.AssertEntriesEqual(t, label, got, expected)
				} else if !errors.Is(err, ErrCorrupt) {
					t.Errorf("%s: %v", label, err)
				}
			}
		}
	}
}

func TestMissingDatabaseDirIsCorruption(t *testing.T) {
	disk := vfs.NewMem()
	storetest.AssertNoError(t, openOnFS(t, disk).Close())
	storetest.AssertNoError(t, disk.RemoveAll(disk.PathJoin(testDataDir, databaseDir)))
	_, err := readAllEntries(disk)
	storetest.AssertErrorIs(t, err, ErrCorrupt)
}

func TestBlobLostWhileOpenStopsTheStore(t *testing.T) {
	disk := vfs.NewMem()
	p, entries := openFilledStore(t, disk)
	paths := listFiles(disk)
	storetest.AssertNoError(t, disk.Remove(paths[slices.IndexFunc(paths, func(path string) bool { return strings.HasSuffix(path, blobSuffix) })]))

	_, _, err := p.Scan(storetest.WholeRing, store.Limit{})
	storetest.AssertErrorIs(t, err, ErrCorrupt)
	storetest.AssertErrorIs(t, p.Commit(storetest.MakePutBatch(entries[0])), ErrCorrupt)
}

// An unsyncableBlobsFS fails the sync of each blob file that a compaction writes.
type unsyncableBlobsFS struct{ vfs.FS }

func (d unsyncableBlobsFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return beforeEachWrite(d.FS, func(op errorfs.Op) error {
		if category == "pebble-compaction" && strings.HasSuffix(name, blobSuffix) && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			return syscall.ENOSPC
		}
		return nil
	}).Create(name, category)
}

func TestFailedBlobSyncInCompactionStopsTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := openOnFS(t, unsyncableBlobsFS{vfs.NewMem()})
		for entries := range slices.Chunk(storetest.MakeEntries(0, 240, largeValue), 8) {
			if errors.Join(p.Commit(storetest.MakePutBatch(entries...)), p.drainArc(storetest.WholeRing), p.db.Flush()) != nil {
				break
			}
			synctest.Sleep(idlePeriod)
		}
		storetest.AssertErrorIs(t, p.Close(), syscall.ENOSPC)
	})
}
