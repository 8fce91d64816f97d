package hashring_test

import (
	"strings"
	"testing"

	"github.com/rondo/rondo/hashring"
)

var hashes = []hashring.Hash{hashring.XXHash, hashring.Murmur3, hashring.FNV1a, hashring.MD5, hashring.SHA1}

func TestHashesGiveTheirWellKnownDigests(t *testing.T) {
	for name, expected := range map[string][2]hashring.Point{ // of "" and of "abc"
		"xxHash":  {0xef46db37, 0x44bc2cf5},
		"Murmur3": {0, 0xb3dd93fa},
		"FNV-1a":  {0x811c9dc5, 0x1a47e90b},
		"md5":     {0xd41d8cd9, 0x90015098},
		"SHA-1":   {0xda39a3ee, 0xa9993e36},
	} {
		hash, err := hashring.ParseHash(name)
		if err != nil {
			t.Fatal(err)
		}
		if got := [2]hashring.Point{hash.Sum(""), hash.Sum("abc")}; got != expected {
			t.Errorf("%s gives %x, expected %x", name, got, expected)
		}
	}
}

func FuzzParseHash(f *testing.F) {
	for _, name := range []string{"", "SHA-1", "xxhash", "crc32", "Hash(9)"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		hash, err := hashring.ParseHash(name)
		if err == nil && !strings.EqualFold(strings.ReplaceAll(name, "-", ""), hash.String()) {
			t.Errorf("ParseHash(%q) = %v, expected an error", name, hash)
		}
	})
}
