package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// A listAction is what a transaction does to one key.
type listAction uint8

const (
	actionRead listAction = iota
	actionAppend
	actionAppendAndRead
	actionDelete
	// These read the key before the transaction, which checks its version.
	actionCompare
	actionRewrite // puts the list with one more element, as a transfer puts a balance
	actionCheckedAppend
	actionToggle // deletes the key, or creates it
)

func (a listAction) needsLoad() bool { return a >= actionCompare }

// A listStep is one participant of a listTxn.
type listStep struct {
	index    int // of the key
	action   listAction
	loaded   command.Result
	loadedAt time.Duration
}

// A listTxn is one transaction of a client, which it runs and retries as package kv does.
type listTxn struct {
	*listGroup
	client   int
	process  *process
	steps    []listStep
	deadline time.Duration // on the process's clock
	claim    *txn.Claim
	// cancelChance is the probability that each call is cancelled soon after its start.
	cancelChance float64
	done         func(history.Outcome)
}

// startRandomOperation runs a transaction, a single-key operation or a scan through m.
func (g *listGroup) startRandomOperation(client int, m *Machine, cancelChance float64, done func(history.Outcome)) {
	r := g.world.rand
	if !m.process.isServing() || m.process.paused {
		g.world.After(0, func() { done(history.Unavailable) })
		return
	}
	t := &listTxn{listGroup: g, client: client, process: m.process, deadline: m.process.clock().Mono + callTimeout, cancelChance: cancelChance, done: done}
	switch r.IntN(10) {
	case 0, 1:
		t.chooseSteps(1, actionRead, actionRead, actionRead, actionAppend, actionAppendAndRead, actionDelete)
		t.sendRequest()
		return
	case 2:
		t.scanPage()
		return
	case 3, 4:
		t.chooseSteps(2+r.IntN(3), pick(r, actionRead, actionRead, actionCompare))
	case 5:
		t.chooseSteps(2, actionRewrite)
	case 6:
		t.chooseSteps(2+r.IntN(3), actionAppend, actionAppend, actionAppendAndRead)
	case 7:
		t.chooseSteps(2, pick(r, actionRead, actionCompare))
		t.steps[r.IntN(2)].action = actionAppend
		t.startMirrored()
	default:
		t.chooseSteps(1+r.IntN(4), actionRead, actionAppend, actionDelete, actionCompare, actionRewrite, actionCheckedAppend, actionToggle, actionToggle)
	}
	t.start()
}

// startMirrored starts a transaction that writes the key that t only reads, and the reverse. Independent clients
// would rarely be close enough in time for write skew.
func (t *listTxn) startMirrored() {
	m := pick(t.world.rand, t.world.Machines...)
	if !m.process.isServing() || len(t.steps) != 2 {
		return
	}
	mirrored := *t
	mirrored.process, mirrored.deadline = m.process, m.process.clock().Mono+callTimeout
	mirrored.steps = []listStep{{index: t.steps[1].index, action: t.steps[0].action}, {index: t.steps[0].index, action: t.steps[1].action}}
	done, pendingCount, worst := t.done, 2, history.OK
	t.done = func(outcome history.Outcome) {
		if pendingCount, worst = pendingCount-1, max(worst, outcome); pendingCount == 0 {
			done(worst)
		}
	}
	mirrored.done = t.done
	mirrored.start()
}

func (t *listTxn) chooseSteps(count int, actions ...listAction) {
	for _, index := range t.world.rand.Perm(len(t.keys))[:min(count, len(t.keys))] {
		action := pick(t.world.rand, actions...)
		if index%2 == 0 && (action == actionDelete || action == actionToggle) {
			action = actionAppend
		}
		t.steps = append(t.steps, listStep{index: index, action: action})
	}
}

func (t *listTxn) finish(outcome history.Outcome) {
	if t.claim != nil {
		t.process.step(peer.ReleaseClaim{Claim: t.claim})
	}
	t.done(outcome)
}

