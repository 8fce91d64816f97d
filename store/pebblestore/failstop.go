package pebblestore

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A failureLatch records a store's first fatal error.
type failureLatch struct {
	ctx context.Context
	set context.CancelCauseFunc
}

func newFailureLatch() failureLatch {
	ctx, set := context.WithCancelCause(context.Background())
	return failureLatch{ctx, set}
}

func (f failureLatch) err() error { return context.Cause(f.ctx) }

// A failStopFS makes a failed write equivalent to a power failure: it sets failure, drops all
// later mutations, and reports success to Pebble. Callers must therefore check failure after each
// commit.
//
// Pebble cannot handle write errors. It retries a failed flush forever, and a manifest error
// terminates the process, on some paths beyond the reach of recover.
type failStopFS struct {
	vfs.FS
	failure   failureLatch
	wrapError func(error) error
}

// isRetryableWrite reports whether Pebble may see errors on this file. A failed compaction loses
// no data and may succeed on retry, but Pebble v2.1 panics if it fails while finishing a blob
// file.
func isRetryableWrite(name string, category vfs.DiskWriteCategory) bool {
	return category == "pebble-compaction" && !strings.HasSuffix(name, blobSuffix)
}

// tryMutate runs change unless the store has failed, and latches its error. It always returns nil.
func (d *failStopFS) tryMutate(change func() error) error {
	if d.failure.err() == nil {
		if err := change(); err != nil {
			d.failure.set(d.wrapError(err))
		}
	}
	return nil
}

func (d *failStopFS) tryOpen(open func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	_ = d.tryMutate(func() error {
		opened, err := open()
		if err == nil {
			file = opened
		}
		return err
	})
	if file == nil {
		file = vfs.NewMemFile(nil) // never written, because the store has failed
	}
	return &failStopFile{file, d}, nil
}

func (d *failStopFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if isRetryableWrite(name, category) && d.failure.err() == nil {
		return d.FS.Create(name, category)
	}
	return d.tryOpen(func() (vfs.File, error) { return d.FS.Create(name, category) })
}

func (d *failStopFS) OpenDir(name string) (vfs.File, error) {
	return d.tryOpen(func() (vfs.File, error) { return d.FS.OpenDir(name) })
}

func (d *failStopFS) Rename(old, name string) error {
	return d.tryMutate(func() error { return d.FS.Rename(old, name) })
}

func (d *failStopFS) Remove(name string) error {
	return d.tryMutate(func() error {
		if err := d.FS.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

type failStopFile struct {
	vfs.File
	disk *failStopFS
}

func (f *failStopFile) Write(data []byte) (int, error) {
	return len(data), f.disk.tryMutate(func() error {
		_, err := f.File.Write(data)
		return err
	})
}

func (f *failStopFile) Sync() error     { return f.disk.tryMutate(f.File.Sync) }
func (f *failStopFile) SyncData() error { return f.disk.tryMutate(f.File.SyncData) }

func (f *failStopFile) SyncTo(length int64) (fullSync bool, err error) {
	err = f.disk.tryMutate(func() (err error) {
		fullSync, err = f.File.SyncTo(length)
		return err
	})
	return fullSync, err
}

// Close releases the file even after a failure.
func (f *failStopFile) Close() error {
	err := f.File.Close()
	return f.disk.tryMutate(func() error { return err })
}
