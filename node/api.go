// Package node is Rondo's Go API. [Start] runs a peer inside this process and
// [Dial] connects to peers that run elsewhere. Both return a [Node], whose methods
// are those of [KV], [Admin] and [Lifecycle].
package node

import (
	"context"
	"iter"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// Size limits for one write.
const (
	MaxKeySize   = command.MaxKeySize   // 64 KiB
	MaxValueSize = command.MaxValueSize // 16 MiB
)

// DefaultTimeout bounds an operation on keys whose context has no deadline.
const DefaultTimeout = server.DefaultTimeout // 10 s

// A Version identifies one write to a key. Later writes have greater versions, also
// across deletes, so a version can serve as a fencing token for a lock.
type Version = store.Version

// A Node is a handle to a ring. It is safe for concurrent use.
type Node interface {
	KV
	Admin
	Lifecycle
}

// KV is the part of a Node that reads and writes keys. Operations on one key and
// transactions are strictly serializable. Keys and values are arbitrary bytes.
type KV interface {
	// Get returns the key's item, or ErrNotFound.
	Get(ctx context.Context, key string) (Item, error)
	// GetStale returns the key's item from any reachable copy, which may be stale.
	// It works while the key is unavailable.
	GetStale(ctx context.Context, key string) (Item, error)
	// Put stores a value and returns its version. It does not retain the value slice.
	Put(ctx context.Context, key string, value []byte, options ...WriteOption) (Version, error)
	// Delete removes a key, or returns ErrNotFound.
	Delete(ctx context.Context, key string, options ...WriteOption) error
	// Increment adds by to the decimal int64 at key, which counts as zero if absent,
	// and returns the sum. The key keeps its expiry unless an option sets one.
	Increment(ctx context.Context, key string, by int64, options ...WriteOption) (int64, error)
	// Expire sets the key's expiry from options, or clears it, and keeps the value.
	// It returns the key's new version, or ErrNotFound.
	Expire(ctx context.Context, key string, options ...WriteOption) (Version, error)
	// Update stores the value that change computes from the key's item, and returns its
	// version. After a conflicting write it calls change again. An error from change
	// aborts it with nothing written. The key keeps its expiry unless an option sets
	// one. Conditional options are rejected: check conditions in change.
	Update(ctx context.Context, key string, change func(item Item, found bool) ([]byte, error), options ...WriteOption) (Version, error)
	// Batch runs ops concurrently and fills in their results. Operations on the same
	// key run in order. It is not a transaction: each succeeds or fails independently.
	Batch(ctx context.Context, ops []Op)
	// AtomicBatch runs ops in order as one transaction, and fills in their results. A missing key
	// only sets the Err of its op. Any other failure of an op, such as a condition, changes nothing,
	// and is returned as an *OpError.
	AtomicBatch(ctx context.Context, ops []Op) error
	// Txn runs body as a transaction, and commits its writes if it returns nil. After a conflict it
	// calls body again, so body should have no other effect. A run that is repeated may have read
	// values that never existed together, but its error or panic is then discarded too. Otherwise Txn
	// returns the error, or propagates the panic, with nothing written.
	Txn(ctx context.Context, body func(*Tx) error) error
	// Scan returns one page of keys. Paging from the zero cursor yields every key
	// that exists throughout the scan exactly once, ordered by point.
	Scan(ctx context.Context, query Query) (Page, error)
	// Items iterates over all pages of Scan. The iteration ends after an error.
	Items(ctx context.Context, query Query) iter.Seq2[Item, error]
}

// Admin is the part of a Node that inspects and administers the ring.
type Admin interface {
	// Owned returns the arcs that the peer owns now, or none for a dialed or closed Node.
	// The result is advisory, not a lock; see ArcChange.
	Owned() []keyspace.Arc
	// Lookup runs a Chord lookup for key, never from a cache.
	Lookup(ctx context.Context, key string) (Lookup, error)
	// Ready returns nil if the peer can serve: it has joined its ring, and at least one
	// arc whose view includes it is available. After Start, it also fails until the peer has
	// received its copies. It is much cheaper than Status.
	Ready(ctx context.Context) error
	// Status describes the local or dialed peer. If its disk is stalled, the key counts
	// are the last that it could take.
	Status(ctx context.Context) (Status, error)
	// StatusOf describes any peer that Ring lists.
	StatusOf(ctx context.Context, peer keyspace.PeerID) (Status, error)
	// Ring queries every peer and describes them all.
	Ring(ctx context.Context) (Ring, error)
	// Wait blocks until the ring is settled and, if peers is not zero, has exactly
	// that many peers. The progress callback may be nil.
	// A settled ring may be degraded: see Progress.Degraded.
	Wait(ctx context.Context, peers int, progress func(Progress)) error
	// Check compares every copy of every arc. It returns ErrUnavailable if nothing
	// differs but a copy cannot be read.
	Check(ctx context.Context) (Check, error)
	// Leave makes the peer transfer all its copies and then stop. The progress callback
	// may be nil. After ErrOutcomeUnknown the peer may have left, or may still be leaving.
	Leave(ctx context.Context, progress func(Progress)) error
	// Forget removes permanently lost peers from the ring's members, and rebuilds the arcs
	// blocked on them from the newest complete surviving copies. With dryRun it only
	// returns the plan. After ErrOutcomeUnknown it may have been partially applied.
	Forget(ctx context.Context, peers []keyspace.PeerID, dryRun bool) ([]Rebuilt, error)
}

// Lifecycle is the part of a Node that identifies its peer, and shuts it down.
type Lifecycle interface {
	// ID returns the ID of the local or dialed peer.
	ID() keyspace.PeerID
	// Addrs returns the peer's full multiaddrs. Each is a valid bootstrap address.
	Addrs() []string
	// Done is closed once the Node has shut down after Close, Leave or a fatal error.
	Done() <-chan struct{}
	// Close disconnects a dialed Node. A started peer first removes itself from its views,
	// so that no request blocks on it. If a fatal error stopped the peer, Close returns it.
	Close() error
}

// An Item is a key with its value.
type Item struct {
	Key     string
	Value   []byte
	Version Version
	Expires time.Time // zero if the key does not expire
}

// A Query selects the page that Scan returns.
type Query struct {
	Prefix string
	Arc    keyspace.Arc   // only keys whose points lie in it; the zero Arc is the whole ring
	Cursor keyspace.Point // the first point to scan: zero, or the last page's Next
	Limit  int            // approximate number of keys to scan; zero for the default
	Values bool           // return values too
}

// A Page is part of a scan. It may be empty even if Done is false.
type Page struct {
	Items []Item
	Next  keyspace.Point
	Done  bool
}
