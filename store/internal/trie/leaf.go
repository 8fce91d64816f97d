package trie

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const (
	prefixSize = 4
	suffixSize = len(keyspace.Point{}) - prefixSize

	// MaxInlineValue is the largest value that is cheap to copy on each read and each repack.
	MaxInlineValue = 512
	// A growing leaf reserves 1/slackDivisor of its size as extra capacity.
	slackDivisor = 8
)

// A leaf packs its entries into one pointer-free block, so the garbage collector has little to
// scan and most writes do not allocate. The encoding of an entry is:
//
//	point without its prefix | key length | key | expiry, epoch, counter | value
//
// Integers are varints. Key bytes are immutable, but an inline value may be overwritten in place.
// A value larger than MaxInlineValue is stored in external. Its bytes are immutable, but
// Patch may append within its capacity.
type leaf struct {
	slots     []slot // sorted by point, then by key
	data      []byte
	liveBytes int      // bytes of data that slots refer to
	external  [][]byte // out-of-line values, parallel to slots; nil until the first one
}

type slot struct {
	prefix      uint32 // first bytes of the point, which decide almost every comparison
	start, size uint32
}

func prefixOf(point *keyspace.Point) uint32 { return binary.BigEndian.Uint32(point[:]) }

// CloneIfInline returns a value from Scan as a slice that later writes do not modify.
func CloneIfInline(value []byte) []byte {
	if len(value) <= MaxInlineValue {
		return bytes.Clone(value)
	}
	return value
}

func (l *leaf) packedBytes(i int) []byte {
	s := l.slots[i]
	return l.data[s.start : s.start+s.size : s.start+s.size]
}

func (l *leaf) point(i int) (point keyspace.Point) {
	binary.BigEndian.PutUint32(point[:], l.slots[i].prefix)
	copy(point[prefixSize:], l.packedBytes(i))
	return point
}

// key returns the key of slot i, and the encoded bytes that follow it.
func (l *leaf) key(i int) (key string, state []byte) {
	data := l.packedBytes(i)[suffixSize:]
	length, width := binary.Uvarint(data)
	data = data[width:]
	return unsafe.String(unsafe.SliceData(data), length), data[length:]
}

func (l *leaf) isExternal(i int) bool { return l.external != nil && l.external[i] != nil }

// entry decodes slot i. The result's Key and Value alias the leaf's memory.
func (l *leaf) entry(i int) store.Entry {
	key, state := l.key(i)
	var header [3]uint64
	for j := range header {
		n, width := binary.Uvarint(state)
		header[j], state = n, state[width:]
	}
	if l.isExternal(i) {
		state = slices.Clip(l.external[i])
	}
	return store.Entry{Point: l.point(i), Key: key, Value: state, Expires: int64(header[0]), Version: store.Version{Epoch: header[1], Counter: header[2]}}
}

// expires decodes only the expiry time of slot i.
func (l *leaf) expires(i int) int64 {
	_, state := l.key(i)
	expires, _ := binary.Uvarint(state)
	return int64(expires)
}

// estimateIndex interpolates the slot index of point, assuming uniformly distributed hashes.
func (l *leaf) estimateIndex(depth int, point *keyspace.Point) int {
	return int(uint64(prefixOf(point)<<(digitBits*depth)) * uint64(len(l.slots)) >> 32)
}

// interpolationSearch returns the first slot whose prefix is not less than point's. It scans from
// estimateIndex, and so touches fewer cache lines than a binary search.
func (l *leaf) interpolationSearch(depth int, point *keyspace.Point) int {
	prefix, i := prefixOf(point), l.estimateIndex(depth, point)
	for i > 0 && l.slots[i-1].prefix >= prefix {
		i--
	}
	for i < len(l.slots) && l.slots[i].prefix < prefix {
		i++
	}
	return i
}

// search returns the slot index of key, or its insertion index if not found.
func (l *leaf) search(depth int, point *keyspace.Point, key string) (i int, found bool) {
	for i = l.interpolationSearch(depth, point); i < len(l.slots) && l.slots[i].prefix == prefixOf(point); i++ {
		order := bytes.Compare(l.packedBytes(i)[:suffixSize], point[prefixSize:])
		if order == 0 {
			other, _ := l.key(i)
			order = strings.Compare(other, key)
		}
		if order >= 0 {
			return i, order == 0
		}
	}
	return i, false
}

