// Package metadata holds a store's metadata records in memory.
package metadata

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/rondo/rondo/store"
)

// recordOverhead estimates the heap that a record takes beyond its name and data.
const recordOverhead = 48

// A Set holds metadata records by name. The zero value is empty.
type Set struct {
	data      map[string][]byte
	heapBytes int64
}

// Apply applies a ChangePutRecord or ChangeDeleteRecord change. It retains the change's data.
func (s *Set) Apply(c *store.Change) {
	name := c.Entry.Key
	if old, found := s.data[name]; found {
		delete(s.data, name)
		s.heapBytes -= int64(recordOverhead + len(name) + len(old))
	}
	if c.Kind == store.ChangePutRecord {
		if s.data == nil {
			s.data = map[string][]byte{}
		}
		s.data[name] = c.Entry.Value
		s.heapBytes += int64(recordOverhead + len(name) + len(c.Entry.Value))
	}
}

// List returns copies of the records whose names start with prefix, sorted by name.
func (s *Set) List(prefix string) (records []store.Record) {
	for name, data := range s.data {
		if strings.HasPrefix(name, prefix) {
			records = append(records, store.Record{Name: name, Data: bytes.Clone(data)})
		}
	}
	slices.SortFunc(records, func(a, b store.Record) int { return strings.Compare(a.Name, b.Name) })
	return records
}

// HeapBytes estimates the records' memory use.
func (s *Set) HeapBytes() int64 { return s.heapBytes }

// Clone returns an independent copy of s.
func (s *Set) Clone() Set { return Set{maps.Clone(s.data), s.heapBytes} }
