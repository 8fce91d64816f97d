package rollback

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/memstore"
)

const storeID = 7

// A run is one start of a peer on a data directory.
type run struct {
	*Detector
	host *fakehost.Host
}

// newStarter returns a function that starts a run, each with different random numbers.
func newStarter(t *testing.T) func(*memstore.Store) *run {
	var seed uint64
	return func(dataDir *memstore.Store) *run {
		seed++
		host := fakehost.New("self", seed)
		host.Store = dataDir
		detector, err := New(host.Loop, storeID, host.Records(RecordPrefix), false)
		if err != nil {
			t.Fatal(err)
		}
		host.OnPrepareCommit = detector.PrepareCommit
		return &run{detector, host}
	}
}

// commitRecord makes a commit, and returns the checkpoint that another peer could then have seen.
func (r *run) commitRecord() *LastSeenCheckpoint {
	r.loop.Disk.Batch().PutRecord("work", nil)
	r.loop.Disk.Sync(func() {})
	r.host.EndStep()
	return &LastSeenCheckpoint{*r.Latest()}
}

func TestRestartsAndPowerFailuresAreNotRollbacks(t *testing.T) {
	start, dataDir := newStarter(t), memstore.New(0)
	var sent []*LastSeenCheckpoint
	for i := range maxRuns + 3 {
		r := start(dataDir)
		if r.HasEarlierRuns() != (i > 0) {
			t.Fatalf("run %d: HasEarlierRuns = %v", i, r.HasEarlierRuns())
		}
		sent = append(sent, r.commitRecord())
		for _, lastSeen := range sent {
			if r.IsRolledBack(lastSeen) {
				t.Fatalf("run %d reports a rollback for %+v", i, lastSeen)
			}
		}
		r.host.HoldCommits = true
		sent = append(sent, r.commitRecord())
		if len(r.earlierRuns) > maxRuns {
			t.Fatalf("len(earlierRuns) = %d, expected at most %d", len(r.earlierRuns), maxRuns)
		}
	}
}

func TestOlderCopyIsDetected(t *testing.T) {
	start := newStarter(t)
	first := start(memstore.New(0))
	before := first.commitRecord()
	backup := first.host.Store.Clone()
	laterCheckpoints := map[string]*LastSeenCheckpoint{
		"a later commit": first.commitRecord(),
		"the next run":   start(first.host.Store).commitRecord(),
		"a later run":    start(first.host.Store).commitRecord(),
	}
	// Running on the copy must not hide the rollback, however high its counters get.
	for restarts := range 4 {
		r := start(backup)
		for name, lastSeen := range laterCheckpoints {
			if !r.IsRolledBack(lastSeen) {
				t.Errorf("after %d restarts, %s is not detected", restarts, name)
			}
		}
		for _, unrelated := range []*LastSeenCheckpoint{before, {}, {Checkpoint{Store: storeID + 1, Run: 99}}} {
			if r.IsRolledBack(unrelated) {
				t.Errorf("after %d restarts, %+v is reported as a rollback", restarts, unrelated)
			}
		}
		r.commitRecord()
		r.commitRecord()
	}
}

func TestHeartbeatMakesCopyOfIdlePeerDetectable(t *testing.T) {
	start := newStarter(t)
	r := start(memstore.New(0))
	r.commitRecord()
	for range 2 {
		backup := r.host.Store.Clone()
		r.host.Advance(heartbeatInterval)
		if !start(backup).IsRolledBack(&LastSeenCheckpoint{*r.Latest()}) {
			t.Fatal("a copy from before the heartbeat is not detected as a rollback")
		}
	}
}

func TestEachCheckpointIsSentOncePerPeer(t *testing.T) {
	r := newStarter(t)(memstore.New(0))
	if r.TakeUnsentCheckpoint("a") != nil {
		t.Error("a checkpoint was sent before any was durable")
	}
	for range 2 {
		expected := r.commitRecord().Checkpoint
		for _, peer := range []keyspace.PeerID{"a", "b"} {
			if got := r.TakeUnsentCheckpoint(peer); got == nil || *got != expected || r.TakeUnsentCheckpoint(peer) != nil {
				t.Errorf("%s is sent %+v, expected %+v once", string(peer), got, expected)
			}
		}
	}
}

func TestLastSeenCheckpointSurvivesRestart(t *testing.T) {
	seen := Checkpoint{Store: 1, Run: 2, Nonce: 3, Commits: 4}
	for name, c := range map[string]struct {
		next     Checkpoint
		replaces bool
	}{
		"a later commit":          {Checkpoint{1, 2, 3, 5}, true},
		"a later run":             {Checkpoint{1, 3, 9, 1}, true},
		"a new store":             {Checkpoint{8, 1, 9, 1}, true},
		"an earlier commit":       {Checkpoint{1, 2, 3, 3}, false},
		"an earlier run":          {Checkpoint{1, 1, 9, 9}, false},
		"the run on another copy": {Checkpoint{1, 2, 9, 9}, false},
	} {
		start := newStarter(t)
		r, expected := start(memstore.New(0)), seen
		r.RecordPeerCheckpoint(view.ReplicaID{Peer: "a"}, &seen)
		r.commitRecord()
		r.RecordPeerCheckpoint(view.ReplicaID{Peer: "a"}, &c.next)
		r.commitRecord()
		if c.replaces {
			expected = c.next
		}
		if got := start(r.host.Store).LastSeen("a").Checkpoint; got != expected {
			t.Errorf("%s: LastSeen = %+v, expected %+v", name, got, expected)
		}
	}
}

func TestLeastRecentlyUsedPeerIsEvicted(t *testing.T) {
	r := newStarter(t)(memstore.New(0))
	checkpoint := &Checkpoint{Store: 1, Run: 1}
	for i := range maxSeen {
		r.RecordPeerCheckpoint(view.ReplicaID{Peer: "steady"}, checkpoint)
		r.RecordPeerCheckpoint(view.ReplicaID{Peer: keyspace.PeerID(fmt.Sprint(i))}, checkpoint)
	}
	r.commitRecord()
	if records := r.host.Records(seenPrefix); len(records) != maxSeen {
		t.Errorf("%d records, expected %d", len(records), maxSeen)
	}
	if r.LastSeen("steady").Store == 0 || r.LastSeen("0").Store != 0 {
		t.Error(`expected peer "0" to be evicted, and "steady" to be retained`)
	}
}

func TestErrorNamesCorruptRecord(t *testing.T) {
	l := fakehost.New("self", 1).Loop
	if _, err := New(l, storeID, []store.Record{{Name: checkpointRecord, Data: []byte{0x80}}}, false); err == nil || !strings.Contains(err.Error(), checkpointRecord) {
		t.Errorf("error = %v, expected it to name %q", err, checkpointRecord)
	}
}
