package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// WholeRing is the arc of all points.
var WholeRing keyspace.Arc

// A Tester is a *testing.T or a *rapid.T.
type Tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// AssertNoError fails the test unless err is nil.
func AssertNoError(t Tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// AssertErrorIs fails the test unless err wraps expected.
func AssertErrorIs(t Tester, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Fatalf("got error %v, expected %q", err, expected)
	}
}

// AssertEqual fails the test unless got equals expected.
func AssertEqual[T comparable](t Tester, label string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("%s: got %v, expected %v", label, got, expected)
	}
}

// EntriesEqual reports whether all fields of a and b are equal.
func EntriesEqual(a, b store.Entry) bool {
	return a.Point == b.Point && a.Key == b.Key && a.Version == b.Version && a.Expires == b.Expires &&
		bytes.Equal(a.Value, b.Value)
}

// AssertEntriesEqual fails the test unless got has the expected entries, in order.
func AssertEntriesEqual(t Tester, label string, got, expected []store.Entry) {
	t.Helper()
	if !slices.EqualFunc(got, expected, EntriesEqual) {
		t.Fatalf("%s: got %d entries, expected %d\n     got: %.20v\nexpected: %.20v", label, len(got), len(expected), listFirstKeys(got), listFirstKeys(expected))
	}
}

func listFirstKeys(entries []store.Entry) (keys []string) {
	for _, e := range entries[:min(len(entries), 20)] {
		keys = append(keys, e.Key)
	}
	return keys
}

// MakeEntry returns the deterministic entry number i, whose value is incompressible.
func MakeEntry(i, valueSize int) store.Entry {
	key := fmt.Sprintf("key-%012d", i)
	e := store.Entry{Point: keyspace.PointOf(key), Key: key, Value: make([]byte, valueSize), Version: store.Version{Epoch: 1, Counter: uint64(i)}}
	random := rand.NewPCG(uint64(i), 0)
	for j := range e.Value {
		e.Value[j] = byte(random.Uint64())
	}
	return e
}

// MakeEntries returns count entries, numbered from first.
func MakeEntries(first, count, valueSize int) []store.Entry {
	entries := make([]store.Entry, count)
	for i := range entries {
		entries[i] = MakeEntry(first+i, valueSize)
	}
	return entries
}

// WithExpiry sets the expiry time of entries, and returns them.
func WithExpiry(expires int64, entries []store.Entry) []store.Entry {
	for i := range entries {
		entries[i].Expires = expires
	}
	return entries
}

// MakePutBatch returns a batch that stores entries.
func MakePutBatch(entries ...store.Entry) *store.Batch {
	var b store.Batch
	for _, e := range entries {
		b.Put(e)
	}
	return &b
}

// MakeDeleteBatch returns a batch that deletes entries.
func MakeDeleteBatch(entries ...store.Entry) *store.Batch {
	var b store.Batch
	for _, e := range entries {
		b.Delete(e.Point, e.Key)
	}
	return &b
}

// ScanAll returns every entry of s.
func ScanAll(t Tester, s store.Reader) []store.Entry {
	t.Helper()
	entries, _, err := s.Scan(WholeRing, store.Limit{})
	AssertNoError(t, err)
	return entries
}

// MakePatchBatch returns a batch that patches e.Key with e.
func MakePatchBatch(e store.Entry, offset int) *store.Batch {
	var b store.Batch
	b.Patch(e, offset)
	return &b
}
