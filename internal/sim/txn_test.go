package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/keyspace"
)

func TestDeadCoordinatorBlocksKeysBriefly(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		for _, test := range []struct {
			isLost     func(replica.Op) bool
			start, end int // of the keys whose requests are lost
			expected   string
		}{
			{isPrepare, 0, 1, "w"},
			{isPrepare, 1, 2, "w"},
			{isCommit, 0, 1, "tw"},
			{isCommit, 1, 2, "tw"},
			{isCommit, 0, 2, "tw"},
		} {
			keys := s.pickKeyPair()
			client := s.addCoordinator(keys)
			release := s.holdRequests(client, test.isLost, keys[test.start:test.end]...)
			s.startTxn(client, newCall(newAppend("t"), keys...))
			s.Run(s.sampleDuration(50*time.Millisecond, 400*time.Millisecond))
			client.CutPower()
			s.expectUnblocked("w", keys...)
			release()
			s.expectValues(keys, test.expected)
			client.Destroy()
		}
		s.Run(2 * replica.DedupWindow)
		for _, m := range s.Peers() {
			if backlog := m.Peer().Replica.Backlog(); backlog != (replica.Backlog{}) {
				s.t.Fatalf("%v has the backlog %+v, expected none", m, backlog)
			}
		}
	})
}

func TestDeadClientLosesItsReservations(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		keys := s.pickKeyPair()
		client, call := s.addCoordinator(keys), newCall(command.Command{}, keys...)
		call.Mode, call.Claim = txn.ModeReserve, new(txn.Claim)
		s.expectOutcome(s.startTxn(client, call), txn.OutcomeOK)
		write := s.startTxn(s.pickPeer(), newCall(newAppend("a"), keys[0]))
		s.Run(700 * time.Millisecond) // longer than an owner waits for a heartbeat
		if write.isDone {
			s.t.Fatal("a write has overtaken the reservation of a running client")
		}
		client.CutPower()
		s.expectUnblocked("b", keys...)
		s.expectOutcome(write, txn.OutcomeOK)
	})
}

func TestSlowClientKeepsItsReservationsLongerEachTime(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		keys, claim := s.pickKeyPair(), new(txn.Claim)
		client := s.addCoordinator(keys)
		for _, isOvertaken := range []bool{true, false} {
			call := newCall(command.Command{}, keys...)
			call.Mode, call.Claim = txn.ModeReserve, claim
			s.expectOutcome(s.startTxn(client, call), txn.OutcomeOK)
			write := s.startTxn(s.pickPeer(), newCall(newAppend("a"), keys[0]))
			s.Run(time.Second)
			if write.isDone != isOvertaken {
				s.t.Fatalf("after 1 s, the write is done: %v, expected %v", write.isDone, isOvertaken)
			}
		}
	})
}

// A coordinator pauses with one prepare in flight, and recovery aborts its other intent.
func TestLatePrepareIsFenced(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		for _, losesFence := range []bool{false, true} {
			keys := s.pickKeyPair()
			client := s.addCoordinator(keys)
			release := s.holdRequests(client, isPrepare, keys[1])
			pending := s.startTxn(client, newCall(newAppend("t"), keys...))
			s.Run(50 * time.Millisecond)
			client.Pause(3*time.Second, false)
			s.waitUntil("recovery to abort the anchor", func() bool { return !s.hasIntent(keys[0]) })
			if owner := s.Holders(keys[1])[0]; losesFence {
				owner.Kill()
				owner.Start()
			}
			s.Run(time.Second)
			release()
			s.expectOutcome(pending, txn.OutcomeOK)
			s.expectValues(keys, "t")
		}
	})
}

// The coordinator never gets the anchor's vote, and tries to revoke the other after recovery has counted both.
func TestPinnedVoteIsNotRevoked(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		keys := s.pickKeyPair()
		client := s.addCoordinator(keys)
		release := s.holdMessages(func(from, to *Machine, message any) bool {
			switch message := message.(type) {
			case *replica.Reply:
				return from == s.Holders(keys[0])[0] && to == client
			case *replica.Request:
				return isCommit(message.Op)
			case *replica.Heartbeat:
				return true
			default:
				return false
			}
		})
		call := newCall(newAppend("t"), keys...)
		call.Deadline = client.process.clock().Mono + 900*time.Millisecond
		s.expectOutcome(s.startTxn(client, call), txn.OutcomeUnknown)
		release()
		s.expectValues(keys, "t")
	})
}

