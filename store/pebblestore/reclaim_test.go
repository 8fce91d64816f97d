package pebblestore

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/storetest"
)

func commitInBatches(t *testing.T, p *Store, makeBatch func(...store.Entry) *store.Batch, entries []store.Entry) {
	for part := range slices.Chunk(entries, 1+(256<<10)/(100+len(entries[0].Value))) {
		storetest.AssertNoError(t, p.Commit(makeBatch(part...)))
	}
}

func measureUsedBytes(t *testing.T, disk *sizedFS) int {
	usage, err := disk.GetDiskUsage("")
	storetest.AssertNoError(t, err)
	return int(usage.UsedBytes)
}

func TestSpaceReturnsWithinAMinute(t *testing.T) {
	const dataBytes, overheadBytes = 6 << 20, 700 << 10
	deleteAll := func(t *testing.T, p *Store, entries []store.Entry) int {
		commitInBatches(t, p, storetest.MakeDeleteBatch, entries)
		return 0
	}
	for name, test := range map[string]struct {
		valueSize int
		// remove returns the bytes that stay live.
		remove func(t *testing.T, p *Store, entries []store.Entry) int
	}{
		"delete small values":   {1000, deleteAll},
		"delete chunked values": {1 << 20, deleteAll},
		"delete two thirds of the blob values": {8 << 10, func(t *testing.T, p *Store, entries []store.Entry) int {
			return dataBytes/3 + deleteAll(t, p, entries[len(entries)/3:])
		}},
		"overwrite with empty values": {40 << 10, func(t *testing.T, p *Store, entries []store.Entry) int {
			commitInBatches(t, p, storetest.MakePutBatch, storetest.MakeEntries(0, len(entries), 0))
			return 0
		}},
		"clear, and crash": {1000, func(t *testing.T, p *Store, _ []store.Entry) int {
			var b store.Batch
			b.Clear(keyspace.Arc{From: keyspace.Point{0x01}})
			storetest.AssertNoError(t, p.Commit(&b))
			flushToTables(t, p)
			simulateKill(t, p)
			return 0
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sized, operationCount := &sizedFS{MemFS: vfs.NewMem(), total: 512 << 20}, new(atomic.Int64)
				disk := errorfs.Wrap(sized, errorfs.InjectorFunc(func(errorfs.Op) error { operationCount.Add(1); return nil }))
				p, entries := openOnFS(t, disk), storetest.WithExpiry(archivedExpiry, storetest.MakeEntries(0, dataBytes/test.valueSize, test.valueSize))
				commitInBatches(t, p, storetest.MakePutBatch, entries)
				synctest.Sleep(time.Minute)
				liveBytes := test.remove(t, p, entries)
				if p.db == nil {
					p = openOnFS(t, disk)
				}
				synctest.Sleep(time.Minute)
				if used := measureUsedBytes(t, sized); used > liveBytes*5/4+overheadBytes {
					t.Errorf("%d bytes are in use for %d live bytes", used, liveBytes)
				}
				usage, err := p.Usage(storetest.WholeRing)
				storetest.AssertEqual(t, "at most one index row for each key", err == nil && countRows(t, p, expiryRow) <= int(usage.Keys), true)

				operationCount.Store(0)
				synctest.Sleep(time.Hour)
				storetest.AssertEqual(t, "file operations of the idle store", operationCount.Load(), 0)
			})
		})
	}
}

func TestRefreshedExpiryLeavesOneIndexRow(t *testing.T) {
	p, entries := openOnFS(t, vfs.NewMem()), append(storetest.MakeEntries(0, 100, 1), storetest.MakeEntry(100, largeValue), storetest.MakeEntry(101, 2*chunkSize))
	for round := range int64(5) {
		storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(storetest.WithExpiry(archivedExpiry+round, entries)...)))
		flushToTables(t, p)
		storetest.AssertEqual(t, "index rows", countRows(t, p, expiryRow), len(entries))
	}
	storetest.AssertNoError(t, p.Commit(storetest.MakeDeleteBatch(entries...)))
	flushToTables(t, p)
	storetest.AssertEqual(t, "rows after the deletes", countRows(t, p, expiryRow)+countRows(t, p, partRow)+countRows(t, p, entryRow), 0)
}

func TestOverwritesDoNotExhaustAFullDisk(t *testing.T) {
	for _, valueSize := range []int{1 << 10, 64 << 10} {
		synctest.Test(t, func(t *testing.T) {
			disk := &sizedFS{MemFS: vfs.NewMem(), total: 16 << 20}
			p, entries := openOnFS(t, disk), storetest.MakeEntries(0, 5<<20/valueSize, valueSize)
			commitInBatches(t, p, storetest.MakePutBatch, entries)
			synctest.Sleep(time.Minute)
			storetest.AssertNoError(t, p.Close())

			p = openOnFS(t, limitFreeSpace(t, disk, 4<<20-1))
			storetest.AssertEqual(t, "full", p.Full(), true)
			for part := range slices.Chunk(entries, 64<<10/valueSize) {
				storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(part...)))
			}
		})
	}
}
