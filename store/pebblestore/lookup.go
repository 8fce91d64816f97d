package pebblestore

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rondo/rondo/store"
)

// Lookups run in groups of lookupGroupSize. A group that takes longer than slowLookupGroup is
// waiting for the disk, so the remaining groups then run concurrently.
const (
	lookupGroupSize = 16
	slowLookupGroup = time.Millisecond
)

// lookUpReplaced describes the stored entry of each change's key. The result is valid until the next
// call. The caller must hold drainMu.
func (s *Store) lookUpReplaced(changes []store.Change) (replaced []rowInfo, err error) {
	s.replaced = slices.Grow(s.replaced[:0], len(changes))[:len(changes)]
	var unknown []int
	for i := range changes {
		var known bool
		if s.replaced[i], known, err = s.describeFromSummary(&changes[i].Entry); err != nil {
			return nil, err
		} else if !known {
			unknown = append(unknown, i)
		}
	}
	if len(unknown) == 0 {
		return s.replaced, nil
	}
	return s.replaced, s.runLookups(slices.Collect(slices.Chunk(unknown, lookupGroupSize)), func(r *rowReader, group []int) (err error) {
		for _, i := range group {
			if s.replaced[i], err = r.lookUp(&changes[i].Entry); err != nil {
				break
			}
		}
		return err
	})
}

func (s *Store) runLookups(groups [][]int, lookUpGroup func(*rowReader, []int) error) error {
	err := withRowReader(s.db, func(r *rowReader) (err error) {
		for isFast := true; isFast && err == nil && len(groups) > 0; groups = groups[1:] {
			startTime := time.Now()
			err = lookUpGroup(r, groups[0])
			isFast = time.Since(startTime) < slowLookupGroup
		}
		return err
	})
	var running sync.WaitGroup
	errs := make([]error, len(groups))
	for i, group := range groups {
		running.Go(func() { errs[i] = withRowReader(s.db, func(r *rowReader) error { return lookUpGroup(r, group) }) })
	}
	running.Wait()
	return errors.Join(append(errs, err)...)
}
