package replica

import (
	"slices"

	"github.com/rondo/rondo/keyspace"
)

// A dirtyTable has the keys that this data replica has stored, but does not know to be committed.
type dirtyTable struct {
	pages *pageWriter
	flags map[string]*dirtyFlag
	slab  slab[dirtyFlag]
}

// A dirtyFlag indicates that a key has a possibly uncommitted write.
type dirtyFlag struct {
	key         string
	point       keyspace.Point
	page        *page // nil once cleared
	session     *followerSession
	recordIndex uint64
}

func (t *dirtyTable) has(key string) bool { return t.flags[key] != nil }

// set installs flag, replacing any earlier flag of the same key.
func (t *dirtyTable) set(flag *dirtyFlag) {
	flag.page = t.pages.pinCurrentPage(1)
	if !t.pages.volatile {
		flag.page.dirtyFlags = append(flag.page.dirtyFlags, flag)
	}
	if old := t.flags[flag.key]; old != nil {
		t.pages.unpinPage(&old.page)
	}
	t.flags[flag.key] = flag
}

// clear removes flag, unless a later write has replaced it.
func (t *dirtyTable) clear(flag *dirtyFlag) {
	if flag.page != nil {
		t.pages.unpinPage(&flag.page)
		delete(t.flags, flag.key)
	}
}

func (t *dirtyTable) listKeys(arc keyspace.Arc) (keys []string) {
	for key, flag := range t.flags {
		if arc.Contains(flag.point) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (t *dirtyTable) clearArc(arc keyspace.Arc) {
	for _, key := range t.listKeys(arc) {
		t.clear(t.flags[key])
	}
}
