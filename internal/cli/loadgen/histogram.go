package loadgen

import (
	"math"
	"math/bits"
	"time"
)

const (
	// Each power of two has 2^6 buckets, which keeps a percentile's error within 1.6%.
	precisionBits = 6
	// Latencies from 2^38 ns, over four minutes, share the last bucket.
	maxLatencyBits = 38
	bucketCount    = (maxLatencyBits - precisionBits + 1) << precisionBits
)

// A Histogram counts latencies in fixed memory. The zero value is empty.
type Histogram struct {
	counts     [bucketCount]int64
	count      int64
	maxLatency time.Duration
}

// Record adds a latency.
func (h *Histogram) Record(d time.Duration) {
	n := uint64(max(d, 0))
	shift := max(0, bits.Len64(n)-precisionBits-1)
	h.counts[min(shift<<precisionBits+int(n>>shift), bucketCount-1)]++
	h.count, h.maxLatency = h.count+1, max(h.maxLatency, d)
}

// Merge adds all samples of other.
func (h *Histogram) Merge(other *Histogram) {
	for i, n := range &other.counts {
		h.counts[i] += n
	}
	h.count, h.maxLatency = h.count+other.count, max(h.maxLatency, other.maxLatency)
}

// Count returns the number of samples.
func (h *Histogram) Count() int64 { return h.count }

// Quantile returns the q-quantile, rounded up to its bucket's upper bound.
func (h *Histogram) Quantile(q float64) time.Duration {
	remaining := int64(math.Ceil(q * float64(h.count)))
	for i, n := range h.counts[:bucketCount-1] {
		remaining -= n
		if remaining <= 0 {
			shift := max(0, i>>precisionBits-1)
			return min(time.Duration(i-shift<<precisionBits+1)<<shift-1, h.maxLatency)
		}
	}
	return h.maxLatency
}
