package admin

import (
	"testing"
	"testing/synctest"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/memstore"
)

// A stalledReader takes each key count from a channel.
type stalledReader struct {
	store.Reader
	keyCounts chan int64
}

func (r stalledReader) Usage(keyspace.Arc) (store.Usage, error) {
	return store.Usage{Keys: <-r.keyCounts}, nil
}

func TestStatusHasTheLastCountsWhileTheDiskIsStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counter, reader := newStatusCounter(), stalledReader{memstore.New(0), make(chan int64, 2)}
		expectKeys := func(expected int64) {
			t.Helper()
			if counts, err := counter.countKeys(reader, nil); err != nil || counts.held.Keys != expected {
				t.Errorf("got %d keys and error %v, expected %d", counts.held.Keys, err, expected)
			}
		}
		reader.keyCounts <- 1
		expectKeys(1)
		expectKeys(1)
		expectKeys(1)
		reader.keyCounts <- 2 // for the one count that is blocked
		reader.keyCounts <- 3
		expectKeys(3)
	})
}
