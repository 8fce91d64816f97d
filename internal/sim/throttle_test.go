package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

func TestQuiescentRingRecoversFromSilentCrash(t *testing.T) {
	const peers, window = 20, 40 * time.Second
	runScenario(t, Options{}, peers, func(s *fixture) {
		s.Run(30 * time.Second)
		before := s.Messages
		s.Run(window)
		if rate := float64(s.Messages-before) / peers / window.Seconds(); rate > 11 {
			s.t.Errorf("an idle peer sends %.1f messages a second", rate)
		}

		crashed := s.now
		s.pickPeer().CutPower()
		s.waitUntil("all copies", s.viewsExcludeDeadPeers)
		if elapsed := s.now - crashed; elapsed > 10*time.Second {
			s.t.Errorf("with no request to show the crash, healing took %v", elapsed)
		}
	})
}

// viewsExcludeDeadPeers reports whether every view of a running peer has all its holders, and all of them run.
func (s *fixture) viewsExcludeDeadPeers() bool {
	for _, m := range s.Peers() {
		for _, arcView := range m.Peer().Table.LocalArcs() {
			running := 0
			for _, holder := range arcView.View.Holders {
				if s.byID[holder.Peer].Peer() != nil {
					running++
				}
			}
			if running < s.Copies {
				return false
			}
		}
	}
	return true
}

// populateKeys gives every peer the same keys, without the time that writing them would take.
func (s *fixture) populateKeys(keys int) {
	var batch store.Batch
	for i := range keys {
		key := fmt.Sprint("old", i)
		batch.Put(store.Entry{Point: keyspace.PointOf(key), Key: key, Value: []byte(key)})
	}
	for _, m := range s.Peers() {
		s.assertNoError(m.store.Commit(&batch))
	}
}

func TestLongTransferMissesNoWrite(t *testing.T) {
	runScenario(t, Options{Positions: 2, Delay: 200 * time.Microsecond}, 3, func(s *fixture) {
		s.populateKeys(12_000)
		old := s.Peers()
		load := (&Workload{Clients: 30, Keys: 500, Pause: time.Millisecond, PickMachine: func() *Machine { return pick(s.rand, old...) }}).Start(s.World)
		s.Run(50 * time.Millisecond)
		s.grow(4)
		s.assertNoFailures(load, time.Second)
	})
}

func TestTransfersAreThrottledOnlyUnderLoad(t *testing.T) {
	t.Parallel()
	const keys, timePerKey, chunk = 60_000, 8 * time.Microsecond, 1024
	for _, busy := range []bool{false, true} {
		// On so fast a network, only throttling limits a transfer.
		s := newFixture(t, Options{Positions: 16, Delay: 20 * time.Microsecond, Sync: 20 * time.Microsecond})
		s.AddPeer()
		s.grow(3)
		s.populateKeys(keys)
		old := s.Peers()
		if busy {
			s.startClients(4, 20, old...)
		}
		s.Run(2 * time.Second)

		startedAt, maxConcurrent, exceededRate := map[string]time.Duration{}, 0, false
		joiner := s.AddPeer(old...)
		s.waitUntilJoined(joiner)
		s.waitUntil("half of the keys", func() bool {
			for _, m := range old {
				running := 0
				for _, transfer := range m.Peer().Replica.Transfers.List() {
					if transfer.Waiting != "" || transfer.Done == 1 {
						continue
					}
					name := fmt.Sprint(transfer.Arc, transfer.View.Epoch)
					running++
					if startedAt[name] == 0 {
						startedAt[name] = s.now
					}
					exceededRate = exceededRate || transfer.Keys > int64((s.now-startedAt[name])/timePerKey)+chunk
				}
				maxConcurrent = max(maxConcurrent, running)
			}
			return joiner.Peer().Replica.Follower.KeysCopied > keys/2
		})
		if maxConcurrent > 1 == busy || exceededRate == busy {
			t.Errorf("requests %v: %d concurrent transfers of one owner, and faster than the throttle rate: %v", busy, maxConcurrent, exceededRate)
		}
		s.waitForConvergence()
	}
}

func TestSlowTransferIsThrottled(t *testing.T) {
	t.Parallel()
	const keys = 120_000
	elapsed := map[bool]time.Duration{}
	for _, busy := range []bool{false, true} {
		s := newFixture(t, Options{Copies: 1, Positions: 2, Delay: 20 * time.Microsecond, Sync: 20 * time.Microsecond})
		old := s.AddPeer()
		s.waitForConvergence()
		s.populateKeys(keys)
		if busy {
			s.startClients(4, 20, old)
		}
		s.Run(2 * time.Second)
		joiner := s.AddPeer(old)
		s.waitUntilJoined(joiner)
		joiner.SyncTime = 20 * time.Millisecond
		copied := func(count int64) func() bool {
			return func() bool { return joiner.Peer().Replica.Follower.KeysCopied > count }
		}
		s.waitUntil("the first keys", copied(keys/30))
		startedAt := s.now
		s.waitUntil("many more", copied(keys/4))
		elapsed[busy] = s.now - startedAt
	}
	// Chunks of half the size account for only twice the time.
	if elapsed[true] < 3*elapsed[false] {
		t.Errorf("the copy took %v with requests, and %v without", elapsed[true], elapsed[false])
	}
}
