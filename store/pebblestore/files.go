package pebblestore

import (
	"errors"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// runSteps runs steps in order, and returns the first error.
func runSteps(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// exists returns true on any Stat error but ErrNotExist, so that an I/O error never causes an
// overwrite.
func exists(disk vfs.FS, path string) bool {
	_, err := disk.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func readFile(disk vfs.FS, path string) ([]byte, error) {
	file, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

// writeFile syncs the file's contents, but not its directory entry.
func writeFile(disk vfs.FS, path string, data []byte) error {
	file, err := disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

// renameAndSync atomically and durably replaces path with path+tempSuffix.
func renameAndSync(disk vfs.FS, path string) error {
	if err := disk.Rename(path+tempSuffix, path); err != nil {
		return err
	}
	return syncDir(disk, disk.PathDir(path))
}

func syncDir(disk vfs.FS, path string) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// makeDir durably creates path and any missing parents with privateMode.
func makeDir(disk vfs.FS, path string) error {
	parent := disk.PathJoin(path, "..")
	if exists(disk, path) || disk.PathDir(path) == path {
		return nil
	}
	return runSteps(
		func() error { return makeDir(disk, parent) },
		func() error { return disk.MkdirAll(path, privateMode) },
		func() error { return syncDir(disk, parent) },
	)
}

// syncAncestors syncs each ancestor of path, in case an earlier process was killed during makeDir.
// It ignores errors: makeDir did not create a directory that cannot be synced, such as a read-only
// root.
func syncAncestors(disk vfs.FS, path string) {
	for ; disk.PathDir(path) != path; path = disk.PathDir(path) {
		_ = syncDir(disk, disk.PathDir(path))
	}
}
