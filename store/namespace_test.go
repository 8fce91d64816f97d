package store

import (
	"testing"

	"github.com/rondo/rondo/keyspace"
)

func FuzzQualifyKey(f *testing.F) {
	for _, key := range []string{"", "a", "\xff", escapePrefix, escapePrefix + "\x00", escapePrefix + "\x01a"} {
		f.Add(uint8(0), key)
		f.Add(uint8(200), key)
	}
	f.Fuzz(func(t *testing.T, number uint8, key string) {
		stored := QualifyKey(Namespace(number), key)
		if gotNamespace, gotKey := SplitKey(stored); gotNamespace != Namespace(number) || gotKey != key {
			t.Fatalf("SplitKey(%q) = %d, %q, expected %d, %q", stored, gotNamespace, gotKey, number, key)
		}
		if keepsPoint := PointOf(stored) == keyspace.PointOf(key); keepsPoint != (number == 0) {
			t.Fatalf("key %q in namespace %d keeps its point: %v", key, number, keepsPoint)
		}
	})
}

func TestOrdinaryKeyIsStoredAsItIs(t *testing.T) {
	var stored string
	if count := testing.AllocsPerRun(10, func() { _, stored = SplitKey(QualifyKey(0, "ключ")) }); count != 0 || stored != QualifyKey(0, "ключ") {
		t.Fatalf("got %q after %v allocations, expected the same key and none", stored, count)
	}
}
