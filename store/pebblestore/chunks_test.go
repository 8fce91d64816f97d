package pebblestore

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/storetest"
)

// measureWrites returns the bytes that commit makes p log and flush.
func measureWrites(t *testing.T, p *Store, commit func()) int {
	measure := func() int {
		flushToTables(t, p)
		flushes := p.db.Metrics().Levels[0]
		return int(p.log.written.Size) + int(flushes.TableBytesFlushed+flushes.BlobBytesFlushed)
	}
	before := measure()
	commit()
	return measure() - before
}

func TestExpiryPatchNeitherReadsNorWritesTheValue(t *testing.T) {
	var blobReadCount atomic.Int64
	disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt && strings.HasSuffix(op.Path, blobSuffix) {
			blobReadCount.Add(1)
		}
		return nil
	}))
	p, e := openOnFS(t, disk), storetest.MakeEntry(0, 4<<20)
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(e)))
	written := measureWrites(t, p, func() {
		for range 10 {
			e.Expires++
			storetest.AssertNoError(t, p.Commit(storetest.MakePatchBatch(store.Entry{Point: e.Point, Key: e.Key, Version: e.Version, Expires: e.Expires}, 0)))
		}
	})
	_, size, _, err := p.Stat(e.Point, e.Key)
	if written > 4<<10 || blobReadCount.Load() > 0 || size != len(e.Value) || err != nil {
		t.Errorf("ten patches wrote %d bytes and read blob files %d times; Stat returned %d, %v", written, blobReadCount.Load(), size, err)
	}
	storetest.AssertEntriesEqual(t, "contents", storetest.ScanAll(t, p), []store.Entry{e})
	storetest.AssertEqual(t, "a scan reads the blob file", blobReadCount.Load() > 0, true)
}

func TestAppendsWriteInProportionToTheirSize(t *testing.T) {
	const patchSize, finalSize = 200, 1 << 20
	p, e := openOnFS(t, vfs.NewMem()), storetest.MakeEntry(0, finalSize)
	patch := e
	patch.Value = nil
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(patch)))
	written := measureWrites(t, p, func() {
		for offset := 0; offset < finalSize; offset += patchSize {
			patch.Value = e.Value[offset:min(offset+patchSize, finalSize)]
			storetest.AssertNoError(t, p.Commit(storetest.MakePatchBatch(patch, offset)))
		}
	})
	if written > 3*finalSize {
		t.Errorf("growing a value to %d bytes wrote %d", finalSize, written)
	}
	storetest.AssertEntriesEqual(t, "contents", storetest.ScanAll(t, p), []store.Entry{e})
}

func FuzzDecodeRows(f *testing.F) {
	header := appendHeader([]byte{layoutChunked}, &store.Entry{})
	f.Add(append(header, 0, 0, 0, 2, 'a'))
	f.Add((&counts{store.Usage{Bytes: 7}, store.KeyCounts{1, 2}}).encode())
	f.Fuzz(func(t *testing.T, row []byte) {
		var e store.Entry
		if info, err := decodeEntryRow(row, &e); err == nil && (len(e.Value) > info.size || !info.chunked && len(e.Value) != info.size) {
			t.Fatalf("%+v has a payload of %d bytes", info, len(e.Value))
		}
		key := makeSegmentKey(e.Point)
		if first, err := decodeSegment(key, row); err == nil {
			second, err := decodeSegment(key, first.encode())
			storetest.AssertEqual(t, "round trip is identical", err == nil && second.usage == first.usage, true)
		}
	})
}
