package pebblestore

import (
	"math"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// drainStep limits the data written per acquisition of drainMu, and so how long commits and scans
// block each other.
var drainStep = store.Limit{Entries: 256, Bytes: 64 << 10}

// A checkpoint makes the older logs obsolete. It drains the write buffer in one pass around the
// ring, a few steps per commit, and then flushes the database. After a crash at any stage,
// replaying the registered logs brings the database up to date.
type checkpoint struct {
	draining bool
	passEnd  keyspace.Point
	flushed  <-chan struct{} // non-nil from the end of the pass until the old logs are released
}

// Commit implements store.Store. Once a write has failed, so does every later call.
func (s *Store) Commit(b *store.Batch) error {
	return s.runOperation(func() error {
		s.waitForSpace()
		s.commitMu.Lock()
		defer s.commitMu.Unlock()
		before := s.log.written.Size
		if err := s.log.append(b); err != nil {
			return s.latchError(s.dir.newUnusableError(err))
		}
		logged := s.log.written.Size - before
		s.compactions.recordCommit(logged)
		defer s.reclaimer.recordCommit(logged)
		if s.space.full.Load() {
			s.space.unchecked.Add(logged)
		}
		err := runSteps(func() error { return s.apply(b) }, func() error { return s.advanceCheckpoint(logged) })
		return s.latchError(s.translateError(err))
	})
}

// drainFirst moves up to one drainStep of buffered changes at the start of arc to the database,
// and returns the last point covered. The caller must hold drainMu.
func (s *Store) drainFirst(arc keyspace.Arc) (through keyspace.Point, err error) {
	defer s.drainBatch.Reset()
	arc = s.buffer.collectFirst(arc, drainStep, &s.drainBatch)
	if s.drainBatch.Len() > 0 {
		if err = s.writeEntries(&s.drainBatch); err == nil {
			s.buffer.discardArc(arc)
		}
	}
	return arc.To, err
}

// drainNext drains one step at cursor and advances it, wrapping around the ring. The caller must
// hold drainMu.
func (s *Store) drainNext() (err error) {
	c, arc := &s.checkpoint, keyspace.Arc{From: s.cursor, To: s.cursor}
	if c.draining {
		arc.To = c.passEnd
	}
	if s.cursor, err = s.drainFirst(arc); err != nil || !c.draining || s.cursor != c.passEnd {
		return err
	}
	c.draining = false
	if err = s.writeRecords(); err == nil {
		c.flushed, err = s.db.AsyncFlush()
	}
	return err
}

// drainArc writes all buffered changes in arc, from every completed commit, to the database.
func (s *Store) drainArc(arc keyspace.Arc) (err error) {
	for more := true; more; more = err == nil && arc.From != arc.To {
		s.drainMu.Lock()
		arc.From, err = s.drainFirst(arc)
		s.drainMu.Unlock()
	}
	return err
}

// advanceCheckpoint does checkpoint work in proportion to the bytes logged, or all that remains if
// the log is full. The pass drains twice as fast as the log grows, so it normally ends well before
// that.
func (s *Store) advanceCheckpoint(logged int64) error {
	if s.log.written.Size >= s.logSize {
		return runSteps(s.finishCheckpoint, s.beginCheckpoint)
	}
	if err := s.advancePass(1 + 2*logged/int64(drainStep.Bytes)); err != nil {
		return err
	}
	select {
	case <-s.checkpoint.flushed:
		return s.finishCheckpoint()
	default:
		return nil
	}
}

func (s *Store) advancePass(steps int64) (err error) {
	for ; steps > 0 && s.checkpoint.draining && err == nil; steps-- {
		s.drainMu.Lock()
		err = s.drainNext()
		s.drainMu.Unlock()
	}
	return err
}

func (s *Store) beginCheckpoint() error {
	if err := s.log.rotate(); err != nil {
		return s.latchError(s.dir.newUnusableError(err))
	}
	s.checkpoint = checkpoint{draining: true, passEnd: s.cursor}
	return nil
}

func (s *Store) finishCheckpoint() error {
	if err := s.advancePass(math.MaxInt64); err != nil || s.checkpoint.flushed == nil {
		return err
	}
	<-s.checkpoint.flushed
	if err := s.failure.err(); err != nil {
		return err // failStopFS hid a write error from the flush
	}
	s.checkpoint = checkpoint{}
	if err := s.log.releaseOldLogs(); err != nil {
		return s.latchError(s.dir.newUnusableError(err))
	}
	return nil
}
