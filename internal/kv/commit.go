package kv

import (
	"math"
	"slices"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
)

// commit runs the steps atomically. It returns errRetry if a loaded key may have changed.
func (tx *Tx) commit() error {
	if len(tx.keys) == 0 && (len(tx.Steps) == 0 || tx.readLocally(tx.Steps)) {
		return nil
	}
	tx.indexSteps()
	if len(tx.Steps) == 0 && len(tx.keys) == 1 {
		return nil // one read is a transaction
	}
	if err := tx.checkSize(); err != nil {
		return err
	}
	for {
		if err := tx.runLocalKeys(); err != nil {
			return err
		}
		mode := txn.ModeAtomic
		if slices.ContainsFunc(tx.keys, func(entry keyEntry) bool { return entry.loaded != nil }) {
			mode = txn.ModeTryAtomic // waiting would only make its reads stale
		}
		outcome, err := tx.runSteps(mode)
		switch {
		case err != nil || outcome == txn.OutcomeOK:
			return err
		case outcome == txn.OutcomeConflict:
			return errRetry
		case outcome == txn.OutcomeFailed:
			return tx.findFailedStep()
		}
		if err := tx.raiseLimits(outcome); err != nil {
			return err
		}
	}
}

func (tx *Tx) checkSize() error {
	sizeBytes := 0
	for i := range tx.keys {
		sizeBytes += len(tx.keys[i].key) + tx.keys[i].sizeBytes
	}
	if len(tx.keys) > MaxKeys || sizeBytes > MaxBytes {
		return ErrWritesTooLarge
	}
	return nil
}

// fitsOneRequest allows for the check of a loaded key.
func (entry *keyEntry) fitsOneRequest() bool {
	return entry.stepCount < command.MaxListLength && entry.sizeBytes <= command.MaxListSize
}

func (tx *Tx) isLocal(entry *keyEntry) bool {
	hint := tx.hints[entry.key]
	return !entry.fitsOneRequest() || hint != nil && hint.isLocal
}

// runLocalKeys runs the steps of the keys whose commands are too large for their owners.
func (tx *Tx) runLocalKeys() error {
	var keys []string
	for i := range tx.keys {
		if tx.isLocal(&tx.keys[i]) {
			keys = append(keys, tx.keys[i].key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	err := tx.load(keys)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = tx.applySteps(tx.getOrCreateEntry(keys[i]))
	}
	return err
}

// runSteps makes one call with a participant for each key. If that succeeds, the steps have their results.
func (tx *Tx) runSteps(mode txn.Mode) (txn.Outcome, error) {
	tx.resetParticipants(len(tx.keys))
	for i := range tx.keys {
		tx.addSteps(&tx.keys[i])
	}
	outcome, err := tx.runCall(mode)
	if outcome == txn.OutcomeOK {
		for i := range tx.keys {
			tx.copyResults(i)
		}
	}
	return outcome, err
}

func (tx *Tx) addSteps(entry *keyEntry) {
	var p *txn.Participant
	index := entry.firstStep
	if entry.loaded != nil {
		p = tx.addParticipant(entry.key, new(command.NewCheck(&entry.loaded.initial)))
	} else {
		p = tx.addParticipant(entry.key, &tx.Steps[index].Command)
		index = tx.nextSteps[index]
	}
	if entry.loaded != nil && tx.isLocal(entry) {
		p.Commands.Rest = tx.summarizeSteps(entry)
		return
	}
	for ; index != noStep; index = tx.nextSteps[index] {
		p.Commands.Rest = append(p.Commands.Rest, tx.Steps[index].Command)
	}
	if entry.readCount > 1 && p.Limit == tx.options.KeyLimit {
		p.Limit *= min(entry.readCount, math.MaxInt/max(p.Limit, 1))
	}
}

// summarizeSteps returns at most two commands that have the effect of a key's steps, which have run locally.
func (tx *Tx) summarizeSteps(entry *keyEntry) []command.Command {
	for index := entry.firstStep; index != noStep; index = tx.nextSteps[index] {
		if step := &tx.Steps[index]; step.Command.Required && step.Result.Status != command.StatusOK {
			return []command.Command{{Kind: command.KindStat, Required: true, Conditions: command.IfAbsent | command.IfPresent}} // fails
		}
	}
	state := &entry.loaded.state
	switch offset, data, isPatch := state.Patch(); {
	case !state.Changed:
		return nil
	case isPatch: // so that a change of expiry does not resend the value
		return []command.Command{{Kind: command.KindSetRange, Number: int64(offset), Value: data}, {Kind: command.KindExpire, Expiry: state.LastExpiry}}
	case state.Exists:
		return []command.Command{{Kind: command.KindPut, Value: state.Value, Expiry: state.LastExpiry}}
	default:
		return []command.Command{{Kind: command.KindPut, Expiry: command.Expiry{Mode: command.ExpiryAbsolute}}} // a delete even if it is absent
	}
}

// copyResults gives the steps of the key at keyIndex the results in its reply.
func (tx *Tx) copyResults(keyIndex int) {
	entry, results := &tx.keys[keyIndex], &tx.call.Participants[keyIndex].Reply.Results
	resultIndex := 0
	if entry.loaded != nil {
		resultIndex = 1
	}
	isLocal := entry.loaded != nil && tx.isLocal(entry)
	for index := entry.firstStep; index != noStep; index = tx.nextSteps[index] {
		switch result := &tx.Steps[index].Result; {
		case isLocal && result.Version.IsZero():
			result.Version = results.At(results.Len() - 1).Version
		case !isLocal && resultIndex < results.Len():
			*result = *results.At(resultIndex)
			resultIndex++
		}
	}
}

// findFailedStep returns the error of a call with OutcomeFailed.
func (tx *Tx) findFailedStep() error {
	first := &StepError{Index: len(tx.Steps)}
	for i := range tx.keys {
		entry, reply := &tx.keys[i], tx.call.Participants[i].Reply
		if entry.loaded != nil && (reply == nil || reply.Status == replica.StatusConflict || reply.Results.First.Status != command.StatusOK) {
			return errRetry
		}
		if reply == nil || reply.Status != replica.StatusFailed {
			continue
		}
		tx.copyResults(i)
		for index := entry.firstStep; index != noStep && index < first.Index; index = tx.nextSteps[index] {
			if step := &tx.Steps[index]; step.Command.Required && step.Result.Status != command.StatusOK {
				first.Index, first.Status = index, step.Result.Status
			}
		}
	}
	return first
}
