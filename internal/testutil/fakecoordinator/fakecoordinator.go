// Package fakecoordinator implements kv.Coordinator on a map, with injected faults.
package fakecoordinator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// A Coordinator runs each call atomically. Its hooks are optional, and are called without a lock.
type Coordinator struct {
	// InitialValue returns the value of a key that has not been written, or nil if the key is absent.
	InitialValue func(key string) []byte
	// OnCall is called before each call runs.
	OnCall func(call *txn.Call)
	// InjectFault returns a reply that replaces the participant's commands, or nil to run them.
	InjectFault func(ctx context.Context, call *txn.Call, p *txn.Participant) *replica.Reply
	// IsReserved is set by a call with txn.ModeReserve, and cleared by Release.
	IsReserved atomic.Bool

	mu      sync.Mutex
	states  map[string]command.State
	counter uint64
}

// NewUnavailableReply returns the reply for a key that a failed peer blocks.
func NewUnavailableReply() *replica.Reply {
	return &replica.Reply{Status: replica.StatusRejected, Awaited: []keyspace.PeerID{"failed"}}
}

// Run implements kv.Coordinator.
func (c *Coordinator) Run(ctx context.Context, call *txn.Call, _ time.Time) (txn.Outcome, error) {
	if c.OnCall != nil {
		c.OnCall(call)
	}
	if call.Mode == txn.ModeReserve {
		c.IsReserved.Store(true)
	}
	for i := range call.Participants {
		p := &call.Participants[i]
		p.Reply = nil
		if c.InjectFault != nil {
			p.Reply = c.InjectFault(ctx, call, p)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counter++
	changes := map[string]command.State{}
	for i := range call.Participants {
		if p := &call.Participants[i]; p.Reply == nil {
			state := c.loadState(p.Key)
			p.Reply = executeCommands(p, &state)
			if state.Changed {
				changes[p.Key] = state
			}
		}
	}
	outcome := findOutcome(call.Participants)
	if outcome == txn.OutcomeOK {
		if c.states == nil {
			c.states = map[string]command.State{}
		}
		maps.Copy(c.states, changes)
	}
	return outcome, nil
}

func (c *Coordinator) loadState(key string) command.State {
	stored, isWritten := c.states[key]
	if !isWritten {
		stored.Version = store.Version{Epoch: 1}
		if c.InitialValue != nil {
			stored.Value = c.InitialValue(key)
			stored.Exists = stored.Value != nil
		}
	}
	return command.State{
		Exists: stored.Exists, Value: slices.Clip(stored.Value), Version: stored.Version, Expires: stored.Expires,
		Now: time.Now().UnixMilli(), NextVersion: store.Version{Epoch: 1, Counter: c.counter},
	}
}

func executeCommands(p *txn.Participant, state *command.State) *replica.Reply {
	if !p.Commands.IsSupported() {
		return &replica.Reply{Status: replica.StatusUnsupported}
	}
	reply := new(replica.Reply)
	switch p.Commands.Execute(state, &reply.Results, min(cmp.Or(p.Limit, command.MaxResultSize), command.MaxResultSize)) {
	case command.OutcomeOK:
	case command.OutcomeFailed:
		reply.Status = replica.StatusFailed
	case command.OutcomeTooLarge:
		return &replica.Reply{Status: replica.StatusTooLarge, RequiredLimit: reply.Results.Size()}
	}
	return reply
}

// findOutcome ranks the statuses as package txn does.
func findOutcome(participants []txn.Participant) txn.Outcome {
	hasStatus := func(statuses ...replica.Status) bool {
		return slices.ContainsFunc(participants, func(p txn.Participant) bool { return slices.Contains(statuses, p.Reply.Status) })
	}
	switch {
	case hasStatus(replica.StatusInDoubt):
		return txn.OutcomeUnknown
	case hasStatus(replica.StatusFailed):
		return txn.OutcomeFailed
	case hasStatus(replica.StatusTooLarge, replica.StatusNoSpace, replica.StatusUnsupported, replica.StatusRejected):
		return txn.OutcomeRejected
	case hasStatus(replica.StatusConflict):
		return txn.OutcomeConflict
	default:
		return txn.OutcomeOK
	}
}

// Release implements kv.Coordinator.
func (c *Coordinator) Release(*txn.Claim) { c.IsReserved.Store(false) }

// DescribePeers implements kv.PeerDescriber.
func (c *Coordinator) DescribePeers(peers ...keyspace.PeerID) string {
	names := make([]string, len(peers))
	for i, peer := range peers {
		names[i] = string(peer)
	}
	return strings.Join(names, ", ")
}
