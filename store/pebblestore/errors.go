package pebblestore

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// Sentinel errors for an unusable data directory. They are wrapped with the directory's name and a
// suggested fix.
var (
	ErrInUse       = errors.New("in use by another peer")
	ErrNewerFormat = errors.New("in a newer format")
	ErrOlderFormat = errors.New("in an unsupported older format")
	ErrCorrupt     = errors.New("damaged")
)

func (d dataDir) newInUseError() error {
	return fmt.Errorf("data directory %q is %w; pass a different --data", d.name, ErrInUse)
}

func (d dataDir) newNewerFormatError(format int) error {
	return fmt.Errorf("data directory %q is %w (%d; this Rondo reads %d); upgrade Rondo, or pass a different --data",
		d.name, ErrNewerFormat, format, currentFormat)
}

func (d dataDir) newOlderFormatError(format int) error {
	return fmt.Errorf("data directory %q is %w (%d; this Rondo reads %d); run rondo export with the build that wrote it, then rondo import into a ring on new directories",
		d.name, ErrOlderFormat, format, currentFormat)
}

func (d dataDir) newCorruptError(cause error) error {
	return fmt.Errorf("data directory %q is %w (%w); move it aside and join again, so that the peer copies its keys from the other peers",
		d.name, ErrCorrupt, cause)
}

func (d dataDir) newUnusableError(cause error) error {
	if errors.Is(cause, syscall.EMFILE) {
		return fmt.Errorf("data directory %q cannot be used (%w); raise the open-file limit with ulimit -n, or LimitNOFILE= under systemd", d.name, cause)
	}
	return fmt.Errorf("data directory %q cannot be used (%w); check its permissions, its disk and the free space", d.name, cause)
}

// classifyReadError wraps a read error. Pebble marks only some corruption as such, so every cause
// counts as corruption except an I/O or permission error on a file that exists.
func (d dataDir) classifyReadError(cause error) error {
	if _, isPathError := errors.AsType[*fs.PathError](cause); isPathError && !errors.Is(cause, fs.ErrNotExist) {
		return d.newUnusableError(cause)
	}
	return d.newCorruptError(cause)
}