func TestUnavailableParticipantDoesNotBlockOtherKeys(t *testing.T) {
	runScenario(t, Options{Copies: 1}, 5, func(s *fixture) {
		for lostIndex := range 2 {
			keys := s.pickKeyPair()
			client, lost, other := s.addCoordinator(keys), s.Holders(keys[lostIndex])[0], keys[1-lostIndex]
			lost.CutPower()
			pending := s.startTxn(client, newCall(newAppend("t"), keys...))
			s.waitForIntent(other)
			expected := ""
			for ; !pending.isDone; expected += "w" {
				s.expectUnblocked("w", other)
				s.Run(200 * time.Millisecond)
			}
			s.expectOutcome(pending, txn.OutcomeRejected)
			lost.Start()
			s.waitForConvergence()
			s.expectValues([]string{other}, expected)
			s.expectValues([]string{keys[lostIndex]}, "")
		}
	})
}

func TestContentionCausesNoErrorsOrStarvation(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		s.AddClient(s.Peers()...)
		load := &Workload{TxnClients: 24, TxnKeys: 4, Pause: time.Millisecond, PickMachine: func() *Machine { return pick(s.rand, s.Machines...) }}
		load.Start(s.World)
		s.Run(2 * time.Second)
		s.assertNoFailures(load, maxBlockedTime)
	})
}

func TestLocalSnapshotIsAtomicUnderPreemption(t *testing.T) {
	runScenario(t, Options{MaxPreemption: 200 * time.Millisecond}, 3, func(s *fixture) {
		keys, reader, snapshotCount := s.pickKeyPair(), s.pickPeer().process, 0
		for range 100 {
			reader.readSnapshot(keys, func(results []command.Result) {
				if results == nil {
					s.startTxn(reader.Machine, newCall(command.Command{}, keys...)) // as a client does; it takes the leases
					return
				}
				snapshotCount++
				if len(results[0].Value) != len(results[1].Value) {
					s.failf("a snapshot has %q and %q, which are only written together", results[0].Value, results[1].Value)
				}
			})
			s.Run(15 * time.Millisecond)
			if s.chance(0.3) {
				s.expectOutcome(s.startTxn(s.pickPeer(), newCall(newAppend("t"), keys...)), txn.OutcomeOK)
			}
		}
		if snapshotCount == 0 {
			s.t.Fatal("no snapshot was served locally")
		}
	})
}

func TestLargeTransactionSurvivesAJoin(t *testing.T) {
	const keyCount = 4500 // a coordinator has 4096 requests in flight
	runScenarioForSeeds(t, Options{}, 3, 1, func(s *fixture) {
		keys := make([]string, keyCount)
		for i := range keys {
			keys[i] = fmt.Sprint("large", i)
		}
		client, viewChanges := s.addCoordinator(keys[:20]), s.ViewChanges()
		// The votes are delayed, so that the join begins between two windows.
		release := s.holdMessages(func(_, to *Machine, message any) bool {
			reply, isReply := message.(*replica.Reply)
			return isReply && to == client && reply.Results.First.Number == 1 // the length after the append
		})
		pending := s.startTxn(client, newCall(newAppend("t"), keys...))
		s.Run(20 * time.Millisecond)
		if !s.hasIntent(keys[0]) || s.hasIntent(keys[keyCount-1]) {
			s.t.Fatal("expected intents for the first window only")
		}
		s.AddPeer(s.pickPeer())
		s.waitUntil("a view change", func() bool { return s.ViewChanges() > viewChanges })
		release()
		s.expectOutcome(pending, txn.OutcomeOK)
		s.expectValues(keys, "t")
	})
}

func TestIntentsMoveWithTheirArc(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		keys, formerPeers := s.pickKeyPair(), s.Peers()
		client := s.addCoordinator(keys)
		s.holdRequests(client, isCommit)
		s.expectOutcome(s.startTxn(client, newCall(newAppend("t"), keys...)), txn.OutcomeOK)
		for range formerPeers {
			s.waitUntilJoined(s.AddPeer(formerPeers...))
		}
		for _, m := range formerPeers {
			m.Leave()
			s.waitUntil(m.Name+" to leave", func() bool { return m.gone })
		}
		client.Destroy()
		s.expectValues(keys, "t")
	})
}