func (t *listTxn) startCall(delay time.Duration, mode txn.Mode, participants []txn.Participant, done func(txn.Outcome)) {
	w, call := t.world, &txn.Call{Mode: mode, Participants: participants, Claim: t.claim, Deadline: t.deadline}
	t.process.startTxn(delay, call, done)
	if w.chance(t.cancelChance) {
		w.After(delay+w.sampleDuration(w.Delay/4, 20*(w.Delay+w.Sync)), func() { t.process.step(peer.CancelTxn{Call: call}) })
	}
}

// start reads from a local snapshot if it can, and otherwise through the coordinator.
func (t *listTxn) start() {
	isReadOnly := !slices.ContainsFunc(t.steps, func(s listStep) bool { return s.action != actionRead })
	var indexes []int
	var keys []string
	for _, s := range t.steps {
		if isReadOnly || s.action.needsLoad() {
			indexes, keys = append(indexes, s.index), append(keys, t.keys[s.index])
		}
	}
	startRemotely := func() { t.loadKeys(txn.ModeRead) }
	if isReadOnly || len(keys) == 0 {
		startRemotely = t.commit
	}
	if len(keys) == 0 || t.process.peer == nil {
		startRemotely()
		return
	}
	call := t.world.now
	t.process.readSnapshot(keys, func(results []command.Result) {
		if results == nil {
			startRemotely()
			return
		}
		t.recordReads(t.client, t.process.Machine, call, indexes, results)
		if isReadOnly {
			t.finish(history.OK)
			return
		}
		for i := range t.steps {
			if s := &t.steps[i]; s.action.needsLoad() {
				s.loaded, s.loadedAt, results = results[0], t.world.now, results[1:]
			}
		}
		t.commit()
	})
}

// loadKeys reads the keys that need it, and then commits. With txn.ModeReserve it reserves all keys.
func (t *listTxn) loadKeys(mode txn.Mode) {
	var participants []txn.Participant
	var steps []*listStep
	for i := range t.steps {
		if s := &t.steps[i]; s.action.needsLoad() || mode == txn.ModeReserve {
			participants, steps = append(participants, newParticipant(t.keys[s.index], command.Command{})), append(steps, s)
		}
	}
	call := t.world.now
	t.startCall(0, mode, participants, func(outcome txn.Outcome) {
		if outcome != txn.OutcomeOK {
			t.finish(history.Unavailable)
			return
		}
		for i, s := range steps {
			s.loaded, s.loadedAt = participants[i].Reply.Results.First, t.world.now
			t.recordReads(t.client, t.process.Machine, call, []int{s.index}, []command.Result{s.loaded})
		}
		t.commit()
	})
}

func (t *listTxn) commit() {
	participants, accesses := t.buildParticipants()
	mode, delay := txn.ModeAtomic, time.Duration(0)
	if slices.ContainsFunc(t.steps, func(s listStep) bool { return s.action.needsLoad() }) {
		mode, delay = txn.ModeTryAtomic, t.world.samplePreemption()
	}
	t.world.After(delay, func() {
		recordReturn := t.recordCall(t.client, t.process.Machine, accesses)
		t.startCall(0, mode, participants, func(outcome txn.Outcome) {
			result := history.Unavailable
			switch outcome {
			case txn.OutcomeOK:
				result, accesses = history.OK, t.addResults(accesses, participants)
			case txn.OutcomeUnknown:
				result = history.Unknown
			case txn.OutcomeConflict, txn.OutcomeFailed:
				result = history.ConditionFailed
			case txn.OutcomeRejected:
			}
			recordReturn(result, accesses)
			switch {
			case result != history.ConditionFailed:
				t.finish(result)
			case t.process.clock().Mono >= t.deadline:
				t.finish(history.Unavailable)
			default:
				t.claim = cmp.Or(t.claim, new(txn.Claim))
				t.loadKeys(txn.ModeReserve)
			}
		})
	})
}

