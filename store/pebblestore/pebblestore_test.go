package pebblestore

import (
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store/internal/storetest"
)

func TestConformance(t *testing.T) {
	for name, newDisk := range map[string]func() vfs.FS{
		"large disk": func() vfs.FS { return vfs.NewMem() },
		"small disk": func() vfs.FS { return newSmallDisk(vfs.NewMem()) },
	} {
		t.Run(name, func(t *testing.T) {
			open := func(t storetest.Tester, disk vfs.FS) *Store {
				p := openOnFS(t, disk)
				if _, isSmall := disk.(*sizedFS); isSmall {
					p.segments.summaryLimit = 2 << 10 // so that many writes look up their keys
				}
				return p
			}
			storetest.Run(t, storetest.Engine[*Store]{
				Open: func(t storetest.Tester) *Store { return open(t, newDisk()) },
				Flush: func(t storetest.Tester, p *Store) {
					flushToTables(t, p)
					p.cache.clear(storetest.WholeRing) // so that reads reach the SSTables
				},
				Reopen: func(t storetest.Tester, p *Store, killed bool) *Store {
					if killed {
						simulateKill(t, p)
					}
					storetest.AssertNoError(t, p.Close())
					return open(t, p.dir.fs)
				},
				ValueSizes:   []int{largeValue - payloadStart - 1, largeValue - payloadStart, maxWholeValue, maxWholeValue + 1, 2*chunkSize + 1},
				LargeArcKeys: smallArcKeys,
			})
		})
	}
}

func TestOnlyLargeArcsLeaveRangeTombstones(t *testing.T) {
	p := openOnFS(t, vfs.NewMem())
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(storetest.MakeEntries(0, 2*smallArcKeys, 1)...)))
	flushToTables(t, p)
	countRangeTombstones := func(arc keyspace.Arc) (count int) {
		storetest.AssertNoError(t, p.writeRows(func(w *rowWriter) error {
			err := w.clearArcs([]keyspace.Arc{arc})
			for reader := w.batch.Reader(); len(reader) > 0; {
				kind, _, _, _, err := reader.Next()
				storetest.AssertNoError(t, err)
				if kind == pebble.InternalKeyKindRangeDelete {
					count++
				}
			}
			return err
		}))
		return count
	}
	storetest.AssertEqual(t, "for an empty arc", countRangeTombstones(keyspace.ArcAt(keyspace.LastPoint())), 0)
	storetest.AssertEqual(t, "for a small arc", countRangeTombstones(keyspace.Arc{To: keyspace.Point{0x10}}), 0)
	storetest.AssertEqual(t, "for a large arc", countRangeTombstones(keyspace.Arc{To: keyspace.Point{0xf0}}), 2)
}

func TestCommitOverwritesWithFewAllocations(t *testing.T) {
	p, b := openOnFS(t, vfs.NewMem()), storetest.MakePutBatch(storetest.WithExpiry(1, storetest.MakeEntries(0, 1000, 100))...)
	if allocations := testing.AllocsPerRun(5, func() { storetest.AssertNoError(t, p.Commit(b)) }); allocations > float64(b.Len())/10 {
		t.Errorf("%d puts made %.0f allocations", b.Len(), allocations)
	}
}
