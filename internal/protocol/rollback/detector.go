// Package rollback detects that a peer was started on an older copy of its data directory.
//
// Such a store has the right ID but lacks votes and writes, which cannot be detected locally. So a
// peer counts its commits and sends the count, as a [Checkpoint], to the peers that depend on it,
// which persist it. After a restart it takes no part in views with a peer until it has received the
// last checkpoint of its own that the other peer stored.
package rollback

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/collections"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// RecordPrefix starts the names of all records of this package.
const RecordPrefix = "lineage/"

const (
	runsRecord       = RecordPrefix + "runs"
	checkpointRecord = RecordPrefix + "mark"
	seenPrefix       = RecordPrefix + "seen/"

	maxRuns = 16  // a checkpoint from before these runs cannot be checked
	maxSeen = 256 // far more than the peers that one shares views with

	// A copy that lacks only the last commit before a crash is indistinguishable from a power failure. An
	// idle peer commits this often, so that every copy soon lacks more.
	heartbeatInterval = 10 * time.Second
)

// A Checkpoint identifies one commit of a store.
type Checkpoint struct {
	Store   uint64
	Run     uint64 // counts the starts
	Nonce   uint64 // distinguishes runs with the same number on different copies
	Commits uint64 // in this run
}

// Fields lists the fields for the codec.
func (m *Checkpoint) Fields(c *codec.Coder) {
	c.Uint(1, &m.Store)
	c.Uint(2, &m.Run)
	c.Uint(3, &m.Nonce)
	c.Uint(4, &m.Commits)
}

// A ControlCheckpoint is a Checkpoint sent with control messages, which use another link than writes.
type ControlCheckpoint struct{ Checkpoint }

// A LastSeenCheckpoint is the latest checkpoint that its sender has received from its receiver.
type LastSeenCheckpoint struct{ Checkpoint }

type runs []Checkpoint // the last checkpoint of each

func (r *runs) Fields(c *codec.Coder) { c.List(1, (*[]Checkpoint)(r), (*Checkpoint).Fields) }

// A Detector keeps a peer's own checkpoint, and those that it has seen of others.
type Detector struct {
	loop        *eventloop.Loop
	earlierRuns runs
	pending     Checkpoint // in the commit under way
	durable     *Checkpoint
	seen        map[keyspace.PeerID]*peerCheckpoint
	clock       uint64 // the logical time for peerCheckpoint.lastUsed
}

type peerCheckpoint struct {
	Checkpoint
	record   *eventloop.Record
	sent     *Checkpoint
	lastUsed uint64
}

// New loads a Detector from records. A volatile store cannot be copied, so it has no checkpoints.
func New(l *eventloop.Loop, storeID uint64, records []store.Record, volatile bool) (*Detector, error) {
	d := &Detector{loop: l, seen: map[keyspace.PeerID]*peerCheckpoint{}}
	var last Checkpoint
	for _, record := range records {
		var into codec.Message
		switch record.Name {
		case runsRecord:
			into = &d.earlierRuns
		case checkpointRecord:
			into = &last
		default:
			into = &d.touchPeer(keyspace.PeerID(strings.TrimPrefix(record.Name, seenPrefix))).Checkpoint
		}
		if err := codec.Decode(record.Data, into); err != nil {
			return nil, fmt.Errorf("reading %q: %w", record.Name, err)
		}
	}
	if last.Run > 0 {
		d.earlierRuns = collections.AppendBounded(d.earlierRuns, last, maxRuns)
	}
	if !volatile {
		d.pending = Checkpoint{Store: storeID, Run: last.Run + 1, Nonce: l.NewID()}
		l.After(heartbeatInterval, d.commitHeartbeat)
	}
	return d, nil
}

func (d *Detector) commitHeartbeat() {
	d.loop.After(heartbeatInterval, d.commitHeartbeat)
	d.loop.Disk.Batch().DeleteRecord(checkpointRecord) // which PrepareCommit writes again
	d.loop.Disk.Sync(func() {})
}

// PrepareCommit adds the next checkpoint to the batch. The checkpoint may be sent once it is durable, and
// then precedes every other message that waited for that commit.
func (d *Detector) PrepareCommit() (synced func()) {
	if d.pending.Run == 0 {
		return nil // the store is volatile
	}
	batch := d.loop.Disk.Batch()
	d.pending.Commits++
	if d.pending.Commits == 1 {
		batch.PutRecord(runsRecord, codec.Append(nil, &d.earlierRuns))
	}
	checkpoint := d.pending
	batch.PutRecord(checkpointRecord, codec.Append(nil, &checkpoint))
	return func() { d.durable = &checkpoint }
}

// HasEarlierRuns reports whether the store has been used before this run.
func (d *Detector) HasEarlierRuns() bool { return len(d.earlierRuns) > 0 }

// TakeUnsentCheckpoint returns the latest durable checkpoint and records it as sent to that peer. It
// returns nil if there is none, or it was already sent.
func (d *Detector) TakeUnsentCheckpoint(to keyspace.PeerID) *Checkpoint {
	if d.durable == nil {
		return nil
	}
	s := d.touchPeer(to)
	if s.sent == d.durable {
		return nil
	}
	s.sent = d.durable
	return d.durable
}

// Latest returns this peer's latest durable checkpoint, or nil.
func (d *Detector) Latest() *Checkpoint { return d.durable }

// RecordPeerCheckpoint persists another peer's checkpoint. One from another copy of the same run does
// not replace the stored one, so the evidence of a rollback stays until that peer receives it.
func (d *Detector) RecordPeerCheckpoint(from view.ReplicaID, m *Checkpoint) {
	s := d.touchPeer(from.Peer)
	later := m.Run > s.Run || m.Run == s.Run && m.Nonce == s.Nonce && m.Commits > s.Commits
	if m.Store != s.Store || later {
		s.Checkpoint = *m
		s.record.Save()
	}
}

// LastSeen returns the stored checkpoint of peer, which is zero if there is none.
func (d *Detector) LastSeen(peer keyspace.PeerID) *LastSeenCheckpoint {
	if s := d.seen[peer]; s != nil {
		return &LastSeenCheckpoint{s.Checkpoint}
	}
	return new(LastSeenCheckpoint)
}

// IsRolledBack reports whether r, which another peer has seen, is missing from the store's history.
func (d *Detector) IsRolledBack(r *LastSeenCheckpoint) bool {
	if r.Store == 0 || r.Store != d.pending.Store {
		return false
	}
	for _, run := range append(slices.Clip(d.earlierRuns), d.pending) {
		if run.Run == r.Run {
			return run.Nonce != r.Nonce || run.Commits < r.Commits
		}
	}
	return r.Run > d.pending.Run
}

func (d *Detector) touchPeer(peer keyspace.PeerID) *peerCheckpoint {
	s := d.seen[peer]
	if s == nil {
		if len(d.seen) >= maxSeen {
			d.evictOldest()
		}
		s = new(peerCheckpoint)
		s.record = d.loop.Disk.NewRecord(seenPrefix+string(peer), &s.Checkpoint)
		d.seen[peer] = s
	}
	d.clock++
	s.lastUsed = d.clock
	return s
}

func (d *Detector) evictOldest() {
	oldest := slices.MinFunc(slices.Collect(maps.Keys(d.seen)), func(a, b keyspace.PeerID) int {
		return int(d.seen[a].lastUsed - d.seen[b].lastUsed)
	})
	delete(d.seen, oldest)
	d.loop.Disk.BeforeCommit(func(b *store.Batch) { b.DeleteRecord(seenPrefix + string(oldest)) })
}