// buildParticipants returns the commands of the next attempt, and those of its accesses that need no result.
func (t *listTxn) buildParticipants() (participants []txn.Participant, accesses []history.Access) {
	for _, s := range t.steps {
		var commands []command.Command
		if s.action.needsLoad() {
			read := t.toReadAccess(s.index, s.loaded.Value)
			read.ReadAt = s.loadedAt
			commands, accesses = append(commands, command.NewCheck(&s.loaded)), append(accesses, read)
		}
		switch {
		case s.action == actionRead, s.action == actionCompare:
		case s.action == actionDelete, s.action == actionToggle && s.loaded.Found:
			commands = append(commands, command.Command{Kind: command.KindDelete, ReturnsOldValue: s.action == actionDelete})
			accesses = append(accesses, history.Access{Kind: history.DeleteList, Key: t.keys[s.index]})
		default:
			access, data := t.newElement(s.index)
			write := command.Command{Kind: command.KindAppend, Value: data}
			if s.action == actionRewrite {
				write = newPut(slices.Concat(s.loaded.Value, data))
			}
			commands, accesses = append(commands, write), append(accesses, access)
		}
		if s.action == actionRead || s.action == actionAppendAndRead {
			commands = append(commands, command.Command{})
		}
		participants = append(participants, newParticipant(t.keys[s.index], commands[0], commands[1:]...))
	}
	return participants, accesses
}

// addResults returns accesses with the reads that a committed attempt has returned.
func (t *listTxn) addResults(accesses []history.Access, participants []txn.Participant) []history.Access {
	var before, after []history.Access
	for i, s := range t.steps {
		switch results := &participants[i].Reply.Results; s.action {
		case actionDelete:
			before = append(before, t.toReadAccess(s.index, results.First.Value))
		case actionRead, actionAppendAndRead:
			after = append(after, t.toReadAccess(s.index, results.At(results.Len()-1).Value))
		default:
		}
	}
	return slices.Concat(before, accesses, after)
}

// sendRequest runs the only step without the coordinator.
func (t *listTxn) sendRequest() {
	participants, accesses := t.buildParticipants()
	p, recordReturn := &participants[0], t.recordCall(t.client, t.process.Machine, accesses)
	t.process.send(replica.NewRequest(p.Key, p.Point, &p.Commands), func(reply *replica.Reply) {
		outcome := toOutcome(reply)
		if reply.Status == replica.StatusOK {
			p.Reply = reply
			outcome, accesses = history.OK, t.addResults(accesses, participants)
		}
		recordReturn(outcome, accesses)
		t.world.After(0, func() { t.finish(outcome) })
	})
}

// scanPage scans from the point of a random key. A scan is no snapshot, so each key counts as a separate read.
func (t *listTxn) scanPage() {
	w := t.world
	from, call := keyspace.PointOf(pick(w.rand, t.keys...)), w.now
	t.process.send(replica.Request{Op: replica.OpScan, Point: from, Key: listKeyPrefix, Limit: 1 + w.rand.IntN(8), Values: true}, func(reply *replica.Reply) {
		for index, key := range t.keys {
			if point := keyspace.PointOf(key); reply.Status != replica.StatusOK || point.Compare(from) < 0 || point.Compare(reply.Through) > 0 {
				continue
			}
			var result command.Result
			if i := slices.IndexFunc(reply.Entries, func(e store.Entry) bool { return e.Key == key }); i >= 0 {
				result.Value = reply.Entries[i].Value
			}
			t.recordReads(t.client, t.process.Machine, call, []int{index}, []command.Result{result})
		}
		w.After(0, func() { t.finish(toOutcome(reply)) })
	})
}

// readEachKey adds a read of every key to the history. It reports whether all were available.
func (g *listGroup) readEachKey() (isAvailable bool) {
	w, pendingCount := g.world, len(g.keys)
	isAvailable = true
	for index := range g.keys {
		t := &listTxn{listGroup: g, process: pick(w.rand, w.Peers()...).process, steps: []listStep{{index: index}}, done: func(outcome history.Outcome) {
			pendingCount, isAvailable = pendingCount-1, isAvailable && outcome == history.OK
		}}
		t.sendRequest()
	}
	w.RunUntil(time.Hour, func() bool { return pendingCount == 0 })
	return isAvailable
}
