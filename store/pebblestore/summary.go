package pebblestore

import (
	"hash/maphash"
	"math"
	"slices"

	"github.com/rondo/rondo/store"
)

const (
	// An uncached lookup costs about as much as scanning this many rows. A segment's summary is loaded once its
	// lookups have cost as much as loading it does.
	rowsPerLookup = 16
	// chunkedSize marks a chunked value, which is large enough that a lookup adds little.
	chunkedSize = math.MaxUint16
)

var fingerprintSeed = maphash.MakeSeed()

// A keySummary caches the rowInfo of every entry of a segment, in 10 bytes each and 8 more if any
// expires, so that a write needs no read. It identifies keys by a 64-bit fingerprint with a random
// seed, so the chance that a write mistakes another key for its own is at most 2^-53.
type keySummary struct {
	fingerprints []uint64 // sorted
	sizes        []uint16
	expires      []int64 // nil until an entry expires
}

func computeFingerprint(e *store.Entry) uint64 {
	return maphash.String(fingerprintSeed, e.Key) + 3*maphash.Bytes(fingerprintSeed, e.Point[:])
}

func (k *keySummary) heapBytes() int64 {
	if k == nil {
		return 0
	}
	return int64(8*cap(k.fingerprints) + 2*cap(k.sizes) + 8*cap(k.expires))
}

// describe returns the rowInfo of e.Key, unless that needs a lookup.
func (k *keySummary) describe(e *store.Entry) (info rowInfo, known bool) {
	if k == nil {
		return info, false
	}
	i, found := slices.BinarySearch(k.fingerprints, computeFingerprint(e))
	if !found {
		return info, true
	}
	if info = (rowInfo{found: true, size: int(k.sizes[i])}); k.expires != nil {
		info.expires = k.expires[i]
	}
	return info, info.size != chunkedSize
}

// set records info as the state of e.Key.
func (k *keySummary) set(e *store.Entry, info rowInfo) {
	fingerprint := computeFingerprint(e)
	i, found := slices.BinarySearch(k.fingerprints, fingerprint)
	if found != info.found {
		k.fingerprints, k.sizes = insertOrDelete(k.fingerprints, i, info.found), insertOrDelete(k.sizes, i, info.found)
		if k.expires != nil {
			k.expires = insertOrDelete(k.expires, i, info.found)
		}
	}
	if !info.found {
		return
	}
	if k.fingerprints[i], k.sizes[i] = fingerprint, uint16(info.size); info.chunked {
		k.sizes[i] = chunkedSize
	}
	if k.expires == nil && info.expires != 0 {
		k.expires = make([]int64, len(k.fingerprints))
	}
	if k.expires != nil {
		k.expires[i] = info.expires
	}
}

// insertOrDelete inserts a zero at index i of list, or deletes that element. It keeps less spare
// capacity than append does.
func insertOrDelete[T uint16 | uint64 | int64](list []T, i int, insert bool) []T {
	if len(list) == cap(list) || len(list) < cap(list)/2-16 {
		list = append(make([]T, 0, len(list)+len(list)/8+8), list...)
	}
	if insert {
		return slices.Insert(list, i, 0)
	}
	return slices.Delete(list, i, i+1)
}

// setSummary replaces the summary of s. It drops one that does not fit.
func (t *segmentTable) setSummary(s *segment, summary *keySummary) {
	t.summaryBytes -= s.summaryBytes
	if t.summaryBytes+summary.heapBytes() > t.summaryLimit {
		summary = nil
	}
	s.summary, s.summaryBytes, s.lookupCount = summary, summary.heapBytes(), 0
	t.summaryBytes += s.summaryBytes
}

// describeFromSummary returns the rowInfo of e.Key if its segment has a summary, or is due to load
// one. The caller must hold drainMu.
func (s *Store) describeFromSummary(e *store.Entry) (info rowInfo, known bool, err error) {
	t := &s.segments
	i := t.search(e.Point)
	containing := t.sorted[i]
	// The margin keeps a summary from being loaded and dropped repeatedly.
	if containing.summary == nil && t.summaryBytes < t.summaryLimit-t.summaryLimit/16 {
		if containing.lookupCount++; containing.lookupCount*rowsPerLookup >= containing.weight() {
			pieces, err := scanSegments(s.db, t.spanOf(i), math.MaxInt64)
			if err != nil {
				return info, false, err
			}
			t.setSummary(containing, pieces[0].summary)
		}
	}
	info, known = containing.summary.describe(e)
	return info, known, nil
}
