package pebblestore

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/rondo/rondo/store/internal/storetest"
)

func TestGetUpToOmitsOnlyLargerValues(t *testing.T) {
	p := openOnFS(t, vfs.NewMem())
	for _, valueSize := range []int{10, maxWholeValue, 4 * maxWholeValue} {
		stored := storetest.MakeEntry(0, valueSize)
		storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(stored)))
		for range 2 { // the second time from a table
			for _, excess := range []int{1, 0} {
				entry, size, found, err := p.GetUpTo(stored.Point, stored.Key, valueSize-excess)
				storetest.AssertNoError(t, err)
				if !found || size != valueSize || entry.Version != stored.Version || len(entry.Value) != valueSize*(1-excess) {
					t.Errorf("a value of %d bytes, %d over the limit, gave size %d and %d bytes", valueSize, excess, size, len(entry.Value))
				}
			}
			flushToTables(t, p)
		}
	}
	storetest.AssertNoError(t, p.Close())
}
