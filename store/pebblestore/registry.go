package pebblestore

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const registryFile = "INVENTORY"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A digest is the size and checksum of a file prefix.
type digest struct {
	Size int64  `json:"size"`
	CRC  uint32 `json:"crc32c"`
}

func (d *digest) add(data []byte) {
	d.Size += int64(len(data))
	d.CRC = crc32.Update(d.CRC, castagnoli, data)
}

// A fileRegistry is a durable list of the logs and of Pebble's manifests and blob files. Without
// it, a deleted log would go undetected and a corrupt log or manifest would look truncated, so the
// store would open with writes missing. A missing blob file makes Pebble panic.
//
// The registry lists only data that survives a power failure: a file is registered after its
// directory entry is synced, and unregistered before it is removed.
type fileRegistry struct {
	vfs.FS
	dir string

	mu    sync.Mutex
	files map[string]digest
}

func newFileRegistry(disk vfs.FS, dir string) *fileRegistry {
	return &fileRegistry{FS: disk, dir: dir, files: make(map[string]digest)}
}

// load reads the registry, and verifies every registered file.
func (r *fileRegistry) load() error {
	text, err := readFile(r.FS, r.PathJoin(r.dir, registryFile))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &r.files); err != nil || len(r.files) == 0 {
		return fmt.Errorf("%s is not a valid file list", registryFile)
	}
	if name, synced, ok := r.readProgress(); ok {
		newest := slices.Max(append(r.listNames(logSuffix), ""))
		if registered, ok := r.files[name]; ok && registered.Size < synced.Size || strings.HasSuffix(name, logSuffix) && name > newest {
			r.files[name] = synced
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		if err := r.verifyFile(name, r.files[name]); err != nil {
			return err
		}
	}
	return nil
}

func (r *fileRegistry) verifyFile(name string, expected digest) error {
	file, err := r.Open(r.PathJoin(r.dir, name))
	if err != nil {
		return err
	}
	hash := crc32.New(castagnoli)
	size, err := io.Copy(hash, io.LimitReader(file, expected.Size))
	if err == nil && expected != (digest{size, hash.Sum32()}) {
		err = fmt.Errorf("%s does not match its recorded size and checksum", name)
	}
	return errors.Join(err, file.Close())
}

func (r *fileRegistry) register(name string, synced digest) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, registered := r.files[name]; !registered {
		if err := syncDir(r.FS, r.dir); err != nil {
			return err
		}
	}
	r.files[name] = synced
	return r.save()
}

func (r *fileRegistry) unregister(names ...string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.files)
	for _, name := range names {
		delete(r.files, name)
	}
	if len(r.files) == before {
		return nil
	}
	return r.save()
}

// listNames returns the registered file names that end in suffix, sorted.
func (r *fileRegistry) listNames(suffix string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.files)), func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func (r *fileRegistry) save() error {
	text, err := json.Marshal(r.files)
	if err != nil {
		return err
	}
	path := r.PathJoin(r.dir, registryFile)
	if err := writeFile(r.FS, path+tempSuffix, text); err != nil {
		return err
	}
	return renameAndSync(r.FS, path)
}
