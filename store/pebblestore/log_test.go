package pebblestore

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/storetest"
)

func listLogSizes(t *testing.T, disk vfs.FS) (sizes []int64) {
	for _, path := range listFiles(disk) {
		if strings.HasSuffix(path, logSuffix) {
			info, err := disk.Stat(path)
			storetest.AssertNoError(t, err)
			sizes = append(sizes, info.Size())
		}
	}
	return sizes
}

func TestSmallCommitsRarelyGrowTheLog(t *testing.T) {
	disk := vfs.NewMem()
	p, sizes := openOnFS(t, disk), map[int64]bool{}
	for _, e := range storetest.MakeEntries(0, 200, 100) {
		storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(e)))
		sizes[listLogSizes(t, disk)[0]] = true
	}
	storetest.AssertEqual(t, "distinct log sizes", len(sizes), 1)
}

func TestLogsAndWriteBufferAreBounded(t *testing.T) {
	disk := newSmallDisk(vfs.NewMem())
	p := openOnFS(t, disk)
	for entries := range slices.Chunk(storetest.MakeEntries(0, 20_000, 100), 50) {
		b := storetest.MakePutBatch(entries...)
		if entries[0].Version.Counter > 10_000 {
			b = storetest.MakeDeleteBatch(entries...)
		}
		storetest.AssertNoError(t, p.Commit(b))
		if sizes := listLogSizes(t, disk); len(sizes) > 2 || slices.Max(sizes) > p.logSize+2*zeroFillSize || p.buffer.heapBytes() > p.logSize/2 {
			t.Fatalf("logSize=%d, log file sizes=%d, buffered bytes=%d", p.logSize, sizes, p.buffer.heapBytes())
		}
	}
	storetest.AssertEqual(t, "the log was rotated twice", p.log.number > 3, true)
}

func TestRecycledLogDoesNotReplayOldFrames(t *testing.T) {
	disk, e := vfs.NewMem(), storetest.MakeEntry(0, 10)
	p := openOnFS(t, disk)
	// All frames have the same size, so an old frame starts exactly where the new ones end.
	for _, commits := range []int{5, 1, 1} {
		storetest.AssertNoError(t, runSteps(p.beginCheckpoint, p.finishCheckpoint))
		for range commits {
			e.Version.Counter++
			storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(e)))
		}
	}
	simulateKill(t, p)
	storetest.AssertEntriesEqual(t, "contents", storetest.ScanAll(t, openOnFS(t, disk)), []store.Entry{e})
}

func FuzzDecodeBatch(f *testing.F) {
	b := storetest.MakeDeleteBatch(storetest.MakeEntry(0, 0))
	b.Put(storetest.MakeEntry(1, 5))
	b.Patch(storetest.MakeEntry(1, 5), 3)
	b.Clear(storetest.WholeRing)
	b.PutRecord("name", []byte("data"))
	f.Add(appendFrame(nil, 0, b)[frameHeaderSize:])
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second store.Batch
		if decodeBatch(data, &first) != nil {
			return
		}
		frame := appendFrame(nil, 0, &first)
		storetest.AssertNoError(t, decodeBatch(frame[frameHeaderSize:], &second))
		storetest.AssertEqual(t, "round trip is identical", bytes.Equal(appendFrame(nil, 0, &second), frame), true)
	})
}
