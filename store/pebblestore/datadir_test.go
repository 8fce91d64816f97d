package pebblestore

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/rondo/rondo/store/internal/storetest"
)

func openOnDisk(t *testing.T, dir string) *Store {
	t.Helper()
	p, err := Open(dir, Options{})
	storetest.AssertNoError(t, err)
	t.Cleanup(func() { storetest.AssertNoError(t, p.Close()) })
	return p
}

func TestReopenedStoreKeepsEntries(t *testing.T) {
	dir, entries := filepath.Join(t.TempDir(), "new", "data")+string(filepath.Separator), storetest.MakeEntries(0, 10, largeValue)
	p := openOnDisk(t, dir)
	storetest.AssertNoError(t, p.Commit(storetest.MakePutBatch(entries...)))
	storetest.AssertNoError(t, p.Close())
	storetest.AssertErrorIs(t, p.Commit(storetest.MakePutBatch(entries...)), fs.ErrClosed)
	storetest.AssertEntriesEqual(t, "contents", storetest.ScanAll(t, openOnDisk(t, dir)), storetest.SortClockwise(storetest.WholeRing, entries))
}

func TestDataDirIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := filepath.Join(t.TempDir(), "data")
	openOnDisk(t, dir)
	for _, path := range []string{dir, filepath.Join(dir, databaseDir)} {
		info, err := os.Stat(path)
		storetest.AssertNoError(t, err)
		storetest.AssertEqual(t, "mode of "+path, info.Mode().Perm(), 0o700)
	}
}

func TestDataDirInUse(t *testing.T) {
	disk := vfs.NewMem()
	openOnFS(t, disk)
	_, err := Open(testDataDir, Options{FS: disk})
	storetest.AssertErrorIs(t, err, ErrInUse)
	storetest.AssertEqual(t, "message", err.Error(), `data directory "rondo-data" is in use by another peer; pass a different --data`)
}

func TestDataDirInUseByAnotherPathOrProcess(t *testing.T) {
	const lockedDirEnv = "RONDO_TEST_LOCKED_DIR"
	if dir := os.Getenv(lockedDirEnv); dir != "" {
		_, err := Open(dir, Options{})
		storetest.AssertErrorIs(t, err, ErrInUse)
		return
	}
	dir := t.TempDir()
	openOnDisk(t, dir)
	self, err := os.Executable()
	storetest.AssertNoError(t, err)
	t.Chdir(dir)
	_, err = Open(".", Options{})
	storetest.AssertErrorIs(t, err, ErrInUse)

	// This also checks that the rejected open did not release the lock.
	other := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	other.Env = append(os.Environ(), lockedDirEnv+"="+dir)
	if output, err := other.CombinedOutput(); err != nil {
		t.Fatalf("the other process: %v\n%s", err, output)
	}
}

func TestUnsupportedFormatIsLeftUntouched(t *testing.T) {
	for content, expected := range map[string]error{
		"rondo store format 1\n":           ErrOlderFormat,
		"rondo store format 4\nand more\n": ErrNewerFormat,
	} {
		disk := vfs.NewMem()
		storetest.AssertNoError(t, disk.MkdirAll(testDataDir, privateMode))
		storetest.AssertNoError(t, writeFile(disk, disk.PathJoin(testDataDir, formatFile), []byte(content)))
		before := disk.String()
		_, err := Open(testDataDir, Options{FS: disk})
		storetest.AssertErrorIs(t, err, expected)
		storetest.AssertEqual(t, "files", disk.String(), before)
	}
}

// The real Create unlinks first, and a directory with neither FORMAT nor FORMAT.new is corrupt.
func TestNewDataDirCreatesTempFormatFileOnce(t *testing.T) {
	tempFileCount := 0
	openOnFS(t, beforeEachWrite(vfs.NewMem(), func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, formatFile+tempSuffix) {
			tempFileCount++
		}
		return nil
	}))
	storetest.AssertEqual(t, "temp files created", tempFileCount, 1)
}

func TestDataDirPathIsRegularFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	storetest.AssertNoError(t, os.WriteFile(path, nil, 0o600))
	if _, err := Open(path, Options{}); err == nil || !strings.Contains(err.Error(), "cannot be used") {
		t.Fatalf("got error %v", err)
	}
}

func TestTooManyOpenFilesNamesTheFileLimit(t *testing.T) {
	err := dataDir{name: "data"}.classifyReadError(&fs.PathError{Op: "open", Path: "MANIFEST", Err: syscall.EMFILE})
	if text := err.Error(); !strings.Contains(text, "ulimit -n") || strings.Contains(text, "permissions") {
		t.Errorf("got %q, expected advice about ulimit -n only", text)
	}
}
