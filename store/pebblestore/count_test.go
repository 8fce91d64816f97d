package pebblestore

import (
	"math"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store/internal/storetest"
)

// countBlockReads returns the number of blocks that run reads, cached or not.
func countBlockReads(p *Store, run func()) int64 {
	before := p.db.Metrics().BlockCache
	run()
	after := p.db.Metrics().BlockCache
	return after.Hits + after.Misses - before.Hits - before.Misses
}

func TestCountsAndBlindWritesDoNotScanTheKeys(t *testing.T) {
	p, entries := openOnFS(t, vfs.NewMem()), storetest.WithExpiry(10, storetest.MakeEntries(0, 30_000, 100))
	p.reclaimer.stop()
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(entries...)))
	flushToTables(t, p)
	p.compactions.prompt.Store(true)
	storetest.AssertNoError(t, p.compactDatabase(t.Context()))
	scanReads := countBlockReads(p, func() { storetest.ScanAll(t, p) })

	arc := keyspace.Arc{From: entries[0].Point, To: entries[0].Point.Sub(keyspace.Point{0x10})}
	for name, run := range map[string]func() error{
		"Usage":     func() error { _, err := p.Usage(arc); return err },
		"CountKeys": func() error { _, err := p.CountKeys([]keyspace.Arc{arc}, 9); return err },
		"overwrites": func() error {
			storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(entries[:2000]...)))
			return p.drainArc(storetest.WholeRing)
		},
	} {
		if reads := countBlockReads(p, func() { storetest.AssertNoError(t, run()) }); reads > scanReads/5 {
			t.Errorf("%s read %d blocks, and a scan %d", name, reads, scanReads)
		}
	}
}

func TestExpiredSkipsOtherArcsOnlyOnce(t *testing.T) {
	p, entries := openOnFS(t, vfs.NewMem()), storetest.WithExpiry(1, storetest.MakeEntries(0, 1000, 1))
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(entries[1:]...)))
	flushToTables(t, p)
	expectExpired := func(count int) {
		expired, err := p.Expired([]keyspace.Arc{keyspace.ArcAt(entries[0].Point)}, 5, math.MaxInt)
		storetest.AssertNoError(t, err)
		storetest.AssertEqual(t, "entries expired", len(expired), count)
	}
	expectExpired(0)
	storetest.AssertEqual(t, "the cursor has passed all rows", p.expiry.cursor, indexEnd)

	// The row of a buffered key is skipped, and must be found again after the drain, even if unchanged.
	for range 2 {
		storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(entries[0])))
		expectExpired(1)
		flushToTables(t, p)
		expectExpired(1)
	}
}
