package pebblestore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// currentFormat versions the directory layout, the logs, the row encoding and Pebble's own format.
const currentFormat = 3

// oldestFormat is the oldest that Open converts.
const oldestFormat = 2

const (
	formatFile = "FORMAT"
	formatText = "rondo store format %d\n"
	lockFile   = "LOCK"

	// The database contains the peer's private key, so it has its own subdirectory, which is private
	// even if the user created the data directory.
	databaseDir = "pebble"
	privateMode = 0o700

	// tempSuffix marks a file that has not been renamed to its final name. FORMAT keeps the suffix
	// until the database exists, which distinguishes a partly initialized store from a corrupt one.
	tempSuffix = ".new"
)

// A dataDir is a peer's data directory.
type dataDir struct {
	fs   vfs.FS
	name string // the path as configured
}

func (d dataDir) path(name string) string { return d.fs.PathJoin(d.name, name) }

// acquire locks the directory, creating it if necessary. If isNew, the caller must create the
// database and then call finishInit.
func (d dataDir) acquire() (lock io.Closer, isNew bool, err error) {
	// Check first: locking writes a file, and a directory in another format must stay unmodified.
	if _, err := d.checkFormat(); err != nil {
		return nil, false, err
	}
	if err := makeDir(d.fs, d.name); err != nil {
		return nil, false, d.newUnusableError(err)
	}
	if lock, err = d.lock(); err != nil {
		return nil, false, err
	}
	isNew, err = d.checkFormat() // another process may have initialized it before we locked it
	if err == nil && isNew {
		err = d.beginInit()
	}
	if err != nil {
		return nil, false, errors.Join(err, lock.Close())
	}
	return lock, isNew, nil
}

func (d dataDir) checkFormat() (isNew bool, err error) {
	text, err := readFile(d.fs, d.path(formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	} else if err != nil {
		return false, d.newUnusableError(err)
	}
	var format int
	if _, err := fmt.Sscanf(string(text), formatText, &format); err != nil || format <= 0 {
		return false, d.newCorruptError(fmt.Errorf("%s contains no valid format version", formatFile))
	}
	if format > currentFormat {
		return false, d.newNewerFormatError(format)
	}
	if format < oldestFormat {
		return false, d.newOlderFormatError(format)
	}
	return false, nil
}

func (d dataDir) lock() (io.Closer, error) {
	path, err := d.canonicalPath()
	if err != nil {
		return nil, d.newUnusableError(err)
	}
	lock, err := d.fs.Lock(d.fs.PathJoin(path, lockFile))
	if err == nil {
		return lock, nil
	}
	// The error for a held lock differs by operating system, so exclude the other causes.
	if _, isPathError := errors.AsType[*fs.PathError](err); isPathError ||
		errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOLCK) {
		return nil, d.newUnusableError(err)
	}
	return nil, d.newInUseError()
}

// canonicalPath returns the absolute path without symlinks. Within one process, locks are keyed by
// path.
func (d dataDir) canonicalPath() (string, error) {
	if vfs.Root(d.fs) != vfs.Default {
		return d.name, nil
	}
	path, err := filepath.Abs(d.name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// beginInit creates an empty database directory, replacing any partly initialized one.
func (d dataDir) beginInit() error {
	database, tempFile := d.path(databaseDir), d.path(formatFile+tempSuffix)
	if exists(d.fs, database) && !exists(d.fs, tempFile) {
		return d.newCorruptError(fmt.Errorf("%s is missing", formatFile))
	}
	syncAncestors(d.fs, d.name)
	err := runSteps(
		func() error { return d.fs.RemoveAll(database) },
		d.writeTempFormatFile,
		func() error { return syncDir(d.fs, d.name) },
		func() error { return makeDir(d.fs, database) },
	)
	if err != nil {
		return d.newUnusableError(err)
	}
	return nil
}

// finishInit marks the directory as an initialized store in currentFormat.
func (d dataDir) finishInit() error {
	if err := renameAndSync(d.fs, d.path(formatFile)); err != nil {
		return d.newUnusableError(err)
	}
	return nil
}

func (d dataDir) writeTempFormatFile() error {
	return writeFile(d.fs, d.path(formatFile+tempSuffix), fmt.Appendf(nil, formatText, currentFormat))
}

func (d dataDir) upgradeFormatFile() error {
	if err := d.writeTempFormatFile(); err != nil {
		return d.newUnusableError(err)
	}
	return d.finishInit()
}
