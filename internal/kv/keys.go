package kv

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/store"
)

const noStep = -1

// A keyEntry is one key of a run.
type keyEntry struct {
	key                 string
	firstStep, lastStep int
	stepCount           int
	readCount           int        // of its steps that return a value
	sizeBytes           int        // of its commands
	loaded              *loadedKey // nil unless the run has read it
}

// A keyHint is what earlier calls have revealed about a key.
type keyHint struct {
	limit int // replaces Options.KeyLimit, unless zero
	// isLocal says that its commands are too large for one request, so they run here on its loaded value.
	isLocal bool
	// reserved is its value, if that was read with the reservation for this run.
	reserved *command.Result
}

func (tx *Tx) getOrCreateHint(key string) *keyHint {
	if tx.hints[key] == nil {
		if tx.hints == nil {
			tx.hints = map[string]*keyHint{}
		}
		tx.hints[key] = new(keyHint)
	}
	return tx.hints[key]
}

// getOrCreateEntry returns a pointer that is valid until its next call. The first key is not in the map, so
// that a single key needs none.
func (tx *Tx) getOrCreateEntry(key string) *keyEntry {
	if len(tx.keys) > 0 && tx.keys[0].key == key {
		return &tx.keys[0]
	}
	index := len(tx.keys)
	if index > 0 {
		if known, ok := tx.indexByKey[key]; ok {
			return &tx.keys[known]
		}
		tx.indexByKey[key] = index
	}
	tx.keys = append(tx.keys, keyEntry{key: key, firstStep: noStep, lastStep: noStep})
	return &tx.keys[index]
}

func (tx *Tx) indexSteps() {
	for index := len(tx.nextSteps); index < len(tx.Steps); index++ {
		entry := tx.getOrCreateEntry(tx.Steps[index].Key)
		if entry.lastStep == noStep {
			entry.firstStep = index
		} else {
			tx.nextSteps[entry.lastStep] = index
		}
		tx.nextSteps = append(tx.nextSteps, noStep)
		entry.lastStep = index
		entry.stepCount++
		if tx.Steps[index].Command.ReturnsValue() {
			entry.readCount++
		}
		entry.sizeBytes += tx.Steps[index].Command.Size()
	}
}

// discardSteps leaves only the loaded keys, so that a commit merely validates them.
func (tx *Tx) discardSteps() {
	loaded := slices.DeleteFunc(slices.Clone(tx.keys), func(entry keyEntry) bool { return entry.loaded == nil })
	tx.resetRun()
	for _, entry := range loaded {
		tx.getOrCreateEntry(entry.key).loaded = newLoadedKey(entry.loaded.initial)
	}
}

func (tx *Tx) limitOf(key string) int {
	if hint := tx.hints[key]; hint != nil && hint.limit != 0 {
		return hint.limit
	}
	return tx.options.KeyLimit
}

func (tx *Tx) resetParticipants(count int) {
	clear(tx.call.Participants)
	tx.call.Participants = slices.Grow(tx.call.Participants[:0], count)
}

func (tx *Tx) addParticipant(key string, first *command.Command) *txn.Participant {
	tx.call.Participants = append(tx.call.Participants, txn.Participant{Key: key, Point: store.PointOf(key), Limit: tx.limitOf(key)})
	p := &tx.call.Participants[len(tx.call.Participants)-1]
	p.Commands.First = *first
	return p
}

func (tx *Tx) runCall(mode txn.Mode) (txn.Outcome, error) {
	tx.call.Mode, tx.call.Claim, tx.call.FailedPeerTimeout = mode, tx.claim, tx.options.FailedPeerTimeout
	return tx.client.Coordinator.Run(tx.ctx, &tx.call, tx.deadline())
}

// findFailure returns the reply that best explains why the last call did not succeed.
func (tx *Tx) findFailure(outcome txn.Outcome) *replica.Reply {
	rank := func(reply *replica.Reply) int {
		switch {
		case reply.Status == replica.StatusInDoubt:
			return 5
		case reply.Status == replica.StatusUnsupported || reply.Status == replica.StatusNoSpace:
			return 4
		case reply.Status == replica.StatusTooLarge: // it has ended the call before the others could be retried
			return 3
		case len(reply.Awaited) > 0:
			return 2
		case reply.Status == replica.StatusRejected || reply.Status == replica.StatusConflict:
			return 1
		default:
			return 0
		}
	}
	var worst *replica.Reply
	for i := range tx.call.Participants {
		if reply := tx.call.Participants[i].Reply; reply != nil && rank(reply) > 0 && (worst == nil || rank(reply) > rank(worst)) {
			worst = reply
		}
	}
	failure := replica.Reply{Status: replica.StatusRejected}
	if worst != nil {
		failure = *worst
	}
	if outcome == txn.OutcomeUnknown {
		failure.Status = replica.StatusInDoubt
	}
	return &failure
}

// raiseLimits prepares a repetition of the last call, if it has failed because results were too large.
// Otherwise it returns the call's error.
func (tx *Tx) raiseLimits(outcome txn.Outcome) error {
	if failure := tx.findFailure(outcome); failure.Status != replica.StatusTooLarge {
		return NewReplyError(failure, tx.client.Peers)
	}
	isBlocked := false
	extraBytes, totalBytes := 0, max(tx.readBytes, tx.resultBytes)
	for i := range tx.call.Participants {
		switch p := &tx.call.Participants[i]; {
		case p.Reply == nil:
		case len(p.Reply.Awaited) > 0:
			isBlocked = true
		case p.Reply.Status != replica.StatusTooLarge:
			totalBytes += p.Reply.Results.Size()
		case p.Commands.Len() > 1 && !tx.getOrCreateHint(p.Key).isLocal:
			tx.hints[p.Key].isLocal = true // RequiredLimit covers only the commands that have run
		default:
			// The slack allows for a value that is growing.
			limit := max(p.Reply.RequiredLimit, min(p.Reply.RequiredLimit+p.Reply.RequiredLimit/8, command.MaxResultSize))
			tx.getOrCreateHint(p.Key).limit = limit
			extraBytes, totalBytes = extraBytes+limit-p.Limit, totalBytes+p.Reply.RequiredLimit
		}
	}
	if isBlocked {
		tx.options.reduceTimeout(tx.startTime)
	}
	if totalBytes > MaxBytes {
		return ErrReadsTooLarge
	}
	if err := tx.checkDeadline(); err != nil {
		return err
	}
	return tx.reserveMemory(extraBytes)
}

func (tx *Tx) reserveMemory(extraBytes int) error {
	if tx.options.Reserve == nil || extraBytes <= 0 {
		return nil
	}
	if tx.claim != nil { // a wait for memory must not block its keys
		tx.client.Coordinator.Release(tx.claim)
	}
	startTime := time.Now()
	err := tx.options.Reserve(extraBytes)
	tx.memoryWait += time.Since(startTime)
	return err
}
