package admin

import (
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// countLiveKeys returns the unexpired keys of arcs in each database, up to the last that has any.
func countLiveKeys(reader store.Reader, arcs ...keyspace.Arc) (store.KeyCounts, error) {
	counts, err := reader.CountKeys(arcs, time.Now().UnixMilli())
	databases := store.KeyCounts{}
	databases.AddAll(counts[:min(len(counts), store.DatabaseCount)])
	return databases, err
}

// keyCounts are those of one peer.
type keyCounts struct {
	held  store.Usage
	owned store.KeyCounts
}

func countKeys(reader store.Reader, owned []keyspace.Arc) (counts keyCounts, err error) {
	// Usage comes first: it may flush a write buffer, which would outdate the time of countLiveKeys.
	counts.held, err = reader.Usage(keyspace.Arc{})
	if err == nil {
		counts.owned, err = countLiveKeys(reader, owned...)
	}
	return counts, err
}

// statusCountTimeout is below the timeout of a metrics scrape.
const statusCountTimeout = time.Second

// A statusCounter counts keys for Status, which must also answer while the disk is stalled.
type statusCounter struct {
	semaphore chan struct{} // so that a stalled disk blocks only one goroutine
	last      atomic.Pointer[keyCounts]
}

func newStatusCounter() *statusCounter {
	c := &statusCounter{semaphore: make(chan struct{}, 1)}
	c.last.Store(&keyCounts{owned: store.KeyCounts{}})
	return c
}

// countKeys returns the last counts if new ones take longer than statusCountTimeout.
func (c *statusCounter) countKeys(reader store.Reader, owned []keyspace.Arc) (keyCounts, error) {
	timeout, done := time.After(statusCountTimeout), make(chan error, 1)
	select {
	case c.semaphore <- struct{}{}:
	case <-timeout:
		return *c.last.Load(), nil
	}
	go func() {
		counts, err := countKeys(reader, owned)
		if err == nil {
			c.last.Store(&counts)
		}
		<-c.semaphore
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-timeout:
	}
	return *c.last.Load(), err
}
