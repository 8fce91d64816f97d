package pebblestore

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/rondo/rondo/store"
)

const (
	// A log's file name is its sequence number and a random checksum salt.
	logName   = "%016x-%08x" + logSuffix
	logSuffix = ".commits"

	// A sync that extends a file must also write its metadata, which takes 50% longer. So log files
	// are recycled, and a write of at most maxZeroingWrite at the end of a file is followed by
	// zeroFillSize zero bytes.
	zeroFillSize    = 128 << 10
	maxZeroingWrite = zeroFillSize / 8

	maxRetainedFrameSize = 4 << 20
)

var zeros [zeroFillSize]byte

// A commitLog is the write-ahead log. It consists of the registered log files, and appends to the
// newest. An older, unregistered log file is kept for recycling.
type commitLog struct {
	registry *fileRegistry

	number   uint64
	name     string
	salt     uint32
	file     vfs.File // nil until the first rotate
	progress vfs.File
	written  digest
	fileSize int64
	frame    []byte
}

func (l *commitLog) path(name string) string { return l.registry.PathJoin(l.registry.dir, name) }

func (l *commitLog) registered() []string { return l.registry.listNames(logSuffix) }

// A logOffset is a frame boundary in a log.
type logOffset struct {
	log    uint64
	offset int64
}

func (l *commitLog) end() logOffset { return logOffset{l.number, l.written.Size} }

// replay calls apply for each batch that follows after, oldest first, with the batch's end offset.
func (l *commitLog) replay(after logOffset, apply func(*store.Batch, logOffset) error) error {
	l.number = after.log // never reuse this number, even if that log was deleted
	for _, name := range l.registered() {
		var number uint64
		var salt uint32
		if _, err := fmt.Sscanf(name, logName, &number, &salt); err != nil {
			return fmt.Errorf("invalid log file name %q", name)
		}
		if number < after.log {
			continue
		} else if number > after.log {
			l.number, after = number, logOffset{log: number}
		}
		file, err := l.registry.OpenReadWrite(l.path(name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		// Sync before applying: a killed process may have left an unsynced batch, which a power failure
		// could still drop.
		err = runSteps(file.Sync, func() error { return readFrames(file, salt, after, apply) })
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// reconcileFiles deletes recyclable logs, so that the store can open on a full disk. It also
// registers logs that are newer than the registry, which a power failure can leave on a file
// system that cannot sync directories.
func (l *commitLog) reconcileFiles() error {
	unregistered, err := l.listUnregistered()
	if err != nil || len(unregistered) == 0 {
		return err
	}
	err = syncDir(l.registry, l.registry.dir) // otherwise a crash could restore a registry that lists a deleted log
	newest := slices.Max(append(l.registered(), ""))
	for ; err == nil && len(unregistered) > 0; unregistered = unregistered[1:] {
		if name := unregistered[0]; name < newest {
			err = l.registry.Remove(l.path(name))
		} else {
			err = l.registry.register(name, digest{})
		}
	}
	return err
}

// append writes b as one frame, and returns once it is synced.
func (l *commitLog) append(b *store.Batch) error {
	frame := appendFrame(l.frame[:0], l.salt, b)
	if cap(frame) <= maxRetainedFrameSize {
		l.frame = frame
	}
	if _, err := l.file.WriteAt(frame, l.written.Size); err != nil {
		return err
	}
	if end := l.written.Size + int64(len(frame)); end > l.fileSize && len(frame) <= maxZeroingWrite {
		if _, err := l.file.WriteAt(zeros[:], end); err != nil {
			return err
		}
		l.fileSize = end + zeroFillSize
	}
	if err := l.file.SyncData(); err != nil {
		return err
	}
	l.written.add(frame)
	return writeProgress(l.progress, l.name, l.written)
}

// rotate starts a new log.
func (l *commitLog) rotate() error {
	if err := l.close(); err != nil {
		return err
	}
	l.number, l.salt, l.written = l.number+1, rand.Uint32(), digest{}
	l.name = fmt.Sprintf(logName, l.number, l.salt)
	return runSteps(
		l.recycleLog,
		l.open,
		func() error { return l.registry.register(l.name, digest{}) },
	)
}

// recycleLog renames a recyclable log, if there is one, to l.name. Its old frames fail the CRC
// under the new salt, so replay ignores them.
func (l *commitLog) recycleLog() error {
	recyclable, err := l.listUnregistered()
	if err != nil || len(recyclable) == 0 {
		return err
	}
	return l.registry.Rename(l.path(recyclable[0]), l.path(l.name))
}

func (l *commitLog) open() error {
	file, err := l.registry.OpenReadWrite(l.path(l.name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	var info fs.FileInfo
	if info, err = file.Stat(); err == nil {
		l.progress, err = l.registry.createProgress()
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	l.file, l.fileSize = file, info.Size()
	return nil
}

// listUnregistered returns the unregistered log files, oldest first.
func (l *commitLog) listUnregistered() ([]string, error) {
	names, err := l.registry.List(l.registry.dir)
	slices.Sort(names)
	registered := l.registered()
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasSuffix(name, logSuffix) || slices.Contains(registered, name)
	}), err
}

// releaseOldLogs unregisters all logs but the newest, keeps one for recycling, and deletes the
// rest.
func (l *commitLog) releaseOldLogs() error {
	registered := l.registered()
	if err := l.registry.unregister(registered[:len(registered)-1]...); err != nil {
		return err
	}
	return l.removeUnregistered(1)
}

// removeUnregistered deletes all recyclable logs but keptCount.
func (l *commitLog) removeUnregistered(keptCount int) error {
	recyclable, err := l.listUnregistered()
	for ; err == nil && len(recyclable) > keptCount; recyclable = recyclable[:len(recyclable)-1] {
		err = l.registry.Remove(l.path(recyclable[len(recyclable)-1]))
	}
	return err
}

// measureFiles returns the total size of the log files that it can read.
func (l *commitLog) measureFiles() (size int64) {
	recyclable, _ := l.listUnregistered()
	for _, name := range append(recyclable, l.registered()...) {
		if info, err := l.registry.Stat(l.path(name)); err == nil {
			size += info.Size()
		}
	}
	return size
}

func (l *commitLog) close() error {
	if l.file == nil {
		return nil
	}
	err := errors.Join(l.file.Close(), l.progress.Close())
	l.file = nil
	if err != nil {
		return err
	}
	return l.registry.register(l.name, l.written)
}