// A prepare reaches only its owner's disk. The repair makes it a yes vote, which must outlive that owner.
func TestRepairCarriesIntents(t *testing.T) {
	runScenario(t, Options{}, 5, func(s *fixture) {
		keys := s.pickKeyPair()
		client, holders := s.addCoordinator(keys), s.Holders(keys[1])
		s.holdMessages(func(from, _ *Machine, message any) bool {
			switch message := message.(type) {
			case *replica.Append:
				return from == holders[0] && holders[2].process != nil
			case *replica.Request:
				return from == client && isCommit(message.Op)
			default:
				return false
			}
		})
		pending := s.startTxn(client, newCall(newAppend("t"), keys...))
		s.waitForIntent(keys[1])
		s.Run(10 * time.Millisecond)
		holders[2].Kill()
		s.expectOutcome(pending, txn.OutcomeOK)
		holders[0].Kill()
		client.Destroy()
		s.expectValues(keys, "t")
		s.intercept = nil
		s.startAll(holders[0], holders[2])
	})
}

func TestReadsAndScansWaitForACommittedIntent(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		keys := s.pickKeyPair()
		client, key := s.addCoordinator(keys), keys[0]
		release := s.holdRequests(client, isCommit)
		s.expectOutcome(s.startTxn(client, newCall(newAppend("t"), keys...)), txn.OutcomeOK)
		s.Run(50 * time.Millisecond) // the dirty flags are cleared
		var values []string
		for _, m := range s.Holders(key) {
			m.process.send(newRequest(key, command.Command{}), func(reply *replica.Reply) { values = append(values, string(reply.Results.First.Value)) })
		}
		client.process.send(replica.Request{Op: replica.OpScan, Point: keyspace.PointOf(key), Key: key, Limit: 1, Values: true}, func(reply *replica.Reply) {
			values = append(values, "")
			for _, e := range reply.Entries {
				values[len(values)-1] += string(e.Value)
			}
		})
		s.Run(600 * time.Millisecond)
		release()
		s.waitUntil("the replies", func() bool { return len(values) == 4 })
		if strings.Join(values, "") != "tttt" {
			s.t.Fatalf("three gets and a scan returned %q, expected \"t\" from each", values)
		}
	})
}

// The transaction removes the expiry time in time, and its intent is a patch that needs the stored value.
func TestLockedKeyDoesNotExpire(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		keys, value := s.pickKeyPair(), strings.Repeat("v", paddingBytes)
		client := s.addCoordinator(keys)
		s.expectOutcome(s.startTxn(client, newCall(newExpiringPut([]byte(value), time.Second), keys...)), txn.OutcomeOK)
		s.expectValues(keys, value)
		release := s.holdRequests(client, isCommit)
		persist := command.Command{Kind: command.KindExpire, Expiry: command.Expiry{Mode: command.ExpiryNever}}
		s.expectOutcome(s.startTxn(client, newCall(persist, keys...)), txn.OutcomeOK)
		s.Run(3 * time.Second)
		release()
		s.expectValues(keys, value)
	})
}

func TestAbsentVersionChangesWithADelete(t *testing.T) {
	runScenario(t, Options{}, 3, func(s *fixture) {
		keys := s.pickKeyPair()
		client := s.addCoordinator(keys)
		for _, test := range []struct {
			writtenKeys []string
			expected    txn.Outcome
		}{{keys[:1], txn.OutcomeFailed}, {keys, txn.OutcomeFailed}, {nil, txn.OutcomeOK}} {
			read := s.startTxn(client, newCall(command.Command{}, keys[0]))
			s.expectOutcome(read, txn.OutcomeOK)
			if test.writtenKeys != nil {
				s.expectOutcome(s.startTxn(client, newCall(newAppend("t"), test.writtenKeys...)), txn.OutcomeOK)
				s.expectOutcome(s.startTxn(client, newCall(deleteCommand, test.writtenKeys...)), txn.OutcomeOK)
			}
			call := newCall(newAppend("t"), keys...)
			call.Participants[0].Commands.First = command.NewCheck(&read.Participants[0].Reply.Results.First)
			s.expectOutcome(s.startTxn(client, call), test.expected)
		}
	})
}
