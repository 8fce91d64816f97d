package pebblestore

import (
	"bytes"
	"errors"
	"os"
	"path"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/rondo/rondo/store/internal/storetest"
)

func TestLogNewerThanRegistryIsReplayed(t *testing.T) {
	disk, entries := vfs.NewCrashableMem(), storetest.MakeEntries(0, 1, 10)
	p := openOnFS(t, disk)
	stale, err := readFile(disk, p.log.path(registryFile))
	storetest.AssertNoError(t, err)
	storetest.AssertNoError(t, p.beginCheckpoint())
	p.checkpoint = checkpoint{} // so that the older log stays
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(entries...)))

	for removedFile, expected := range map[string]error{progressFile: nil, p.log.name: ErrCorrupt} {
		remaining := cloneAfterKill(disk)
		// Clone the data: under the race detector, MemFS overwrites the buffer passed to Write.
		storetest.AssertNoError(t, errors.Join(writeFile(remaining, p.log.path(registryFile), bytes.Clone(stale)), remaining.Remove(p.log.path(removedFile))))
		got, err := readAllEntries(remaining)
		storetest.AssertErrorIs(t, err, expected)
		if err == nil {
			storetest.AssertEntriesEqual(t, "contents", got, entries)
		}
	}
}

// limitFreeSpace leaves free bytes available on disk, and fails writes with ENOSPC once they are
// used.
func limitFreeSpace(t *testing.T, disk *sizedFS, free uint64) vfs.FS {
	disk.externalBytes.Store(0)
	usage, err := disk.GetDiskUsage("")
	storetest.AssertNoError(t, err)
	disk.externalBytes.Store(usage.AvailBytes - free)
	return failWhenFull(disk)
}

func failWhenFull(disk *sizedFS) vfs.FS {
	return beforeEachWrite(disk, func(op errorfs.Op) error {
		if usage, _ := disk.GetDiskUsage(""); op.Kind == errorfs.OpFileWrite && usage.AvailBytes == 0 {
			return syscall.ENOSPC
		}
		return nil
	})
}

// Uses virtual time, so that no background compaction consumes the free space.
func TestOpenOnNearlyFullDisk(t *testing.T) { synctest.Test(t, testOpenOnNearlyFullDisk) }

func testOpenOnNearlyFullDisk(t *testing.T) {
	for _, crashed := range []bool{false, true} {
		disk, entries := &sizedFS{MemFS: vfs.NewMem(), total: 128 << 20}, storetest.MakeEntries(0, 56, 64<<10)
		p := openOnFS(t, disk)
		for _, e := range entries {
			storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(e)))
		}
		if crashed {
			simulateKill(t, p)
		}
		storetest.AssertNoError(t, p.Close())

		// Each open has space for less than half of the log, so it must persist its progress.
		got, err := readAllEntries(limitFreeSpace(t, disk, 1500<<10))
		for openCount := 1; crashed && err != nil && openCount < 4; openCount++ {
			storetest.AssertErrorIs(t, err, syscall.ENOSPC)
			got, err = readAllEntries(limitFreeSpace(t, disk, 1500<<10))
		}
		storetest.AssertNoError(t, err)
		storetest.AssertEntriesEqual(t, "contents", got, storetest.SortClockwise(storetest.WholeRing, entries))
	}
}

func TestOpenOnFullDiskDeletesRecyclableLog(t *testing.T) {
	disk := &sizedFS{MemFS: vfs.NewMem(), total: 128 << 20}
	p := openOnFS(t, disk)
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(storetest.MakeEntries(0, 1000, 1000)...)))
	storetest.AssertNoError(t, runSteps(p.beginCheckpoint, p.finishCheckpoint, p.Close))
	_, err := readAllEntries(limitFreeSpace(t, disk, 0))
	storetest.AssertNoError(t, err)
}

func TestNewLogNeverReusesFlushedLogNumber(t *testing.T) {
	disk, entries := vfs.NewMem(), storetest.MakeEntries(0, 13, 10)
	p := openOnFS(t, disk)
	storetest.AssertNoError(t, p.beginCheckpoint())
	p.checkpoint = checkpoint{} // so that the older log stays
	storetest.AssertNoError(t, errors.Join(p.Commit(storetest.MakePutBatch(entries[:10]...)), p.Close()))
	storetest.AssertNoError(t, errors.Join(p.log.registry.unregister(p.log.name), disk.Remove(p.log.path(p.log.name)), disk.Remove(p.log.path(progressFile))))

	p = openOnFS(t, disk)
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(entries[10:]...)))
	simulateKill(t, p)
	storetest.AssertEntriesEqual(t, "contents", storetest.ScanAll(t, openOnFS(t, disk)), storetest.SortClockwise(storetest.WholeRing, entries))
}

func TestLogRegistrationErrorIsNotCorruption(t *testing.T) {
	const unregisteredLog = "00000000000000ff-00000000" + logSuffix
	disk := vfs.NewMem()
	p := openOnFS(t, disk)
	storetest.AssertNoError(t, errors.Join(p.Close(), writeFile(disk, p.log.path(unregisteredLog), nil)))
	_, err := readAllEntries(beforeEachWrite(disk, func(op errorfs.Op) error {
		if tempFile, _ := readFile(disk, p.log.path(registryFile+tempSuffix)); op.Kind == errorfs.OpRename && bytes.Contains(tempFile, []byte(unregisteredLog)) {
			return &os.LinkError{Op: "rename", Old: op.Path, Err: syscall.ENOSPC}
		}
		return nil
	}))
	storetest.AssertErrorIs(t, err, syscall.ENOSPC)
	storetest.AssertEqual(t, "reported as corruption", errors.Is(err, ErrCorrupt), false)
}

func TestUnsyncedDataDirSurvivesPowerFailure(t *testing.T) {
	disk, dir, entries := vfs.NewCrashableMem(), path.Join("/srv", testDataDir), storetest.MakeEntries(0, 1, 10)
	storetest.AssertNoError(t, disk.MkdirAll(dir, privateMode))
	p, err := Open(dir, Options{FS: disk})
	storetest.AssertNoError(t, err)
	storetest.AssertNoError(t, errors.Join(p.Commit(storetest.MakePutBatch(entries...)), p.Close()))

	p, err = Open(dir, Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})})
	storetest.AssertNoError(t, err)
	defer p.Close()
	storetest.AssertEntriesEqual(t, "contents", storetest.ScanAll(t, p), entries)
}
