// Package keyspace is the geometry of the ring: 160-bit points, the arcs
// between them, the positions that peers occupy, and a map from arcs to values.
package keyspace

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"unsafe"
)

// Bits is the width of a point: the ring has 2^Bits of them.
const Bits = 8 * sha1.Size

// A Point is a 160-bit coordinate on the ring, as a big-endian number.
type Point [sha1.Size]byte

// PointOf returns the point of a key: the SHA-1 of its bytes.
func PointOf(key string) Point {
	// Sum only reads its argument, so a long key need not be copied.
	return sha1.Sum(unsafe.Slice(unsafe.StringData(key), len(key)))
}

// LastPoint returns the point just before zero, where a walk of the whole ring ends.
func LastPoint() Point { return Point{}.Previous() }

// PowerOfTwo returns 2^i, for i below Bits.
func PowerOfTwo(i int) Point {
	var p Point
	p[len(p)-1-i/8] = 1 << (i % 8)
	return p
}

// Compare orders points as numbers, from zero upwards.
func (p Point) Compare(q Point) int {
	if a, b := binary.BigEndian.Uint64(p[:]), binary.BigEndian.Uint64(q[:]); a < b {
		return -1
	} else if a > b {
		return 1
	}
	return bytes.Compare(p[8:], q[8:])
}

// Add returns the point that lies d clockwise from p.
func (p Point) Add(d Point) Point { return p.combine(d, bits.Add64) }

// Sub returns p − q around the ring: the clockwise distance from q to p.
func (p Point) Sub(q Point) Point { return p.combine(q, bits.Sub64) }

func (p Point) combine(q Point, op func(a, b, carry uint64) (uint64, uint64)) (r Point) {
	be := binary.BigEndian
	low, carry := op(be.Uint64(p[12:]), be.Uint64(q[12:]), 0)
	middle, carry := op(be.Uint64(p[4:]), be.Uint64(q[4:]), carry)
	high, _ := op(uint64(be.Uint32(p[:])), uint64(be.Uint32(q[:])), carry)
	be.PutUint32(r[:], uint32(high))
	be.PutUint64(r[4:], middle)
	be.PutUint64(r[12:], low)
	return r
}

// Next returns the point just after p.
func (p Point) Next() Point { return p.Add(PowerOfTwo(0)) }

// Previous returns the point just before p.
func (p Point) Previous() Point { return p.Sub(PowerOfTwo(0)) }

// BitLen returns the number of bits needed to write p.
func (p Point) BitLen() int {
	for i, b := range p {
		if b != 0 {
			return 8*(len(p)-1-i) + bits.Len8(b)
		}
	}
	return 0
}

// Between reports whether p lies in the open clockwise interval (a, b).
// When a equals b, that is every other point.
func (p Point) Between(a, b Point) bool { return p != b && Arc{a, b}.Contains(p) }

// String returns 40 hex digits.
func (p Point) String() string { return hex.EncodeToString(p[:]) }

// MarshalText returns 40 hex digits.
func (p Point) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads 40 hex digits.
func (p *Point) UnmarshalText(text []byte) error {
	raw, err := hex.DecodeString(string(text))
	if err != nil || len(raw) != len(p) {
		return fmt.Errorf("point %q is not 40 hex digits", text)
	}
	*p = Point(raw)
	return nil
}
