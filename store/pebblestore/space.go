package pebblestore

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/internal/wake"
)

// Free space is reserved for pending flushes and compactions: 1/reservedDivisor of the disk, up to
// maxReservedBytes.
const (
	reservedDivisor  = 4
	maxReservedBytes = 512 << 20
)

const spacePollInterval = 10 * time.Millisecond

// diskSpace classifies the free space of the disk.
type diskSpace struct {
	measureMu sync.Mutex  // so that an older measurement cannot replace a newer one
	ample     atomic.Bool // half of the disk is free
	full      atomic.Bool // the reserve is in use, so new values are rejected
	critical  atomic.Bool // a quarter of the reserve is in use; a compaction may need the rest
	// unchecked counts the bytes committed to a full disk since the last waitForSpace.
	unchecked atomic.Int64
}

// measureSpace updates s.space. If disk usage is unavailable, it keeps the previous result.
func (s *Store) measureSpace() {
	s.space.measureMu.Lock()
	defer s.space.measureMu.Unlock()
	disk, err := s.dir.fs.GetDiskUsage(s.dir.name)
	if err != nil {
		return
	}
	reserved := min(disk.TotalBytes/reservedDivisor, maxReservedBytes)
	s.space.ample.Store(disk.AvailBytes > disk.TotalBytes/2)
	s.space.critical.Store(disk.AvailBytes < reserved*3/4)
	if s.space.full.Load() {
		reserved += reserved / 4 // hysteresis, so that compactions do not make the result flap
	}
	if full := disk.AvailBytes < reserved; s.space.full.Swap(full) != full {
		s.compactions.urgent.Store(full)
		s.reclaimer.written.Notify() // the limit on garbage has changed
	}
}

// Full implements store.Store.
func (s *Store) Full() bool {
	s.measureSpace()
	full := s.space.full.Load()
	if full {
		s.reclaimer.urgent.Notify()
	}
	return full
}

// waitForSpace delays a commit while the space is critical and a compaction may free some. A full
// store accepts overwrites, which would otherwise exhaust the disk faster than it is compacted.
func (s *Store) waitForSpace() {
	if s.space.unchecked.Load() < s.logSize/4 {
		return
	}
	s.space.unchecked.Store(0)
	r := s.reclaimer
	lastRound := r.roundCount.Load() + 2 // a running round may have missed the garbage
	for s.measureSpace(); s.space.critical.Load() && r.roundCount.Load() < lastRound; s.measureSpace() {
		r.written.Notify()
		r.urgent.Notify()
		if wake.Sleep(r.ctx, spacePollInterval) != nil {
			return
		}
	}
}
