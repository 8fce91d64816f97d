package eventloop

import (
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// Changes without a Sync waiter are included in the next commit, or committed after this delay.
const lazyCommitDelay = 50 * time.Millisecond

// An AsyncStorage performs disk I/O outside the loop, and calls done in a later step. On an I/O error it
// stops the peer and never calls done.
type AsyncStorage interface {
	Commit(batch *store.Batch, done func())
	Read(work func(store.Reader) error, done func())
	// Peek is a non-blocking Get. known is false if the lookup would block.
	Peek(point keyspace.Point, key string) (entry store.Entry, found, known bool)
}

// A GroupCommitter accumulates changes in one batch while the previous batch is being synced.
type GroupCommitter struct {
	loop           *Loop
	open           *commit
	syncing        *commit // nil while the disk is idle
	recycled       *commit
	syncStartedAt  time.Duration
	forceCommit    bool // commit the open batch even without waiters
	batchID        uint64
	lazyCommitTask *Task
	onCommitted    func()
}

type commit struct {
	batch        store.Batch
	beforeCommit []func(*store.Batch)
	waiters      []func()
}

func (c *commit) isEmpty() bool { return c.batch.Len() == 0 && len(c.beforeCommit) == 0 }

func (g *GroupCommitter) init(l *Loop) {
	g.loop, g.open, g.recycled = l, new(commit), new(commit)
	g.lazyCommitTask = l.NewTask(func() { g.forceCommit = true })
	g.onCommitted = g.finishCommit
}

// Batch returns the batch that will be committed next.
func (g *GroupCommitter) Batch() *store.Batch { return &g.open.batch }

// BeforeCommit registers add to be called on the open batch just before it is committed.
func (g *GroupCommitter) BeforeCommit(add func(*store.Batch)) {
	g.open.beforeCommit = append(g.open.beforeCommit, add)
}

// Sync calls done once every change made so far is durable. Calls keep their order.
func (g *GroupCommitter) Sync(done func()) { g.open.waiters = append(g.open.waiters, done) }

// BatchID identifies the open batch. While it is unchanged, an earlier Sync also covers new changes.
func (g *GroupCommitter) BatchID() uint64 { return g.batchID }

// Peek is a non-blocking read of key. known is false if the read would block.
func (g *GroupCommitter) Peek(point keyspace.Point, key string) (entry store.Entry, found, known bool) {
	return g.loop.host.Peek(point, key)
}

// Read runs work outside the loop, and then done inside it. Work sees at least
// the changes that were synced before.
func (g *GroupCommitter) Read(work func(store.Reader) error, done func()) {
	g.loop.host.Read(work, func() {
		if !g.loop.halted {
			done()
		}
	})
}

// CommitDuration returns how long the commit in progress has taken.
func (g *GroupCommitter) CommitDuration() time.Duration {
	if g.syncing == nil {
		return 0
	}
	return g.loop.Since(g.syncStartedAt)
}

func (g *GroupCommitter) maybeStartCommit() {
	c := g.open
	switch {
	case g.syncing != nil:
	case c.isEmpty():
		for _, done := range c.waiters {
			g.loop.Defer(done)
		}
		c.waiters, g.forceCommit = c.waiters[:0], false
		g.batchID++
	case len(c.waiters) == 0 && !g.forceCommit:
		g.lazyCommitTask.ScheduleAfter(lazyCommitDelay)
	default:
		if len(c.waiters) > 0 {
			if synced := g.loop.host.PrepareCommit(); synced != nil {
				c.waiters = slices.Insert(c.waiters, 0, synced)
			}
		}
		for _, add := range c.beforeCommit {
			add(&c.batch)
		}
		g.syncing, g.open, g.syncStartedAt, g.forceCommit = c, g.recycled, g.loop.now.Mono, false
		g.batchID++
		g.loop.host.Commit(&c.batch, g.onCommitted)
	}
}

func (g *GroupCommitter) finishCommit() {
	c := g.syncing
	for _, done := range c.waiters {
		done()
	}
	c.batch.Reset()
	clear(c.beforeCommit)
	clear(c.waiters)
	c.beforeCommit, c.waiters = c.beforeCommit[:0], c.waiters[:0]
	g.syncing, g.recycled = nil, c
}

// A Record persists a message under a name.
type Record struct {
	committer *GroupCommitter
	dirty     bool
	write     func(*store.Batch)
}

// NewRecord returns a record of m, which is encoded anew for each commit that
// follows a call of Save.
func (g *GroupCommitter) NewRecord(name string, m codec.Message) *Record {
	r := &Record{committer: g}
	size := 0
	r.write = func(b *store.Batch) {
		data := codec.Append(make([]byte, 0, size+size/8), m)
		r.dirty, size = false, len(data)
		b.PutRecord(name, data)
	}
	return r
}

// LoadRecord reads a record into a zero message, which stays zero if there is none.
func LoadRecord(saved store.Reader, name string, into codec.Message) error {
	records, err := saved.Records(name)
	if err != nil || len(records) == 0 {
		return err
	}
	if err := codec.Decode(records[0].Data, into); err != nil {
		return fmt.Errorf("decoding record %q: %w", name, err)
	}
	return nil
}

// Save schedules the record to be written in the next commit.
func (r *Record) Save() {
	if !r.dirty {
		r.dirty = true
		r.committer.BeforeCommit(r.write)
	}
}
