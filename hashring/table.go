package hashring

import (
	"iter"
	"math/bits"
)

const (
	// extraBucketBits gives a small table two to four buckets per point, so that most
	// are empty and a search ends immediately.
	extraBucketBits = 1
	// maxBucketBits keeps the index within 1 MiB, unless servers need more bits.
	maxBucketBits = 18
	// stride is how many entries search compares without a branch.
	stride = 4
)

// A vnode is point<<32 | server index, so that vnodes sort in ring order, and the
// lowest index wins a point that several servers share.
type vnode uint64

func newVNode(p Point, server int) vnode { return vnode(p)<<32 | vnode(server) }

func (v vnode) point() Point { return Point(v >> 32) }
func (v vnode) server() int  { return int(uint32(v)) }

// A table holds sorted vnodes in four bytes each. The top bits of a point select
// a bucket, so an entry omits them and uses the freed bits for the server index.
type table struct {
	bucketBits uint8
	// Bucket b is entries[starts[b]:starts[b+1]].
	starts []uint32
	// An entry is point<<bucketBits | server. After the last come stride copies of
	// the first, so that a search wraps around without a bounds test.
	entries []uint32
}

// newTable packs sorted vnodes, of which there is at least one.
func newTable(vnodes []vnode, servers int) table {
	bucketBits := max(bits.Len(uint(servers-1)), min(bits.Len(uint(len(vnodes)))+extraBucketBits, maxBucketBits))
	t := table{uint8(bucketBits), make([]uint32, 1<<bucketBits+1), make([]uint32, len(vnodes)+stride)}
	for i, v := range vnodes {
		bucket, entry := splitPoint(v.point(), t.bucketBits)
		t.entries[i] = entry | uint32(v.server())
		t.starts[bucket+1]++
	}
	for b := 1; b < len(t.starts); b++ {
		t.starts[b] += t.starts[b-1]
	}
	for i := range stride {
		t.entries[len(vnodes)+i] = t.entries[0]
	}
	return t
}

func (t *table) len() int { return max(0, len(t.entries)-stride) }

// splitPoint returns the top bits of p, and the lowest entry that p can have below them.
func splitPoint(p Point, topBits uint8) (top int, entry uint32) {
	shifted := uint64(p) << (topBits & 31) // the mask avoids a shift range check
	return int(shifted >> 32), uint32(shifted)
}

func serverOf(entry uint32, topBits uint8) int { return int(entry & (1<<(topBits&31) - 1)) }

// server returns the server of entry i.
func (t *table) server(i int) int { return serverOf(t.entries[i], t.bucketBits) }

// search returns the first entry at or above p, or t.len() if there is none.
//
// Points are random, so a branch on them is mispredicted half the time, and that
// costs more than the hash. This loop counts with branchless arithmetic instead.
func (t *table) search(p Point) int {
	bucket, target := splitPoint(p, t.bucketBits)
	i, end := int(t.starts[bucket]), int(t.starts[bucket+1])
	for {
		next := (*[stride]uint32)(t.entries[i:])
		a := lessThanBit(next[0], target)
		b := lessThanBit(next[1], target) & a
		c := lessThanBit(next[2], target) & b
		d := lessThanBit(next[3], target) & c
		overshoot := i + a + b + c + d - end
		found := end + overshoot&(overshoot>>(bits.UintSize-1)) // the lower of the two
		if found < i+stride {
			return found
		}
		i = found
	}
}

// lessThanBit returns 1 if a < b, and otherwise 0.
func lessThanBit(a, b uint32) int { return int((uint64(a) - uint64(b)) >> 63) }

// all yields the vnodes in order.
func (t *table) all() iter.Seq[vnode] {
	return func(yield func(vnode) bool) {
		bucket := 0
		for i, entry := range t.entries[:t.len()] {
			for int(t.starts[bucket+1]) <= i {
				bucket++
			}
			point := Point((uint64(bucket)<<32 | uint64(entry)) >> t.bucketBits)
			if !yield(newVNode(point, t.server(i))) {
				return
			}
		}
	}
}
