// Package trie is an in-memory index of entries, ordered by point. It is the whole of memstore, and
// the write buffer and row cache of pebblestore.
package trie

import (
	"bytes"
	"slices"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const (
	digitBits = 2 // a higher fanout would produce many small leaves on a split
	fanout    = 1 << digitBits
	maxDepth  = keyspace.Bits / digitBits // at this depth, entries differ only by key

	// SplitThreshold is the largest entry count of a leaf. It keeps a leaf cheap to search and repack.
	SplitThreshold = 192
	// MergeThreshold is far below SplitThreshold, so that a node does not flap.
	MergeThreshold = SplitThreshold / 4

	// entryOverhead estimates the heap that an entry takes beyond its key and value.
	entryOverhead = 48
)

// A Trie holds entries ordered by point, then by key. A node is a leaf until it exceeds
// SplitThreshold entries, and then branches on the next digit of the point. Uniform hashes keep it
// balanced, and its depth never exceeds maxDepth. The zero value is empty. Writes need
// exclusive access.
type Trie struct {
	children *[fanout]Trie // nil in a leaf
	leaf
	summary
	// qualified counts a branch's keys in each namespace but 0, so that ordinary keys cost nothing.
	qualified store.KeyCounts
}

// A summary aggregates a subtree, so that Usage and Expired can skip it.
type summary struct {
	usage          store.Usage
	earliestExpiry int64 // zero if no entry expires
}

func summarize(e *store.Entry) summary { return summary{e.Usage(), e.Expires} }

func (s *summary) include(other summary) {
	s.usage.Add(other.usage)
	s.includeExpiry(other.earliestExpiry)
}

func (s *summary) includeExpiry(expires int64) {
	if s.earliestExpiry == 0 || expires != 0 && expires < s.earliestExpiry {
		s.earliestExpiry = expires
	}
}

func digitAt(point *keyspace.Point, depth int) int {
	bit := uint(depth) * digitBits
	return int(point[bit/8] << (bit % 8) >> (8 - digitBits))
}

// HeapBytes estimates the entries' memory use, assuming that half of the leaves' slack is unused.
func (t *Trie) HeapBytes() int64 {
	return t.usage.Bytes + t.usage.Bytes/(2*slackDivisor) + t.usage.Keys*entryOverhead
}

func (t *Trie) leafOf(point *keyspace.Point) (l *leaf, depth int) {
	for ; t.children != nil; depth++ {
		t = &t.children[digitAt(point, depth)]
	}
	return &t.leaf, depth
}

// Has reports whether key has an entry.
func (t *Trie) Has(point *keyspace.Point, key string) bool {
	l, depth := t.leafOf(point)
	_, found := l.search(depth, point, key)
	return found
}

// Get returns an entry that later writes do not modify.
func (t *Trie) Get(point *keyspace.Point, key string) (e store.Entry, found bool) {
	l, depth := t.leafOf(point)
	i, found := l.search(depth, point, key)
	if found {
		e = l.entry(i)
		e.Key, e.Value = key, CloneIfInline(e.Value)
	}
	return e, found
}

// Stat is Reader.Stat.
func (t *Trie) Stat(point *keyspace.Point, key string) (e store.Entry, size int, found bool) {
	l, depth := t.leafOf(point)
	i, found := l.search(depth, point, key)
	if found {
		e = l.entry(i)
		e.Key, e.Value, size = key, nil, len(e.Value)
	}
	return e, size, found
}

// Put stores a copy of e.
func (t *Trie) Put(e *store.Entry) {
	if len(e.Value) > MaxInlineValue {
		owned := *e
		owned.Value = slices.Clip(bytes.Clone(e.Value))
		e = &owned
	}
	t.set(0, &e.Point, e.Key, e)
}

// Delete removes the entry of key, if there is one.
func (t *Trie) Delete(point *keyspace.Point, key string) {
	if t.usage.Keys > 0 {
		t.set(0, point, key, nil)
	}
}

// Apply applies c, unless it changes a metadata record.
func (t *Trie) Apply(c *store.Change) {
	switch c.Kind {
	case store.ChangePut:
		t.Put(&c.Entry)
	case store.ChangePatch:
		t.Patch(&c.Entry, int(c.Offset))
	case store.ChangeDelete:
		t.Delete(&c.Entry.Point, c.Entry.Key)
	case store.ChangeClear:
		t.ClearArc(*c.Arc)
	case store.ChangePutRecord, store.ChangeDeleteRecord:
	}
}

// set stores e under key, or deletes key if e is nil. It retains a value that is not inline, and
// returns the summaries of the added and removed entries.
func (t *Trie) set(depth int, point *keyspace.Point, key string, e *store.Entry) (added, removed summary) {
	if t.children != nil {
		added, removed = t.children[digitAt(point, depth)].set(depth+1, point, key, e)
	} else {
		added, removed = t.setInLeaf(depth, point, key, e)
	}
	if added == removed {
		return added, removed
	}
	t.include(added)
	t.usage.Keys -= removed.usage.Keys
	t.usage.Bytes -= removed.usage.Bytes
	if namespace, _ := store.SplitKey(key); namespace != 0 && t.children != nil {
		t.qualified.Add(namespace, added.usage.Keys-removed.usage.Keys)
	}
	if removed.earliestExpiry != 0 && removed.earliestExpiry == t.earliestExpiry {
		t.updateEarliestExpiry()
	}
	t.rebalance(depth)
	return added, removed
}

func (t *Trie) setInLeaf(depth int, point *keyspace.Point, key string, e *store.Entry) (added, removed summary) {
	i, found := t.search(depth, point, key)
	if found {
		old := t.entry(i)
		removed = summarize(&old)
	}
	if e != nil {
		t.put(i, found, e)
		return summarize(e), removed
	} else if found {
		t.remove(i, i+1)
	}
	return summary{}, removed
}

// updateEarliestExpiry is called after an entry with the earliest expiry was removed.
func (t *Trie) updateEarliestExpiry() {
	previous := t.earliestExpiry
	t.earliestExpiry = 0
	for i := 0; i < len(t.slots) && t.earliestExpiry != previous; i++ {
		t.includeExpiry(t.expires(i))
	}
	if t.children != nil {
		for i := range t.children {
			t.includeExpiry(t.children[i].earliestExpiry)
		}
	}
}

func (t *Trie) recount() {
	t.summary = summary{}
	for i := range t.slots {
		e := t.entry(i)
		t.include(summarize(&e))
	}
	if t.children != nil {
		for i := range t.children {
			t.include(t.children[i].summary)
		}
		t.recountQualified()
	}
}

func (t *Trie) recountQualified() {
	t.qualified = nil
	for i := range t.children {
		t.children[i].addQualified(&t.qualified)
	}
}

// addQualified adds t's keys in the namespaces other than 0 to counts.
func (t *Trie) addQualified(counts *store.KeyCounts) {
	counts.AddAll(t.qualified)
	for i := range t.slots {
		key, _ := t.key(i)
		if namespace, _ := store.SplitKey(key); namespace != 0 {
			counts.Add(namespace, 1)
		}
	}
}

func (t *Trie) split(depth int) {
	whole := t.leaf
	t.children, t.leaf = new([fanout]Trie), leaf{}
	childOf := func(i int) *Trie {
		point := whole.point(i)
		return &t.children[digitAt(&point, depth)]
	}
	for start, end := 0, 0; start < len(whole.slots); start = end {
		child := childOf(start)
		for end < len(whole.slots) && childOf(end) == child {
			end++
		}
		child.appendFrom(&whole, start, end)
		child.recount()
	}
	t.recountQualified()
}

// rebalance splits an oversized leaf, trims any other leaf, or merges a sparse branch.
func (t *Trie) rebalance(depth int) {
	switch {
	case len(t.slots) > SplitThreshold && depth < maxDepth:
		t.split(depth)
	case t.children == nil:
		t.trim()
	case t.usage.Keys <= MergeThreshold:
		t.collectEntries(&t.leaf)
		t.children, t.qualified = nil, nil
	}
}

// collectEntries appends the entries of t's descendants to into.
func (t *Trie) collectEntries(into *leaf) {
	for i := range t.children {
		if child := &t.children[i]; child.children != nil {
			child.collectEntries(into)
		} else {
			into.appendFrom(&child.leaf, 0, len(child.slots))
		}
	}
}

// Clone returns an independent copy of t.
func (t *Trie) Clone() Trie {
	c := Trie{summary: t.summary, qualified: slices.Clone(t.qualified)}
	if t.children == nil {
		c.appendFrom(&t.leaf, 0, len(t.slots))
		for i := range c.external {
			c.external[i] = slices.Clip(c.external[i]) // only t may append in place
		}
		return c
	}
	c.children = new([fanout]Trie)
	for i := range t.children {
		c.children[i] = t.children[i].Clone()
	}
	return c
}
