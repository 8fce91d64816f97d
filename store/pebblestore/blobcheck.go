package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const blobSuffix = ".blob"

// A blobCheckFS validates each blob file before Pebble opens it. Pebble v2.1 panics, also on
// background goroutines, if a blob file is missing or its footer is corrupt.
type blobCheckFS struct {
	vfs.FS
	reportError func(error) error
}

func (d *blobCheckFS) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	if strings.HasSuffix(path, blobSuffix) {
		if err := d.validateBlob(path); err != nil {
			reported := d.reportError(fmt.Errorf("%s: %w", d.PathBase(path), err))
			if errors.Is(reported, ErrCorrupt) {
				return nil, ErrCorrupt // omit the cause, which would make Pebble panic
			}
			return nil, err
		}
	}
	return d.FS.Open(path, options...)
}

func (d *blobCheckFS) validateBlob(path string) error {
	file, err := d.FS.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	_, err = blob.NewFileReader(context.Background(), readable, blob.FileReaderOptions{})
	return errors.Join(err, readable.Close())
}
