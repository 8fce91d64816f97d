package store

import "github.com/rondo/rondo/keyspace"

// A Batch is a list of changes that are committed together, in order.
// The zero Batch is empty.
type Batch struct {
	changes []Change
}

// A ChangeKind is the type of a Change.
type ChangeKind uint8

// These values are written to the write-ahead log, so they must not be renumbered.
const (
	ChangePut ChangeKind = iota
	ChangeDelete
	ChangeClear
	ChangePutRecord
	ChangeDeleteRecord
	ChangePatch
)

// A Change is one operation of a Batch. A metadata record's name and data are in Entry.Key and
// Entry.Value.
type Change struct {
	Kind   ChangeKind
	Offset uint32 // set only for ChangePatch
	Entry  Entry
	Arc    *keyspace.Arc // set only for ChangeClear
}

// Put stores an entry.
func (b *Batch) Put(e Entry) { b.changes = append(b.changes, Change{Kind: ChangePut, Entry: e}) }

// Patch gives the existing entry of e.Key the Version and Expires of e, and writes e.Value over its
// value at offset. The value is extended if necessary, with zeros before offset, and is never
// truncated. An empty e.Value leaves the value unchanged. A patch of an absent key does nothing.
func (b *Batch) Patch(e Entry, offset int) {
	b.changes = append(b.changes, Change{Kind: ChangePatch, Offset: uint32(offset), Entry: e})
}

// Delete removes the entry of key. point must be the point of key.
func (b *Batch) Delete(point keyspace.Point, key string) {
	b.changes = append(b.changes, Change{Kind: ChangeDelete, Entry: Entry{Point: point, Key: key}})
}

// Clear removes every entry of arc.
func (b *Batch) Clear(arc keyspace.Arc) {
	b.changes = append(b.changes, Change{Kind: ChangeClear, Arc: &arc})
}

// PutRecord stores a metadata record.
func (b *Batch) PutRecord(name string, data []byte) {
	b.changes = append(b.changes, Change{Kind: ChangePutRecord, Entry: Entry{Key: name, Value: data}})
}

// DeleteRecord removes a metadata record.
func (b *Batch) DeleteRecord(name string) {
	b.changes = append(b.changes, Change{Kind: ChangeDeleteRecord, Entry: Entry{Key: name}})
}

// Changes returns the changes in order, for an engine to apply. The caller must not modify them.
func (b *Batch) Changes() []Change { return b.changes }

// Len returns the number of changes.
func (b *Batch) Len() int { return len(b.changes) }

// ClearedArcs returns the arcs that were given to Clear.
func (b *Batch) ClearedArcs() (arcs []keyspace.Arc) {
	for i := range b.changes {
		if c := &b.changes[i]; c.Kind == ChangeClear {
			arcs = append(arcs, *c.Arc)
		}
	}
	return arcs
}

// HasClear reports whether Clear was called.
func (b *Batch) HasClear() bool { return len(b.ClearedArcs()) > 0 }

// Reset empties the batch for reuse.
func (b *Batch) Reset() {
	clear(b.changes)
	b.changes = b.changes[:0]
}
