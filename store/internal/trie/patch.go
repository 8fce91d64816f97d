package trie

import (
	"github.com/rondo/rondo/store"
)

// Patch is Batch.Patch. An append to an out-of-line value uses its spare capacity, which no reader
// can see. Any other change of such a value copies it.
func (t *Trie) Patch(patch *store.Entry, offset int) {
	l, depth := t.leafOf(&patch.Point)
	i, found := l.search(depth, &patch.Point, patch.Key)
	if !found {
		return
	}
	e, end := *patch, offset+len(patch.Value)
	if e.Value = CloneIfInline(l.entry(i).Value); l.isExternal(i) {
		e.Value = l.external[i] // with its capacity
	}
	if len(patch.Value) > 0 {
		size := max(len(e.Value), end)
		if !l.isExternal(i) || offset < len(e.Value) || size > cap(e.Value) {
			e.Value = append(make([]byte, 0, size+size/slackDivisor), e.Value...)
		}
		e.Value = e.Value[:size] // spare capacity is zero
		copy(e.Value[offset:], patch.Value)
	}
	t.set(0, &e.Point, e.Key, &e)
}
