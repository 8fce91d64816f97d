// Package resources divides the process's file descriptors and memory among the parts of a peer, so
// that no part can exhaust another's. The table in docs/operations.md lists the results.
package resources

import (
	"math"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// reservedFiles covers the listeners, the logs, the poller, DNS queries and files under compaction.
	reservedFiles = 64
	// Pebble keeps at least minStoreFiles open, whatever its option says. maxStoreFiles is its default.
	minStoreFiles, maxStoreFiles = 74, 1000
	// The minimums apply under a limit that is too low for any correct division.
	minRingConnections, maxRingConnections     = 16, 8192
	minClientConnections, maxClientConnections = 6, 12_000

	// SurplusConnections is the number of connections beyond the limit that each of the two gateways
	// accepts, to answer a probe or send a rejection.
	SurplusConnections = 32
	// ExemptBytes is how much a client connection may buffer without a charge to Budget.SharedBytes.
	ExemptBytes = 64 << 10

	maxSharedBytes = 256 << 20
	// minClientBytes fits the largest request and its copy, and maxClientBytes a transaction with the most keys.
	minClientBytes, maxClientBytes = 80 << 20, 1536 << 20
	maxStoreCacheBytes             = 128 << 20
)

// A Budget holds the limit of each part. Peers in one process each use the whole Budget.
type Budget struct {
	StoreFiles        int
	RingConnections   int // libp2p connections, in both directions
	ClientConnections int // of both gateways

	StoreCacheBytes int64
	SharedBytes     int // for the buffers of all client connections
	ClientBytes     int // for the buffers of one client connection
	// RuntimeBytes is the soft limit for the Go runtime. It excludes the store's cache, which a build
	// with cgo allocates outside the Go heap.
	RuntimeBytes int64
}

// ProcessBudget returns the Budget for the limits that the process had at the first call.
var ProcessBudget = sync.OnceValue(func() Budget { return ComputeBudget(ReadFileLimit(), readMemoryLimit()) })

// ComputeBudget divides fileLimit descriptors and memoryBytes.
func ComputeBudget(fileLimit int, memoryBytes int64) (b Budget) {
	b.StoreFiles = clamp(fileLimit/4, minStoreFiles, maxStoreFiles)
	socketCount := fileLimit - reservedFiles - b.StoreFiles - 2*SurplusConnections
	b.RingConnections = clamp(socketCount/8*3, minRingConnections, maxRingConnections)
	fittingInMemory := int(min(memoryBytes/8/ExemptBytes, maxClientConnections))
	b.ClientConnections = max(min(socketCount-b.RingConnections, fittingInMemory), minClientConnections)

	b.StoreCacheBytes = min(memoryBytes/8, maxStoreCacheBytes)
	b.SharedBytes = int(min(memoryBytes/4, maxSharedBytes))
	b.ClientBytes = int(clamp(memoryBytes/8, minClientBytes, maxClientBytes))
	b.RuntimeBytes = memoryBytes/10*9 - b.StoreCacheBytes
	return b
}

func clamp[T int | int64](value, low, high T) T { return min(max(value, low), high) }

// readMemoryLimit returns the lower of the cgroup's limit and the machine's memory.
func readMemoryLimit() int64 {
	limit := uint64(math.MaxInt64)
	for _, readLimit := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if size, err := readLimit(); err == nil && size > 0 { // an error means no limit, or no cgroups
			limit = min(limit, size)
		}
	}
	return int64(limit)
}
