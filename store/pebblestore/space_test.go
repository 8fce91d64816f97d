package pebblestore

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/rondo/rondo/store/internal/storetest"
)

func TestFullThresholdHasHysteresis(t *testing.T) {
	type step struct {
		freeMiB uint64
		full    bool
	}
	for totalMiB, steps := range map[uint64][]step{
		64:      {{60, false}, {18, false}, {15, true}, {18, true}, {21, false}, {18, false}},
		1 << 20: {{600, false}, {500, true}, {600, true}, {700, false}},
	} {
		disk := &sizedFS{MemFS: vfs.NewMem(), total: totalMiB << 20}
		p := openOnFS(t, disk)
		for _, s := range steps {
			disk.externalBytes.Store((totalMiB - s.freeMiB) << 20)
			if p.Full() != s.full {
				t.Errorf("with %d of %d MiB free, Full is not %v", s.freeMiB, totalMiB, s.full)
			}
		}
	}
}

func TestDeleteFreesSpaceOnFullDisk(t *testing.T) {
	for _, valueSize := range []int{1 << 10, 64 << 10} {
		synctest.Test(t, func(t *testing.T) {
			p := openOnFS(t, &sizedFS{MemFS: vfs.NewMem(), total: 64 << 20})
			perBatch := 256 << 10 / valueSize
			for i := 0; !p.Full(); i += perBatch {
				storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(storetest.MakeEntries(i, perBatch, valueSize)...)))
				synctest.Wait()
			}
			storetest.AssertNoError(t, p.Commit(storetest.MakeDeleteBatch(storetest.ScanAll(t, p)...)))
			for deadline := time.Now().Add(time.Minute); p.Full(); <-time.After(time.Second) {
				if time.Now().After(deadline) {
					t.Fatalf("still full a minute after all values of %d bytes were deleted", valueSize)
				}
			}
		})
	}
}
