package pebblestore

import (
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/rondo/rondo/store/internal/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testDataDir = "rondo-data"

func openOnFS(t storetest.Tester, disk vfs.FS) *Store {
	t.Helper()
	p, err := Open(testDataDir, Options{FS: disk})
	storetest.AssertNoError(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

// simulateKill releases the store without flushing, so buffered changes survive only in the logs.
func simulateKill(t storetest.Tester, p *Store) {
	t.Helper()
	storetest.AssertNoError(t, p.release())
}

// flushToTables writes all entries to SSTables.
func flushToTables(t storetest.Tester, p *Store) {
	t.Helper()
	storetest.AssertNoError(t, p.drainArc(storetest.WholeRing))
	storetest.AssertNoError(t, p.db.Flush())
}

func countRows(t *testing.T, p *Store, rowType byte) (count int) {
	t.Helper()
	storetest.AssertNoError(t, forEachRowOfType(p.db, rowType, func(_, _ []byte) error { count++; return nil }))
	return count
}

// A sizedFS is an in-memory file system that reports a capacity.
type sizedFS struct {
	*vfs.MemFS
	total         uint64
	externalBytes atomic.Uint64 // bytes used by other programs
}

func (d *sizedFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	used := d.externalBytes.Load()
	for _, path := range listFiles(d) {
		if info, err := d.Stat(path); err == nil {
			used += uint64(info.Size())
		}
	}
	return vfs.DiskUsage{TotalBytes: d.total, UsedBytes: used, AvailBytes: d.total - min(used, d.total)}, nil
}

func listFiles(disk vfs.FS) []string {
	paths := []string{disk.PathJoin(testDataDir, formatFile)}
	names, _ := disk.List(disk.PathJoin(testDataDir, databaseDir)) // empty if the directory does not exist yet
	for _, name := range names {
		paths = append(paths, disk.PathJoin(testDataDir, databaseDir, name))
	}
	return paths
}

func newSmallDisk(disk *vfs.MemFS) vfs.FS { return &sizedFS{MemFS: disk, total: 16 << 20} }
