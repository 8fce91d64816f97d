package hashring

import (
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"unsafe"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/murmur3"

	"github.com/rondo/rondo/keyspace"
)

// A Hash is a function from keys to points. Of a wider hash, the point is the
// first four bytes, big-endian.
type Hash uint8

// The hashes. XXHash, the zero Hash, is the fastest.
const (
	XXHash  Hash = iota // XXH64
	Murmur3             // 32-bit, seed 0
	FNV1a               // 32-bit; spreads similar names unevenly
	MD5
	SHA1
)

var hashNames = [...]string{XXHash: "xxhash", Murmur3: "murmur3", FNV1a: "fnv1a", MD5: "md5", SHA1: "sha1"}

// ParseHash returns the hash with this name, ignoring case and hyphens.
func ParseHash(name string) (Hash, error) {
	i := slices.Index(hashNames[:], strings.ReplaceAll(strings.ToLower(name), "-", ""))
	if i < 0 {
		return 0, fmt.Errorf("unknown hash %q; choose one of %s", name, strings.Join(hashNames[:], ", "))
	}
	return Hash(i), nil
}

func (h Hash) String() string {
	if int(h) >= len(hashNames) {
		return fmt.Sprintf("Hash(%d)", uint8(h))
	}
	return hashNames[h]
}

// Sum returns the point of a key. It panics if h is not one of the constants.
func (h Hash) Sum(key string) Point {
	// A switch, because a call through a function value would move keys to the heap.
	switch h {
	case XXHash:
		return xxhashPoint(key)
	case Murmur3:
		return Point(murmur3.StringSum32(key))
	case FNV1a:
		digest := fnv.New32a()
		_, _ = digest.Write(readOnlyBytes(key)) // a hash never fails
		return Point(digest.Sum32())
	case MD5:
		sum := md5.Sum(readOnlyBytes(key))
		return Point(binary.BigEndian.Uint32(sum[:]))
	case SHA1:
		sum := keyspace.PointOf(key)
		return Point(binary.BigEndian.Uint32(sum[:]))
	}
	panic("hashring: unknown " + h.String())
}

func xxhashPoint(key string) Point { return Point(xxhash.Sum64String(key) >> 32) }

// readOnlyBytes returns the bytes of s without copying them.
func readOnlyBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
