package pebblestore

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/storetest"
)

const archivedExpiry = 7258118400000 // in the year 2200

// loadArchive returns a disk with a data directory that the first release wrote. Never regenerate the
// archive. Its peer was stopped with SIGTERM ("stopped"), then restarted, and killed just after more
// writes ("killed").
func loadArchive(t *testing.T, state string) *vfs.MemFS {
	archive, err := zip.OpenReader("testdata/format2.zip")
	storetest.AssertNoError(t, err)
	defer archive.Close()
	disk := vfs.NewCrashableMem()
	storetest.AssertNoError(t, fs.WalkDir(archive, state, func(name string, entry fs.DirEntry, err error) error {
		target := testDataDir + strings.TrimPrefix(name, state)
		if err != nil || entry.IsDir() {
			return errors.Join(err, makeDir(disk, target))
		}
		data, err := fs.ReadFile(archive, name)
		return errors.Join(err, writeFile(disk, target, data), syncDir(disk, path.Dir(target)))
	}))
	return disk
}

// buildArchivedModel returns the archive's entries, without their versions.
func buildArchivedModel(state string) *storetest.Model {
	var b store.Batch
	put := func(key, value string, expires int64) {
		b.Put(store.Entry{Point: keyspace.PointOf(key), Key: store.QualifyKey(0, key), Value: []byte(value), Expires: expires})
	}
	for i := range int64(100) {
		put(fmt.Sprint("key", i), fmt.Sprint("value", i), i%2*(archivedExpiry+i))
	}
	put("blob", strings.Repeat("b", 5000), archivedExpiry)
	put("large", strings.Repeat("0123456789", 20_000), 0)
	for _, key := range []string{"\xff\xc0", "\xff\xc0\x00a", "\xff\xc0\x01a", "\xff\xc0deleted", "a"} {
		put(key, key, 0)
	}
	if state == "killed" {
		for _, key := range []string{"\xff\xc0deleted", "key1"} {
			b.Delete(keyspace.PointOf(key), store.QualifyKey(0, key))
		}
		put("large", strings.Repeat("abcde", 10_000), 0)
		for _, key := range []string{"key3", "\xff\xc0\x01a", "\xff\xc0logged"} {
			put(key, "new", 0)
		}
	}
	model := storetest.NewModel()
	model.Commit(&b)
	return model
}

// A versionlessReader hides the versions, which the archive's peer chose, from a comparison.
type versionlessReader struct{ store.Reader }

func (r versionlessReader) Scan(arc keyspace.Arc, limit store.Limit) ([]store.Entry, keyspace.Point, error) {
	entries, through, err := r.Reader.Scan(arc, limit)
	for i := range entries {
		entries[i].Version = store.Version{}
	}
	return entries, through, err
}

func assertMigrated(t *testing.T, disk vfs.FS, model *storetest.Model) {
	t.Helper()
	p := openOnFS(t, disk)
	model.AssertContents(t, versionlessReader{p})
	model.AssertCountsMatch(t, p, archivedExpiry+50, storetest.WholeRing)
	model.AssertExpiredMatch(t, p, math.MaxInt64, storetest.WholeRing, math.MaxInt)
	storetest.AssertEqual(t, "rows of format 2", countRows(t, p, legacyEntryRow)+countRows(t, p, legacyExpiryRow), 0)
	records, err := p.Records("")
	storetest.AssertEqual(t, "has its records", len(records) > 0 && err == nil, true)
	storetest.AssertNoError(t, p.Close())
	text, err := readFile(disk, disk.PathJoin(testDataDir, formatFile))
	storetest.AssertNoError(t, err)
	storetest.AssertEqual(t, formatFile, string(text), "rondo store format 3\n")
}

func TestMigrationSurvivesPowerFailureAtAnyWrite(t *testing.T) {
	for _, state := range []string{"stopped", "killed"} {
		disk, model := loadArchive(t, state), buildArchivedModel(state)
		var clones []*vfs.MemFS
		crashAtEachWrite(disk, func(disk vfs.FS) { assertMigrated(t, disk, model) }, func(clone func() *vfs.MemFS) { clones = append(clones, clone()) })
		for _, remaining := range clones {
			assertMigrated(t, newSmallDisk(remaining), model)
		}
	}
}

func TestLogAfterMigrationIsNotEscapedAgain(t *testing.T) {
	disk, model := loadArchive(t, "killed"), buildArchivedModel("killed")
	p, key := openOnFS(t, disk), store.QualifyKey(1, "a")
	b := storetest.MakePutBatch(store.Entry{Point: store.PointOf(key), Key: key})
	storetest.AssertNoError(t, p.Commit(b))
	model.Commit(b)
	assertMigrated(t, disk.CrashClone(vfs.CrashCloneCfg{}), model)
}

func TestMigrationFitsADiskThatIsMoreThanHalfFull(t *testing.T) {
	disk, entries := &sizedFS{MemFS: vfs.NewMem(), total: 16 << 20}, storetest.MakeEntries(0, 3000, 3000)
	p := openOnFS(t, disk)
	for _, e := range storetest.SortClockwise(storetest.WholeRing, entries) {
		key := append(append([]byte{legacyEntryRow}, e.Point[:]...), e.Key...)
		storetest.AssertNoError(t, p.db.Set(key, append(appendHeader(nil, &e), e.Value...), pebble.NoSync))
	}
	storetest.AssertNoError(t, errors.Join(p.db.Delete([]byte{migratedRow}, pebble.NoSync), p.Close()))

	got, err := readAllEntries(failWhenFull(disk))
	storetest.AssertNoError(t, err)
	storetest.AssertEntriesEqual(t, "contents", got, entries)
}
