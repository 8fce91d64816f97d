package pebblestore

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// Replay flushes flushesPerReplayedLog times per log, so that after an open runs out of space, the
// next one does not repeat its writes.
const flushesPerReplayedLog = 4

// restoreState loads or replays what the previous run left, and starts a new log.
func (s *Store) restoreState(isNew bool, log zerolog.Logger) error {
	migrated, err := s.isMigrated()
	if err != nil {
		return err
	}
	replay := func() error { return s.replayLogs(func(*store.Batch) {}) }
	if isNew {
		replay = s.markMigrated
	} else if !migrated {
		log.Info().Int("format", currentFormat).Msg("converting the data directory")
		replay = s.migrate
	}
	loadSegments := func() error { return s.segments.load(s.db) }
	return runSteps(s.readRecords, loadSegments, s.loadStaleArcs, s.loadGarbageBytes, replay, s.beginCheckpoint, s.finishCheckpoint)
}

// replayLogs applies the previous run's logs, after passing each batch to convert.
func (s *Store) replayLogs(convert func(*store.Batch)) error {
	replayStart, err := s.readReplayStart()
	if err != nil {
		return err
	}
	return s.log.replay(replayStart, func(b *store.Batch, end logOffset) error {
		convert(b)
		if end.log != replayStart.log {
			replayStart = logOffset{log: end.log}
		}
		if err := s.apply(b); err != nil || end.offset-replayStart.offset < s.logSize/flushesPerReplayedLog {
			return err
		}
		replayStart = end
		return s.flushThrough(end)
	})
}

// flushThrough makes all applied batches durable in the database, and records applied as the
// replay start. No commit may be in flight.
func (s *Store) flushThrough(applied logOffset) error {
	row := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, applied.log), uint64(applied.offset))
	return runSteps(
		func() error { return s.drainArc(keyspace.Arc{}) },
		s.writeRecords,
		func() error { return s.db.Set([]byte{replayStartRow}, row, pebble.NoSync) },
		s.db.Flush,
		s.failure.err,
	)
}

func (s *Store) readReplayStart() (start logOffset, err error) {
	err = forEachRowOfType(s.db, replayStartRow, func(_, row []byte) error {
		if len(row) != 2*8 {
			return errMalformedRow
		}
		start = logOffset{binary.BigEndian.Uint64(row), int64(binary.BigEndian.Uint64(row[8:]))}
		return nil
	})
	return start, err
}

func (s *Store) readRecords() error {
	return forEachRowOfType(s.db, recordRow, func(key, data []byte) error {
		s.buffer.records.Apply(&store.Change{Kind: store.ChangePutRecord, Entry: store.Entry{Key: string(key[1:]), Value: bytes.Clone(data)}})
		return nil
	})
}
