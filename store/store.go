// Package store defines the storage interface of a peer: entries ordered by point, and the
// protocol's durable metadata records. Packages pebblestore and memstore implement it.
package store

import "github.com/rondo/rondo/keyspace"

// A Version identifies one write to a key. Later writes have greater versions.
type Version struct {
	Epoch   uint64
	Counter uint64
}

// An Entry is a key with its value.
type Entry struct {
	Point   keyspace.Point // the point of Key
	Key     string
	Value   []byte
	Version Version
	Expires int64 // Unix milliseconds, or zero for never
}

// ExpiredAt reports whether the entry has expired at now, in Unix milliseconds.
func (e *Entry) ExpiredAt(now int64) bool { return e.Expires != 0 && e.Expires <= now }

// Usage returns the key count and data size of e alone.
func (e *Entry) Usage() Usage { return Usage{1, int64(len(e.Key) + len(e.Value))} }

// Patched returns e after Batch.Patch(patch, offset). It does not modify e.Value, and copies it
// unless patch.Value is empty.
func (e *Entry) Patched(patch *Entry, offset int) Entry {
	result := Entry{Point: e.Point, Key: e.Key, Value: e.Value, Version: patch.Version, Expires: patch.Expires}
	if len(patch.Value) > 0 {
		result.Value = make([]byte, max(len(e.Value), offset+len(patch.Value)))
		copy(result.Value, e.Value)
		copy(result.Value[offset:], patch.Value)
	}
	return result
}

// A Limit ends a scan once either count is reached. A count of zero is no limit.
type Limit struct {
	Entries  int
	Bytes    int  // of the keys and values returned
	KeysOnly bool // leave the values out
}

// Usage is the key count and data size of an arc.
type Usage struct {
	Keys  int64
	Bytes int64 // of keys and values
}

// Add adds other to u.
func (u *Usage) Add(other Usage) {
	u.Keys += other.Keys
	u.Bytes += other.Bytes
}

// A Record is a named metadata value of the peer, stored separately from the entries.
type Record struct {
	Name string
	Data []byte
}

// A Reader is safe for concurrent use, also during a commit. It may see a commit's changes before
// Commit returns, and a scan may see only some of them. Callers must not modify the returned
// values.
type Reader interface {
	// Get returns the entry of key, even if it has expired. point must be the point of key.
	Get(point keyspace.Point, key string) (entry Entry, found bool, err error)

	// Scan returns every entry of (arc.From, through], clockwise and then by key. through is arc.To
	// unless limit ended the scan first. Keys that share a point are always returned together.
	Scan(arc keyspace.Arc, limit Limit) (entries []Entry, through keyspace.Point, err error)

	// Stat is a Get that returns the size of the value instead of the value. Its cost does not grow
	// with that size.
	Stat(point keyspace.Point, key string) (entry Entry, size int, found bool, err error)

	// Usage returns the key count and data size of arc, expired entries included. Its cost does not
	// grow with the number of keys.
	Usage(arc keyspace.Arc) (Usage, error)

	// CountKeys counts the entries of the disjoint arcs that have not expired at now. Its cost grows
	// only with the number of expired entries.
	CountKeys(arcs []keyspace.Arc, now int64) (KeyCounts, error)

	// Expired returns up to limit entries of the disjoint arcs that have expired at now, and fewer only
	// if there are no more. Only their Point, Key and Expires are set. It is cheapest when called
	// with the same arcs each time.
	Expired(arcs []keyspace.Arc, now int64, limit int) ([]Entry, error)

	// Records returns the metadata records whose names start with prefix, sorted by name.
	Records(prefix string) ([]Record, error)
}

// A LimitedGetter is a Reader for which a large value is costly to read.
type LimitedGetter interface {
	// GetUpTo is a Get that also returns the size of the value, and omits a value over maxSize bytes.
	GetUpTo(point keyspace.Point, key string, maxSize int) (entry Entry, size int, found bool, err error)
}

// A Store is a Reader that one goroutine at a time commits to.
type Store interface {
	Reader

	// Commit applies the batch atomically, and returns once it is synced. The store may retain the
	// batch's keys and values.
	Commit(*Batch) error

	// Peek is a Get that never blocks on the disk. known is false if the result needs a disk read.
	Peek(point keyspace.Point, key string) (entry Entry, found, known bool)

	// Full reports whether free space is so low that new values should be rejected. Commits still
	// succeed. It is cheap enough to call every second.
	Full() bool

	Close() error
}
