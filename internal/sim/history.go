package sim

import (
	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// These translate between the protocol and package history.
var (
	commands = [...]command.Command{
		history.Get:          {Kind: command.KindGet},
		history.Put:          {Kind: command.KindPut, Expiry: command.Expiry{Mode: command.ExpiryNever}},
		history.PutIfAbsent:  {Kind: command.KindPut, Conditions: command.IfAbsent},
		history.PutIfVersion: {Kind: command.KindPut, Conditions: command.IfVersion},
		history.Delete:       {Kind: command.KindDelete},
		history.Increment:    {Kind: command.KindIncrement},
	}
	outcomes = map[command.Status]history.Outcome{
		command.StatusOK: history.OK, command.StatusNotFound: history.NotFound, command.StatusConditionFailed: history.ConditionFailed,
		command.StatusNotInteger: history.NotInteger,
	}
)

func toOutcome(reply *replica.Reply) history.Outcome {
	switch reply.Status {
	case replica.StatusOK:
		return outcomes[reply.Results.First.Status]
	case replica.StatusInDoubt:
		return history.Unknown
	default:
		return history.Unavailable
	}
}

// Do starts an operation through the machine, and records it in the world's history.
func (m *Machine) Do(op history.Op, done func(history.Op)) {
	w, c := m.world, commands[op.Kind]
	c.Value, c.Number, c.Version = []byte(op.Value), op.By, op.IfVersion
	op.Call, op.Return, op.Outcome = w.now, w.now, history.Unknown
	index := len(w.ops)
	w.ops = append(w.ops, op)
	m.Send(newRequest(op.Key, c), func(reply *replica.Reply) {
		result := &reply.Results.First
		op.Return, op.Outcome = w.now, toOutcome(reply)
		if op.Outcome == history.OK {
			op.Sum, op.Version = result.Number, result.Version
		}
		if op.Kind == history.Get {
			op.Value = string(result.Value)
		}
		if w.Trace != nil {
			w.tracef("through %s on %s: %v", m.Name, op.Key, op)
		}
		w.ops[index] = op
		done(op)
	})
}

// CheckHistory checks that the operations so far are linearizable, and the transactions strictly
// serializable. The history of a key ends
// where a forget warned that it may lose writes. A write with an unknown outcome that reached no disk is
// left out, since each doubles the checker's search. Leaving out one that took effect would fail the check.
func (w *World) CheckHistory() error {
	var h history.History
	for _, op := range w.ops {
		end := w.checker.rolledBackAt.At(keyspace.PointOf(op.Key))
		if end != 0 && op.Return >= end {
			if op.Call >= end {
				continue
			}
			op.Outcome, op.Version = history.Unknown, store.Version{}
		}
		if op.Outcome != history.Unknown || w.checker.mayHaveExecuted(op) {
			h.Add(op)
		}
	}
	for _, g := range w.listGroups {
		if err := g.checkHistory(); err != nil {
			return err
		}
	}
	return h.Check(checkTimeout)
}
