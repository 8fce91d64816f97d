package pebblestore

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// progressFile holds the digest of the active log. Saving the registry after every commit would
// triple the syncs, so this file is written instead and never synced. It is exact after a process
// kill. After a power failure it is stale, or torn and therefore ignored.
//
//	checksum of the rest | size | CRC | the log's name
const (
	progressFile   = "PROGRESS"
	progressHeader = 4 + 8 + 4
)

func (r *fileRegistry) createProgress() (vfs.File, error) {
	return r.Create(r.PathJoin(r.dir, progressFile), vfs.WriteCategoryUnspecified)
}

func writeProgress(progress vfs.File, name string, synced digest) error {
	data := append(make([]byte, progressHeader, progressHeader+len(name)), name...)
	binary.BigEndian.PutUint64(data[4:], uint64(synced.Size))
	binary.BigEndian.PutUint32(data[12:], synced.CRC)
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[4:], castagnoli))
	_, err := progress.WriteAt(data, 0)
	return err
}

func (r *fileRegistry) readProgress() (name string, synced digest, ok bool) {
	data, err := readFile(r.FS, r.PathJoin(r.dir, progressFile))
	if err != nil || len(data) < progressHeader || binary.BigEndian.Uint32(data) != crc32.Checksum(data[4:], castagnoli) {
		return "", digest{}, false
	}
	synced = digest{int64(binary.BigEndian.Uint64(data[4:])), binary.BigEndian.Uint32(data[12:])}
	return string(data[progressHeader:]), synced, true
}
