package pebblestore

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A registryFS updates the registry as Pebble creates and removes files.
type registryFS struct{ *fileRegistry }

func (r registryFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := r.FS.Create(path, category)
	if err != nil {
		return nil, err
	}
	switch name := r.PathBase(path); {
	case strings.HasPrefix(name, "MANIFEST-"):
		return &digestedFile{File: file, onSync: func(synced digest) error { return r.register(name, synced) }}, nil
	case strings.HasSuffix(name, blobSuffix):
		// Register only its existence: a blob file has its own checksums.
		if err := r.register(name, digest{}); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, nil
}

func (r registryFS) Remove(path string) error {
	if err := r.unregister(r.PathBase(path)); err != nil {
		return err
	}
	return r.FS.Remove(path)
}

// A digestedFile calls onSync after each sync, with the digest of all bytes written.
type digestedFile struct {
	vfs.File
	onSync  func(digest) error
	written digest
}

func (f *digestedFile) Write(data []byte) (int, error) {
	f.written.add(data)
	return f.File.Write(data)
}

func (f *digestedFile) Sync() error     { return f.sync(f.File.Sync) }
func (f *digestedFile) SyncData() error { return f.sync(f.File.SyncData) }

func (f *digestedFile) sync(sync func() error) error {
	if err := sync(); err != nil {
		return err
	}
	return f.onSync(f.written)
}
