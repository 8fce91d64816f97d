// Package pebblestore is the on-disk storage engine: a write-ahead log, a write buffer and a row
// cache in front of a Pebble database.
package pebblestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// A Store is a store.Store on disk. Its data directory contains:
//
//	FORMAT   the version of this layout
//	LOCK     held while the store is open
//	pebble/  the database, the write-ahead logs, and the file registry (INVENTORY)
//
// After it detects corruption or a write fails, every call returns that error.
type Store struct {
	dir     dataDir
	lock    io.Closer
	failure failureLatch

	closeMu sync.RWMutex // read-locked by every call, because a closed database panics
	db      *pebble.DB   // nil once closed

	commitMu   sync.Mutex // lock order: commitMu, then drainMu
	log        commitLog
	logSize    int64 // log size in bytes that triggers a checkpoint
	checkpoint checkpoint
	cursor     keyspace.Point // where drainNext resumes

	drainMu    sync.Mutex // serializes all writes to db and buffer
	drainBatch store.Batch
	buffer     writeBuffer
	replaced   []rowInfo // reused by lookUpReplaced
	expiry     expiryIndex
	segments   segmentTable
	// garbageBytes estimates the rows that were replaced or deleted since the last compactDatabase.
	garbageBytes int64

	compactions  *compactionScheduler
	reclaimer    *reclaimer
	space        diskSpace
	cache        rowCache
	getSemaphore chan struct{} // limits concurrent database Gets to maxGets
}

var _ store.Store = (*Store)(nil)

// Open opens the store in dir, or creates one if dir holds none. It converts a store of format 2.
// Its error may wrap ErrInUse, ErrNewerFormat, ErrOlderFormat or ErrCorrupt.
func Open(dir string, options Options) (*Store, error) {
	s := &Store{dir: dataDir{cmp.Or(options.FS, vfs.Default), dir}, failure: newFailureLatch(), compactions: newCompactionScheduler(), reclaimer: newReclaimer(), getSemaphore: make(chan struct{}, maxGets)}
	lock, isNew, err := s.dir.acquire()
	if err != nil {
		return nil, err
	}
	s.lock = lock
	if err = s.openDatabase(isNew, options.Logger); err == nil && isNew {
		err = s.dir.finishInit()
	}
	if err == nil {
		err = s.translateError(s.restoreState(isNew, options.Logger))
	}
	if err != nil {
		_ = s.release() // report the original error
		return nil, err
	}
	s.measureSpace()
	s.startReclaimer(options.Logger)
	if options.Fatal != nil {
		context.AfterFunc(s.failure.ctx, func() { options.Fatal(s.failure.err()) })
	}
	return s, nil
}

func (s *Store) openDatabase(isNew bool, log zerolog.Logger) (err error) {
	dir := s.dir.path(databaseDir)
	registry := newFileRegistry(s.dir.fs, dir)
	s.log.registry = registry
	if !isNew {
		if err := registry.load(); err != nil {
			return s.dir.classifyReadError(err)
		}
		if err := s.log.reconcileFiles(); err != nil {
			return s.dir.newUnusableError(err)
		}
	}
	disk := &failStopFS{
		FS:        &blobCheckFS{FS: registryFS{registry}, reportError: s.translateError},
		failure:   s.failure,
		wrapError: s.dir.newUnusableError,
	}
	var memTableSize int64
	s.logSize, memTableSize = s.computeSizes()
	options := s.newDatabaseOptions(disk, memTableSize, log)
	options.ErrorIfNotExists = !isNew
	if s.db, err = pebble.Open(dir, options); err != nil {
		s.compactions.Unregister() // Pebble does that only in Close
	}
	return s.translateError(err)
}

// runOperation runs operation unless the store is closed or has failed.
func (s *Store) runOperation(operation func() error) error {
	s.closeMu.RLock()
	defer s.closeMu.RUnlock()
	if s.db == nil {
		return fmt.Errorf("data directory %q: %w", s.dir.name, fs.ErrClosed)
	}
	if err := s.failure.err(); err != nil {
		return err
	}
	return s.translateError(operation())
}

// translateError wraps a Pebble error, and latches it if it is corruption. All Pebble errors are
// read errors, because failStopFS hides write errors from it.
func (s *Store) translateError(err error) error {
	if err != nil {
		if err = s.dir.classifyReadError(err); errors.Is(err, ErrCorrupt) {
			s.failure.set(err)
		}
	}
	return cmp.Or(s.failure.err(), err)
}

// latchError records a non-nil err as the store's fatal error, and returns it.
func (s *Store) latchError(err error) error {
	if err != nil {
		s.failure.set(err)
	}
	return err
}

// Close waits for in-flight calls, and unlocks the data directory. It returns the store's fatal
// error, if any. It is idempotent.
func (s *Store) Close() error {
	s.reclaimer.stop()
	s.closeMu.Lock()
	defer s.closeMu.Unlock()
	if s.db == nil {
		return nil
	}
	var err error
	if s.failure.err() == nil {
		err = s.translateError(s.flushThrough(s.log.end())) // so that the next open has nothing to replay or write
	}
	err = errors.Join(err, s.release())
	return cmp.Or(s.failure.err(), err)
}

func (s *Store) release() (err error) {
	s.reclaimer.stop()
	if s.db != nil {
		err, s.db = s.db.Close(), nil
		s.cache.clear(keyspace.Arc{})
		s.buffer.discardArc(keyspace.Arc{})
	}
	return errors.Join(err, s.log.close(), s.lock.Close())
}