func appendHeader(data []byte, e *store.Entry) []byte {
	data = binary.AppendUvarint(data, uint64(e.Expires))
	return binary.AppendUvarint(binary.AppendUvarint(data, e.Version.Epoch), e.Version.Counter)
}

func (l *leaf) setExternal(i int, value []byte) {
	if l.external == nil && value != nil {
		l.external = make([][]byte, len(l.slots))
	}
	if l.external != nil {
		l.external[i] = value
	}
}

// put stores e at slot i, replacing the entry there if found. It retains a value that is not inline.
func (l *leaf) put(i int, found bool, e *store.Entry) {
	var scratch [3 * binary.MaxVarintLen64]byte
	header := appendHeader(scratch[:0], e)
	value, external := e.Value, []byte(nil)
	if len(value) > MaxInlineValue {
		value, external = nil, value
	}
	if !found {
		l.insert(i, e, header, value)
	} else if _, state := l.key(i); len(state) < len(header)+len(value) {
		l.remove(i, i+1)
		l.insert(i, e, header, value)
	} else {
		freed := len(state) - copy(state, header) - copy(state[len(header):], value)
		l.slots[i].size -= uint32(freed)
		l.liveBytes -= freed
	}
	l.setExternal(i, external)
}

func (l *leaf) insert(i int, e *store.Entry, header, value []byte) {
	size := suffixSize + protowire.SizeBytes(len(e.Key)) + len(header) + len(value)
	if size > cap(l.data)-len(l.data) {
		l.repack(1+len(l.slots)/slackDivisor, max(size, l.liveBytes/slackDivisor))
	}
	l.data = protowire.AppendString(append(l.data, e.Point[prefixSize:]...), e.Key)
	l.data = append(append(l.data, header...), value...)
	l.slots = slices.Insert(l.slots, i, slot{prefixOf(&e.Point), uint32(len(l.data) - size), uint32(size)})
	l.liveBytes += size
	if l.external != nil {
		l.external = slices.Insert(l.external, i, nil)
	}
}

func (l *leaf) remove(start, end int) {
	for _, s := range l.slots[start:end] {
		l.liveBytes -= int(s.size)
	}
	l.slots = slices.Delete(l.slots, start, end)
	if l.external != nil {
		l.external = slices.Delete(l.external, start, end)
	}
}

// trim releases unused capacity once less than half of data is live.
func (l *leaf) trim() {
	if l.liveBytes < cap(l.data)/2 {
		l.repack(0, 0)
	}
}

// repack copies the entries to a new block, with extra capacity for the given slots and size in
// bytes.
func (l *leaf) repack(slots, size int) {
	old := *l
	*l = leaf{slots: slices.Grow([]slot(nil), len(old.slots)+slots), data: slices.Grow([]byte(nil), old.liveBytes+size)}
	if old.liveBytes == len(old.data) {
		l.slots, l.data, l.liveBytes, l.external = append(l.slots, old.slots...), append(l.data, old.data...), old.liveBytes, old.external
	} else {
		l.appendFrom(&old, 0, len(old.slots))
	}
}

// appendFrom appends from's slots [start, end), which must sort after l's own.
func (l *leaf) appendFrom(from *leaf, start, end int) {
	size := 0
	for _, s := range from.slots[start:end] {
		size += int(s.size)
	}
	l.slots, l.data, l.liveBytes = slices.Grow(l.slots, end-start), slices.Grow(l.data, size), l.liveBytes+size
	for i := start; i < end; i++ {
		l.slots = append(l.slots, slot{from.slots[i].prefix, uint32(len(l.data)), from.slots[i].size})
		l.data = append(l.data, from.packedBytes(i)...)
		if l.external != nil {
			l.external = append(l.external, nil)
		}
		if from.isExternal(i) {
			l.setExternal(len(l.slots)-1, from.external[i])
		}
	}
}
