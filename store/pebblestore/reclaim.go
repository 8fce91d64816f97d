package pebblestore

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const (
	// A round starts this long after a commit, or sooner while the disk is full.
	reclaimDelay = 5 * time.Second
	// A compaction rewrites the live data, so it waits until the garbage is this fraction of that.
	garbageDivisor     = 8
	fullGarbageDivisor = 64
	// Less than 1/minGarbageDivisor of a log's size, 1 MiB by default, is never worth any work.
	minGarbageDivisor = 64
	// Logs are shrunk once they exceed what this many rounds commit at the current rate.
	logRetentionRounds = 60
)

// A reclaimer returns the space of deleted, overwritten and expired entries. Pebble compacts only
// as new data arrives, so without it an idle store would keep that space.
type reclaimer struct {
	written, urgent wake.Signal
	committed       atomic.Int64 // bytes since the last round started
	busy            atomic.Bool  // commits exceed burstBytes per idlePeriod
	roundCount      atomic.Uint64
	blobRatio       float64 // of the last round

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newReclaimer() *reclaimer {
	r := &reclaimer{written: wake.New(), urgent: wake.New()}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

func (r *reclaimer) recordCommit(size int64) {
	if r.committed.Add(size) >= burstBytes*int64(reclaimDelay/idlePeriod) {
		r.busy.Store(true)
	}
	r.written.Notify()
}

func (r *reclaimer) stop() {
	r.cancel()
	r.running.Wait()
}

func estimateDiskBytes(usage store.Usage) int64 { return usage.Bytes + usage.Keys*rowOverhead }

func (s *Store) loadGarbageBytes() error {
	return forEachRowOfType(s.db, garbageRow, func(_, row []byte) error {
		s.garbageBytes, _ = binary.Varint(row)
		return nil
	})
}

func (s *Store) startReclaimer(log zerolog.Logger) {
	r := s.reclaimer
	r.blobRatio = s.selectBlobGarbageRatio()
	r.written.Notify() // for what the previous run left
	r.running.Go(func() {
		for r.awaitWrite() {
			startTime := time.Now()
			select {
			case <-time.After(reclaimDelay):
			case <-r.urgent:
			case <-r.ctx.Done():
				return
			}
			if err := s.runReclaimRound(time.Since(startTime)); err != nil && r.ctx.Err() == nil && s.failure.err() == nil {
				log.Warn().Err(err).Msg("reclaiming disk space failed")
			}
			r.roundCount.Add(1)
		}
	})
}

func (r *reclaimer) awaitWrite() bool {
	select {
	case <-r.written:
		return true
	case <-r.ctx.Done():
		return false
	}
}

// runReclaimRound follows the commits of the last elapsed time.
func (s *Store) runReclaimRound(elapsed time.Duration) error {
	r := s.reclaimer
	committed := r.committed.Swap(0)
	busy := float64(committed) > burstBytes*float64(elapsed)/float64(idlePeriod)
	if r.busy.Store(busy); busy {
		r.written.Notify() // to run once more when the burst is over
	}
	s.measureSpace()
	steps := []func() error{s.failure.err}
	// In a burst, checkpoints drain the write buffer often enough, and the logs are in use.
	if !busy || s.space.full.Load() {
		steps = append(steps, func() error { return s.drainArc(keyspace.Arc{}) })
	}
	if !busy {
		steps = append(steps, func() error { return s.shrinkLogs(s.logSize/minGarbageDivisor + logRetentionRounds*committed) })
	}
	return runSteps(append(steps, func() error { return s.sweepStaleRows(r.ctx) }, s.compactGarbage)...)
}

// selectBlobGarbageRatio returns the fraction of garbage in blob files above which Pebble rewrites them.
func (s *Store) selectBlobGarbageRatio() float64 {
	switch {
	case s.space.full.Load():
		return 1.0 / fullGarbageDivisor
	case s.reclaimer.busy.Load() && s.space.ample.Load():
		return 0.5 // the burst may yet overwrite the remaining values
	default:
		return 0.2
	}
}

// selectGarbageLimit returns the garbage in bytes above which the database is compacted. The caller
// must hold drainMu.
func (s *Store) selectGarbageLimit() int64 {
	live, minimum := estimateDiskBytes(sumSegments(s.segments.sorted).usage), s.logSize/minGarbageDivisor
	switch {
	case s.space.critical.Load():
		return minimum
	case s.space.full.Load():
		return max(minimum, live/fullGarbageDivisor)
	case s.reclaimer.busy.Load():
		return max(s.logSize, live) // Pebble's own compactions are removing most of it
	default:
		return max(minimum, live/garbageDivisor)
	}
}

func (s *Store) compactGarbage() error {
	r := s.reclaimer
	s.drainMu.Lock()
	garbageBytes, limit := s.garbageBytes, s.selectGarbageLimit()
	s.drainMu.Unlock()
	previousRatio := r.blobRatio
	if r.blobRatio = s.selectBlobGarbageRatio(); garbageBytes <= limit {
		if r.blobRatio < previousRatio {
			return s.db.Flush() // Pebble looks for blob files to rewrite only after a flush or a compaction
		}
		return nil
	}
	s.compactions.prompt.Store(true)
	defer s.compactions.prompt.Store(false)
	if err := s.compactDatabase(r.ctx); err != nil {
		return err
	}
	if s.space.full.Load() {
		s.compactions.awaitNoCompactions(r.ctx, reclaimDelay) // the rewrites of blob files, which commits may be waiting for
	}
	s.drainMu.Lock()
	defer s.drainMu.Unlock()
	return s.writeRows(func(*rowWriter) error {
		s.garbageBytes -= garbageBytes
		return nil
	})
}

// compactDatabase moves all rows to the last level, which drops those that are shadowed. It works
// on a few tables at a time, because a compaction needs space for its output before it frees any.
func (s *Store) compactDatabase(ctx context.Context) error {
	levels, err := s.db.SSTables()
	if err != nil {
		return err
	}
	start, size := []byte{0}, int64(0)
	for _, table := range levels[len(levels)-1] {
		if size >= s.logSize/2 && string(table.Smallest.UserKey) > string(start) {
			if err := s.db.Compact(ctx, start, table.Smallest.UserKey, false); err != nil {
				return err
			}
			start, size = table.Smallest.UserKey, 0
		}
		size += int64(table.Size)
	}
	return s.db.Compact(ctx, start, []byte{0xff}, false)
}

// shrinkLogs replaces the logs with an empty one if they take more than maxBytes. It holds commitMu
// only briefly.
func (s *Store) shrinkLogs(maxBytes int64) error {
	var started bool
	var flushed <-chan struct{}
	withCommitLock := func(step func() error) error {
		s.commitMu.Lock()
		defer s.commitMu.Unlock()
		return s.latchError(s.translateError(runSteps(s.failure.err, step)))
	}
	removeRecyclable := func() error {
		if err := s.log.removeUnregistered(0); err != nil {
			return s.latchError(s.dir.newUnusableError(err))
		}
		return nil
	}
	err := withCommitLock(func() error {
		if started = s.log.measureFiles() > maxBytes+zeroFillSize; !started {
			return nil
		}
		return runSteps(s.finishCheckpoint, removeRecyclable, s.beginCheckpoint)
	})
	for draining := started; draining && err == nil; {
		err = withCommitLock(func() error {
			err := s.advancePass(1)
			draining, flushed = s.checkpoint.draining, s.checkpoint.flushed
			return err
		})
	}
	if !started || err != nil {
		return err
	}
	if flushed != nil {
		<-flushed
	}
	return withCommitLock(func() error { return errors.Join(s.finishCheckpoint(), removeRecyclable()) })
}
