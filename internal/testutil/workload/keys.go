package workload

import (
	"strconv"
	"sync"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/node"
)

const (
	opsPerKey = 200
	// Each unknown outcome may double the time that the check of a key takes.
	unknownsPerKey = 2
	// Retired keys are queued before their final read, so that later faults can affect them.
	retiredQueueSize = 64
	// Clients wait once this many keys are due to be checked.
	maxDueKeys = 1024
)

// A key is in use, with its history so far.
type key struct {
	name    string
	history history.History

	// keyPool.mu guards these.
	opCount, unknownCount, userCount int
	retired                          bool
	lastVersion                      node.Version // for conditional writes
}

// A keyPool allocates the keys in use, and replaces those whose history is long enough.
type keyPool struct {
	due chan *key

	mu           sync.Mutex
	prefix       string
	createdCount int
	active       []*key
	retiredQueue []*key
}

func newKeyPool(prefix string, count int) *keyPool {
	k := &keyPool{due: make(chan *key, maxDueKeys), prefix: prefix}
	for range count {
		k.active = append(k.active, k.newKey())
	}
	return k
}

func (k *keyPool) newKey() *key {
	k.createdCount++
	return &key{name: k.prefix + strconv.Itoa(k.createdCount)}
}

// acquire returns the key in a slot for one operation, and a version that it has had.
func (k *keyPool) acquire(slot int) (*key, node.Version) {
	k.mu.Lock()
	defer k.mu.Unlock()
	acquired := k.active[slot]
	acquired.userCount++
	acquired.opCount++
	if acquired.opCount >= opsPerKey || acquired.unknownCount >= unknownsPerKey {
		acquired.retired, k.active[slot] = true, k.newKey()
	}
	return acquired, acquired.lastVersion
}

// release records the operation for which a key was acquired.
func (k *keyPool) release(acquired *key, op history.Op) {
	acquired.history.Add(op)
	k.mu.Lock()
	defer k.mu.Unlock()
	if op.Outcome == history.Unknown {
		acquired.unknownCount++
	}
	if op.Outcome == history.Unavailable {
		acquired.opCount-- // it is not part of the history
	}
	if !op.Version.IsZero() {
		acquired.lastVersion = op.Version
	}
	acquired.userCount--
	if acquired.userCount == 0 && acquired.retired {
		k.retiredQueue = append(k.retiredQueue, acquired)
	}
	if len(k.retiredQueue) > retiredQueueSize {
		k.due <- k.retiredQueue[0]
		k.retiredQueue = k.retiredQueue[1:]
	}
}

// retireAll makes every key due. None may be acquired.
func (k *keyPool) retireAll() {
	for _, last := range append(k.retiredQueue, k.active...) {
		k.due <- last
	}
	close(k.due)
}
