package pebblestore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/scan"
)

// The first byte of a row's key is its type. Integers are big-endian. Format 2 used 'e' and 'x'.
const (
	migratedRow    = 'f' // (no suffix) → nothing; present once no row or log of format 2 remains
	garbageRow     = 'g' // (no suffix) → Store.garbageBytes
	entryRow       = 'k' // point, key → layout, epoch, counter, expiry, payload
	segmentRow     = 'n' // first point → the counts of a segment
	staleArcsRow   = 'p' // (no suffix) → expiryIndex.staleArcs
	recordRow      = 'r' // name → data
	replayStartRow = 's' // (no suffix) → the logOffset at which replay starts
	expiryRow      = 't' // expiry, point, key → nothing
	partRow        = 'v' // point, key length, key, part number → a chunk of the value, or see expiryPart
)

// The layouts of an entry row.
const (
	layoutWhole   = 0 // the payload is the value
	layoutChunked = 1 // the payload is the value's size and its tail; see chunks.go
)

// expiryPart repeats the expiry of an entry row that is in a blob file, so that a write that
// replaces the row need not read it.
const expiryPart = math.MaxUint32

const (
	pointSize      = len(keyspace.Point{})
	entryKeyStart  = 1 + pointSize
	expiryKeyStart = 1 + 8 + pointSize

	// The header has a fixed size, so a value's length is known without reading it.
	headerSize   = 3 * 8
	payloadStart = 1 + headerSize
)

var errMalformedRow = errors.New("malformed database row")

func appendEntryKey(row []byte, point keyspace.Point, key string) []byte {
	return append(append(append(row, entryRow), point[:]...), key...)
}

func makeEntryKey(point keyspace.Point, key string) []byte {
	return appendEntryKey(make([]byte, 0, entryKeyStart+len(key)), point, key)
}

// parseEntryKey returns an entry with only its Point and Key.
func parseEntryKey(row []byte) (store.Entry, error) {
	if len(row) < entryKeyStart {
		return store.Entry{}, errMalformedRow
	}
	return store.Entry{Point: keyspace.Point(row[1:]), Key: string(row[entryKeyStart:])}, nil
}

func appendPartKey(row []byte, e *store.Entry, part uint32) []byte {
	row = binary.AppendUvarint(append(append(row, partRow), e.Point[:]...), uint64(len(e.Key)))
	return binary.BigEndian.AppendUint32(append(row, e.Key...), part)
}

func makeRecordKey(name string) []byte { return append([]byte{recordRow}, name...) }

// An expiryPrefix is the key of an index row, without the entry's key.
type expiryPrefix [expiryKeyStart]byte

func makeExpiryPrefix(expires int64, point keyspace.Point) (prefix expiryPrefix) {
	prefix[0] = expiryRow
	binary.BigEndian.PutUint64(prefix[1:], uint64(expires^math.MinInt64)) // so that negative times sort first
	copy(prefix[1+8:], point[:])
	return prefix
}

func (p *expiryPrefix) expires() int64        { return int64(binary.BigEndian.Uint64(p[1:])) ^ math.MinInt64 }
func (p *expiryPrefix) point() keyspace.Point { return keyspace.Point(p[1+8:]) }

func (p *expiryPrefix) lowerTo(other *expiryPrefix) {
	if bytes.Compare(other[:], p[:]) < 0 {
		*p = *other
	}
}

// prefixUpperBound returns the smallest key greater than all keys that start with prefix.
func prefixUpperBound(prefix []byte) []byte {
	last := len(prefix) - 1
	for prefix[last] == math.MaxUint8 { // terminates: the row type byte is never 0xff
		last--
	}
	return append(prefix[:last:last], prefix[last]+1)
}

// computeRowBounds returns the key range [lower, upper) of the rows of rowType in span.
func computeRowBounds(rowType byte, span scan.Span) (lower, upper []byte) {
	return append([]byte{rowType}, span.Low[:]...), prefixUpperBound(append([]byte{rowType}, span.High[:]...))
}

func appendHeader(row []byte, e *store.Entry) []byte {
	row = binary.BigEndian.AppendUint64(row, e.Version.Epoch)
	row = binary.BigEndian.AppendUint64(row, e.Version.Counter)
	return binary.BigEndian.AppendUint64(row, uint64(e.Expires))
}

// decodeHeaderAndValue fills in e from data. e.Value aliases data.
func decodeHeaderAndValue(data []byte, e *store.Entry) error {
	if len(data) < headerSize {
		return errMalformedRow
	}
	e.Version = store.Version{Epoch: binary.BigEndian.Uint64(data), Counter: binary.BigEndian.Uint64(data[8:])}
	e.Expires = int64(binary.BigEndian.Uint64(data[16:]))
	e.Value = data[headerSize:]
	return nil
}

// A rowInfo is what a write must know about the entry that it replaces.
type rowInfo struct {
	found, chunked bool
	size           int // of the value
	expires        int64
}

// isInBlob reports whether Pebble may keep the entry row in a blob file.
func (r *rowInfo) isInBlob() bool { return !r.chunked && payloadStart+r.size >= largeValue }

// decodeEntryRow fills in e from an entry row's value. e.Value aliases row, and is only the tail of
// a chunked value.
func decodeEntryRow(row []byte, e *store.Entry) (rowInfo, error) {
	if len(row) == 0 || decodeHeaderAndValue(row[1:], e) != nil {
		return rowInfo{}, errMalformedRow
	}
	info := rowInfo{found: true, size: len(e.Value), expires: e.Expires}
	if row[0] == layoutChunked && len(e.Value) >= 4 {
		info.chunked, info.size, e.Value = true, int(binary.BigEndian.Uint32(e.Value)), e.Value[4:]
	} else if row[0] != layoutWhole {
		return rowInfo{}, errMalformedRow
	}
	if len(e.Value) > info.size {
		return rowInfo{}, errMalformedRow
	}
	return info, nil
}
