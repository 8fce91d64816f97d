package sim

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/keyspace"
)

// pausePollInterval is how often a goroutine of a paused process checks whether it may continue.
const pausePollInterval = 20 * time.Millisecond

func newParticipant(key string, first command.Command, rest ...command.Command) txn.Participant {
	return txn.Participant{Key: key, Point: keyspace.PointOf(key), Commands: command.NewList(first, rest...)}
}

func (p *process) isServing() bool {
	return p != nil && p.process == p && p.ring == p.world.ring && p.client != nil
}

// runAfter continues a goroutine outside the loop after delay and any pause, or calls onExit if the process has ended.
func (p *process) runAfter(delay time.Duration, next, onExit func()) {
	p.world.After(delay, func() {
		switch {
		case !p.isServing():
			onExit()
		case p.paused:
			p.runAfter(pausePollInterval, next, onExit)
		default:
			next()
		}
	})
}

func (w *World) samplePreemption() time.Duration {
	return w.sampleDuration(time.Microsecond, w.MaxPreemption)
}

// startTxn passes call to the coordinator after delay, and calls done outside the step. A process that crashes
// ends its calls as cancelled.
func (p *process) startTxn(delay time.Duration, call *txn.Call, done func(txn.Outcome)) {
	call.Done = func(outcome txn.Outcome) { p.world.After(0, func() { done(outcome) }) }
	p.runAfter(delay, func() { p.step(peer.StartTxn{Call: call}) }, func() { done(txn.OutcomeRejected) })
}

// readSnapshot reads keys as of one moment from the local store, as server.LeasedReader.ReadSnapshot does. It
// calls done with nil if it cannot.
func (p *process) readSnapshot(keys []string, done func([]command.Result)) {
	w, reads := p.world, make([]replica.LeasedRead, len(keys))
	fail := func() { done(nil) }
	var steps []func() bool
	now := p.clock()
	groupSize := pick(w.rand, 1, len(keys))
	for start := 0; start < len(keys); start += groupSize {
		group := reads[start : start+groupSize]
		steps = append(steps, func() bool {
			now = p.clock()
			isLeased := true
			for i := range group {
				group[i].Command = new(command.Command)
				point := keyspace.PointOf(keys[start+i])
				isLeased = p.peer.Replica.Reader.Begin(&group[i], point, keys[start+i], now) && isLeased
				if group[i].NeedsRenewal {
					p.step(peer.RenewLease{Point: point})
				}
			}
			return isLeased
		})
		for i := range group {
			steps = append(steps, func() bool {
				_ = group[i].Load(p.store) // it cannot fail
				return true
			})
		}
		steps = append(steps, func() bool {
			return checkReads(group, func(read *replica.LeasedRead) bool { return p.peer.Replica.Reader.Validate(read, now) })
		})
	}
	if len(keys) > 1 {
		steps = append(steps, func() bool { now = p.clock(); return true })
		for i := range reads {
			steps = append(steps, func() bool { return p.peer.Replica.Reader.IsUnchanged(&reads[i], now) })
		}
	}
	p.runSteps(steps, fail, func() {
		results := make([]command.Result, len(reads))
		for i := range reads {
			results[i] = reads[i].Result
		}
		done(results)
	})
}

func checkReads(reads []replica.LeasedRead, check func(*replica.LeasedRead) bool) bool {
	for i := range reads {
		if !check(&reads[i]) {
			return false
		}
	}
	return true
}

// runSteps runs steps outside the loop until one returns false. Its goroutine may be preempted before each.
func (p *process) runSteps(steps []func() bool, onFailure, onSuccess func()) {
	if len(steps) == 0 {
		onSuccess()
		return
	}
	var delay time.Duration
	if p.world.chance(0.4) {
		delay = p.world.samplePreemption()
	}
	p.runAfter(delay, func() {
		if steps[0]() {
			p.runSteps(steps[1:], onFailure, onSuccess)
		} else {
			onFailure()
		}
	}, onFailure)
}
