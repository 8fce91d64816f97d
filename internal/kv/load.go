package kv

import (
	"cmp"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/store"
)

// A loadedKey is a key that a run has read, with the run's own steps applied.
type loadedKey struct {
	initial         command.Result
	state           command.State
	lastAppliedStep int
	growthBytes     int // by which local commands have grown the value, beyond their own values
}

func newLoadedKey(initial command.Result) *loadedKey {
	return &loadedKey{initial: initial, lastAppliedStep: noStep, state: command.State{
		Exists: initial.Found, Value: slices.Clip(initial.Value), Version: initial.Version, Expires: initial.Expires, Now: time.Now().UnixMilli(),
	}}
}

// Get returns the result of reading key after the steps so far. Its Version is zero if they change the key.
// After an error, the transaction cannot commit.
func (tx *Tx) Get(key string) (result command.Result, err error) {
	if err := tx.Load(key); err != nil {
		return result, err
	}
	entry := tx.getOrCreateEntry(key)
	tx.err = tx.applySteps(entry)
	new(command.Command).Execute(&entry.loaded.state, &result)
	return result, tx.err
}

// ExpiryOf returns what gives another key the expiry of key, for which Get has just succeeded. A relative time
// that this transaction has set stays relative, so that an owner's clock resolves it.
func (tx *Tx) ExpiryOf(key string) command.Expiry {
	switch state := &tx.getOrCreateEntry(key).loaded.state; {
	case state.LastExpiry.Mode != command.ExpiryKeep:
		return state.LastExpiry
	case state.Expires == 0:
		return command.Expiry{Mode: command.ExpiryNever}
	default:
		return command.Expiry{Mode: command.ExpiryAbsolute, Millis: state.Expires}
	}
}

// Load reads, concurrently, those of keys that this run has not read.
func (tx *Tx) Load(keys ...string) error {
	if tx.err == nil {
		tx.err = tx.load(keys)
	}
	return tx.err
}

func (tx *Tx) load(keys []string) error {
	tx.indexSteps()
	var reads []Step
	for _, key := range keys {
		entry, hint := tx.getOrCreateEntry(key), tx.hints[key]
		switch {
		case entry.loaded != nil:
		case hint != nil && hint.reserved != nil:
			tx.setLoaded(entry, *hint.reserved)
		default:
			entry.loaded = new(loadedKey) // so that a repeated key is read once
			reads = append(reads, Step{Key: key})
		}
	}
	if len(tx.keys) > MaxKeys {
		return ErrWritesTooLarge
	}
	if len(reads) > 0 && !tx.readLocally(reads) {
		if err := tx.readRemotely(reads, txn.ModeRead); err != nil {
			return err
		}
	}
	for i := range reads {
		tx.setLoaded(tx.getOrCreateEntry(reads[i].Key), reads[i].Result)
	}
	if tx.readBytes > MaxBytes {
		return ErrReadsTooLarge
	}
	return nil
}

func (tx *Tx) setLoaded(entry *keyEntry, result command.Result) {
	entry.loaded = newLoadedKey(result)
	tx.readBytes += len(result.Value)
}

// applySteps runs the new steps of a loaded key on its state.
func (tx *Tx) applySteps(entry *keyEntry) error {
	loaded := entry.loaded
	index := entry.firstStep
	if loaded.lastAppliedStep != noStep {
		index = tx.nextSteps[loaded.lastAppliedStep]
	}
	for ; index != noStep; index = tx.nextSteps[index] {
		step := &tx.Steps[index]
		step.Command.Execute(&loaded.state, &step.Result)
		loaded.lastAppliedStep = index
		tx.resultBytes += len(step.Result.Value)
		if tx.resultBytes > MaxBytes {
			return ErrReadsTooLarge
		}
		allocatedBytes := max(0, len(loaded.state.Value)-len(loaded.initial.Value)-entry.sizeBytes-loaded.growthBytes)
		loaded.growthBytes += allocatedBytes
		if loaded.state.Changed || step.Command.Kind == command.KindGetRange { // otherwise it is the loaded value
			allocatedBytes += len(step.Result.Value)
		}
		if err := cmp.Or(tx.checkDeadline(), tx.reserveLocalMemory(allocatedBytes)); err != nil {
			return err
		}
	}
	return nil
}

// reserveLocalMemory reuses what earlier runs have reserved, so that a retry normally keeps its keys reserved.
func (tx *Tx) reserveLocalMemory(allocatedBytes int) error {
	tx.localBytes += allocatedBytes
	extraBytes := tx.localBytes - tx.reservedLocalBytes
	if extraBytes <= 0 {
		return nil
	}
	extraBytes += tx.localBytes / 8 // allows for a value that is growing
	tx.reservedLocalBytes += extraBytes
	return tx.reserveMemory(extraBytes)
}

// readLocally tries to run steps on one snapshot of the local store, and reports whether it has.
func (tx *Tx) readLocally(steps []Step) bool {
	if tx.client.Reader == nil || len(steps) > maxPooledKeys {
		return false
	}
	for i := range steps {
		if c := &steps[i].Command; !c.Kind.IsServedByAnyHolder() || c.Conditions != 0 || c.Required {
			return false
		}
	}
	tx.points, tx.reads = tx.points[:0], slices.Grow(tx.reads[:0], len(steps))[:len(steps)]
	defer clear(tx.reads)
	for i := range steps {
		step, read := &steps[i], &tx.reads[i]
		tx.points = append(tx.points, store.PointOf(step.Key))
		read.Key, read.Command, read.Limit = step.Key, &step.Command, tx.limitOf(step.Key)
	}
	if !tx.client.Reader.ReadSnapshot(tx.points, tx.reads) || slices.ContainsFunc(tx.reads, func(read server.LeasedRead) bool { return read.RequiredLimit > 0 }) {
		return false
	}
	for i := range steps {
		steps[i].Result = tx.reads[i].Result
	}
	return true
}

// readRemotely runs reads, whose keys are distinct, through the coordinator.
func (tx *Tx) readRemotely(reads []Step, mode txn.Mode) error {
	for {
		tx.resetParticipants(len(reads))
		for i := range reads {
			tx.addParticipant(reads[i].Key, &reads[i].Command)
		}
		outcome, err := tx.runCall(mode)
		if err == nil && outcome != txn.OutcomeOK {
			err = tx.raiseLimits(outcome)
		}
		if err != nil {
			return err
		}
		if outcome == txn.OutcomeOK {
			break
		}
	}
	for i := range reads {
		reads[i].Result = tx.call.Participants[i].Reply.Results.First
	}
	return nil
}

// reserveKeys waits for the keys of a run that has conflicted, and reads those that it had loaded.
func (tx *Tx) reserveKeys() error {
	if err := tx.checkDeadline(); err != nil {
		return err
	}
	if tx.claim == nil {
		tx.claim = new(txn.Claim)
	}
	for _, hint := range tx.hints {
		hint.reserved = nil
	}
	reads := make([]Step, len(tx.keys))
	for i, entry := range tx.keys {
		reads[i].Key = entry.key
		if entry.loaded == nil {
			reads[i].Command.Kind = command.KindStat
		}
	}
	tx.readBytes, tx.resultBytes = 0, 0
	if err := tx.readRemotely(reads, txn.ModeReserve); err != nil {
		return err
	}
	for i, entry := range tx.keys {
		if entry.loaded != nil {
			tx.getOrCreateHint(entry.key).reserved = &reads[i].Result
		}
	}
	return nil
}
