package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/keyspace"
)

// maxBlockedTime is how long a dead coordinator or an unavailable participant may block a key.
const maxBlockedTime = time.Second

// A pendingTxn is a call that a scenario has started.
type pendingTxn struct {
	*txn.Call
	outcome txn.Outcome
	isDone  bool
}

func newAppend(text string) command.Command {
	return command.Command{Kind: command.KindAppend, Value: []byte(text)}
}

// newCall returns a transaction that runs c on each key.
func newCall(c command.Command, keys ...string) *txn.Call {
	call := new(txn.Call)
	for _, key := range keys {
		call.Participants = append(call.Participants, newParticipant(key, c))
	}
	return call
}

// pickKeyPair returns two unused keys with different owners.
func (s *fixture) pickKeyPair() []string {
	keys := []string{fmt.Sprint("anchor", s.rand.Uint32()), fmt.Sprint("other", s.rand.Uint32())}
	if s.Holders(keys[0])[0] == s.Holders(keys[1])[0] {
		return s.pickKeyPair()
	}
	return keys
}

// addCoordinator returns a dialled client that knows the current views of keys, which must be unused.
func (s *fixture) addCoordinator(keys []string) *Machine {
	s.t.Helper()
	client := s.AddClient(s.Peers()...)
	s.expectOutcome(s.startTxn(client, newCall(deleteCommand, keys...)), txn.OutcomeOK)
	s.waitUntil("the votes to be released", func() bool { return !slices.ContainsFunc(keys, s.hasIntent) })
	return client
}

func (s *fixture) startTxn(through *Machine, call *txn.Call) *pendingTxn {
	pending := &pendingTxn{Call: call}
	through.process.startTxn(0, call, func(outcome txn.Outcome) { pending.outcome, pending.isDone = outcome, true })
	return pending
}

func (s *fixture) expectOutcome(pending *pendingTxn, expected txn.Outcome) {
	s.t.Helper()
	s.waitUntil("a transaction's outcome", func() bool { return pending.isDone })
	if pending.outcome != expected {
		s.t.Fatalf("at %v, the transaction on %q has outcome %d, expected %d", s.now, pending.Participants[0].Key, pending.outcome, expected)
	}
}

// expectValues reads keys in one transaction. An absent key has the value "".
func (s *fixture) expectValues(keys []string, expected string) {
	s.t.Helper()
	read := s.startTxn(s.pickPeer(), newCall(command.Command{}, keys...))
	s.expectOutcome(read, txn.OutcomeOK)
	for _, p := range read.Participants {
		if value := string(p.Reply.Results.First.Value); value != expected {
			s.t.Fatalf("%q is %.20q, expected %.20q", p.Key, value, expected)
		}
	}
}

// expectUnblocked appends text to each key on its own, all within maxBlockedTime.
func (s *fixture) expectUnblocked(text string, keys ...string) {
	s.t.Helper()
	startedAt := s.now
	for _, key := range keys {
		s.expectOutcome(s.startTxn(s.pickPeer(), newCall(newAppend(text), key)), txn.OutcomeOK)
	}
	if elapsed := s.now - startedAt; elapsed > maxBlockedTime {
		s.t.Fatalf("writes to %q took %v, expected at most %v", keys, elapsed, maxBlockedTime)
	}
}

// holdMessages delays the messages that match until release is called.
func (s *fixture) holdMessages(match func(from, to *Machine, message any) bool) (release func()) {
	var deliveries []func()
	s.intercept = func(l *link, f frame) bool {
		isHeld := match(l.from, l.to, f.message)
		if isHeld {
			deliveries = append(deliveries, func() { l.deliver(f) })
		}
		return isHeld
	}
	return func() {
		s.t.Helper()
		if len(deliveries) == 0 {
			s.t.Fatal("no message was held")
		}
		s.intercept = nil
		for _, deliver := range deliveries {
			deliver()
		}
	}
}

func isCommit(op replica.Op) bool { return op == replica.OpCommit || op == replica.OpCommitOwned }

func isPrepare(op replica.Op) bool { return op == replica.OpPrepare }

// holdRequests delays the requests of sender whose op matches, for keys or else for all keys.
func (s *fixture) holdRequests(sender *Machine, matchOp func(replica.Op) bool, keys ...string) (release func()) {
	return s.holdMessages(func(from, _ *Machine, message any) bool {
		q, isRequest := message.(*replica.Request)
		return isRequest && from == sender && matchOp(q.Op) &&
			(len(keys) == 0 || slices.ContainsFunc(keys, func(key string) bool { return keyspace.PointOf(key) == q.Point }))
	})
}

// waitForIntent waits until the owner of key has an intent for it.
func (s *fixture) waitForIntent(key string) {
	s.t.Helper()
	s.waitUntil("an intent for "+key, func() bool { return s.hasIntent(key) })
}

func (s *fixture) hasIntent(key string) bool {
	return slices.Contains(s.Holders(key)[0].Peer().Replica.ListIntentPoints(), keyspace.PointOf(key))
}
