package replica

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const (
	// A learner with stale data receives only the buckets that differ. A fingerprint costs about as much
	// as one small key.
	bucketKeys  = 8
	bucketBytes = 8 << 10
)

// mergeDifferingBuckets returns the arcs of the buckets indexed by differing, merging adjacent ones.
func mergeDifferingBuckets(chunk *RangePayload, differing []int) (arcs []keyspace.Arc) {
	for n, i := range differing {
		if i < 0 || i >= len(chunk.Buckets) {
			continue
		}
		if arc := chunk.bucketArc(i); len(arcs) > 0 && differing[n-1] == i-1 {
			arcs[len(arcs)-1].To = arc.To
		} else {
			arcs = append(arcs, arc)
		}
	}
	return arcs
}

func (b *RangePayload) bucketArc(i int) keyspace.Arc {
	if i == 0 {
		return keyspace.Arc{From: b.Arc.From, To: b.Buckets[0].Through}
	}
	return keyspace.Arc{From: b.Buckets[i-1].Through, To: b.Buckets[i].Through}
}

// splitIntoBuckets returns at least one bucket. The last one ends at through.
func splitIntoBuckets(entries []store.Entry, through keyspace.Point) (buckets []Bucket) {
	start, size := 0, 0
	for i := 0; i+1 < len(entries); i++ {
		size += entrySize(&entries[i])
		if (i+1-start >= bucketKeys || size >= bucketBytes) && entries[i].Point != entries[i+1].Point {
			buckets = append(buckets, Bucket{entries[i].Point, computeFingerprint(entries[start : i+1])})
			start, size = i+1, 0
		}
	}
	return append(buckets, Bucket{through, computeFingerprint(entries[start:])})
}

// computeFingerprint hashes keys and versions only, since a version identifies its value.
func computeFingerprint(entries []store.Entry) uint64 {
	var digest xxhash.Digest
	digest.Reset()
	var buf []byte
	for _, e := range entries {
		buf = binary.AppendUvarint(buf[:0], uint64(len(e.Key)))
		buf = append(buf, e.Key...)
		buf = binary.AppendUvarint(buf, e.Version.Epoch)
		buf = binary.AppendUvarint(buf, e.Version.Counter)
		_, _ = digest.Write(buf) // it cannot fail
	}
	return digest.Sum64()
}
