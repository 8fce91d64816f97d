package kv

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
)

// Between two writes, a transaction locks each key that is read. From this many reads, that costs more than
// ending the transaction before them.
const minSeparateReadCount = 16

// maxConflictingSteps bounds the steps that run alone after a conflict, each in a round trip of its own. With
// more, their whole transaction waits for its keys.
const maxConflictingSteps = 16

// A Pipeline runs steps so that no client can observe them out of order, although each atomic group of
// steps succeeds or fails alone.
//
// It runs many groups as one transaction, which keeps their order in one round trip. If some keys make that
// fail, it runs their groups alone, and the groups between them as smaller transactions.
type Pipeline struct {
	Client *Client
	// Options.FailedPeerTimeout is for all steps together, so Run reduces it by the time that it has waited.
	Options Options
	// OnResults is called with each part of the steps once it has its results, in order.
	OnResults func(steps []Step)

	ctx         context.Context
	isStopped   bool
	unavailable map[string]unavailableKey
}

// An unavailableKey is one that failed peers block.
type unavailableKey struct {
	err        error
	isReadable bool // only writes lack peers
}

// Run runs steps, whose Err must be nil.
func (p *Pipeline) Run(ctx context.Context, steps []Step) {
	p.ctx = ctx
	for len(steps) > 0 {
		count := countSegment(steps)
		p.runSegment(steps[:count])
		steps = steps[count:]
	}
	p.ctx, p.isStopped, p.unavailable = nil, false, nil
}

// Stop makes Run skip the remaining steps. Only OnResults may call it.
func (p *Pipeline) Stop() { p.isStopped = true }

// Transact is Client.Transact with the pipeline's options.
func (p *Pipeline) Transact(ctx context.Context, build func(*Tx) error) ([]Step, error) {
	startTime := time.Now()
	steps, err := p.Client.Transact(ctx, p.Options, build)
	if isUnavailable(err) {
		p.Options.reduceTimeout(startTime)
	}
	return steps, err
}

func isUnavailable(err error) bool {
	return err != nil && (errors.Is(err, apierror.ErrUnavailable) || errors.Is(err, apierror.ErrOutcomeUnknown))
}

// countGroup returns the length of the first atomic group of steps.
func countGroup(steps []Step) int {
	count := 1
	for count < len(steps) && steps[count].Continues {
		count++
	}
	return count
}

func hasWrite(steps []Step) bool {
	for i := range steps {
		if steps[i].Command.Kind.IsWrite() {
			return true
		}
	}
	return false
}

// countSegment returns how many steps to try as one transaction: the leading reads, or else those up to the
// last write before a long series of reads.
func countSegment(steps []Step) int {
	writesEnd := 0
	for start := 0; start < len(steps) && (writesEnd == 0 || start-writesEnd < minSeparateReadCount); {
		end := start + countGroup(steps[start:])
		if hasWrite(steps[start:end]) {
			if writesEnd == 0 && start > 0 {
				return start
			}
			writesEnd = end
		}
		start = end
	}
	if writesEnd == 0 {
		return len(steps)
	}
	return writesEnd
}

func (p *Pipeline) runSegment(steps []Step) {
	if p.isStopped {
		return
	}
	if p.hasUnavailableGroup(steps) {
		p.runAvailableGroups(steps)
		return
	}
	startTime := time.Now()
	failedKeys, err := p.commit(steps)
	if len(failedKeys) > 0 || isUnavailable(err) {
		p.Options.reduceTimeout(startTime)
	}
	if len(failedKeys) > 0 {
		p.splitSegment(steps, failedKeys)
		return
	}
	setErrors(steps, err)
	p.Client.observe(steps, startTime)
	p.OnResults(steps)
}

// commit runs steps as one transaction. If that has changed nothing and they are several groups, it returns
// the keys that made it fail.
func (p *Pipeline) commit(steps []Step) (failedKeys map[string]bool, err error) {
	tx := p.Client.newTx(p.ctx, p.Options)
	defer tx.close()
	if countGroup(steps) == len(steps) {
		return nil, tx.retryUntilCommitted(func(tx *Tx) error {
			tx.Steps = steps
			return nil
		})
	}
	tx.Steps = steps
	if tx.readLocally(steps) {
		return nil, nil
	}
	tx.indexSteps()
	for i := range tx.keys {
		if entry := &tx.keys[i]; !entry.fitsOneRequest() {
			return map[string]bool{entry.key: true}, nil
		}
	}
	outcome, err := tx.runSteps(txn.ModeTryAtomic)
	if outcome == txn.OutcomeConflict && countConflictingSteps(tx.call.Participants) > maxConflictingSteps {
		outcome, err = tx.runSteps(txn.ModeAtomic)
	}
	if err != nil || outcome == txn.OutcomeOK {
		return nil, err
	}
	if outcome != txn.OutcomeUnknown {
		failedKeys = p.collectFailedKeys(tx.call.Participants)
	}
	return failedKeys, NewReplyError(tx.findFailure(outcome), p.Client.Peers)
}

func countConflictingSteps(participants []txn.Participant) (count int) {
	for i := range participants {
		if reply := participants[i].Reply; reply != nil && reply.Status != replica.StatusOK {
			count += participants[i].Commands.Len()
		}
	}
	return count
}

func (p *Pipeline) collectFailedKeys(participants []txn.Participant) map[string]bool {
	failedKeys := map[string]bool{}
	// After any other failure, the coordinator has not waited for the peers of a rejected key.
	hasWaited := !slices.ContainsFunc(participants, func(other txn.Participant) bool {
		return other.Reply != nil && other.Reply.Status.IsFinal() && other.Reply.Status != replica.StatusOK
	})
	for i := range participants {
		key, reply := participants[i].Key, participants[i].Reply
		if reply == nil || reply.Status == replica.StatusOK {
			continue
		}
		failedKeys[key] = true
		if hasWaited && reply.Status == replica.StatusRejected {
			if p.unavailable == nil {
				p.unavailable = map[string]unavailableKey{}
			}
			p.unavailable[key] = unavailableKey{NewReplyError(reply, p.Client.Peers), reply.MinCopies > 0}
		}
	}
	return failedKeys
}

// findUnavailableError returns the error of an unavailable key that group needs, or nil.
func (p *Pipeline) findUnavailableError(group []Step) error {
	isWrite := hasWrite(group)
	for i := range group {
		if key := p.unavailable[group[i].Key]; key.err != nil && (isWrite || !key.isReadable) {
			return key.err
		}
	}
	return nil
}

func (p *Pipeline) hasUnavailableGroup(steps []Step) bool {
	if len(p.unavailable) == 0 {
		return false
	}
	for group := range splitGroups(steps) {
		if p.findUnavailableError(group) != nil {
			return true
		}
	}
	return false
}

// splitSegment runs each group with a key in failedKeys alone, unless that key is unavailable.
func (p *Pipeline) splitSegment(steps []Step, failedKeys map[string]bool) {
	if p.hasUnavailableGroup(steps) {
		p.runAvailableGroups(steps)
		return
	}
	start := 0
	for index := 0; index < len(steps); {
		group := steps[index : index+countGroup(steps[index:])]
		if slices.ContainsFunc(group, func(step Step) bool { return failedKeys[step.Key] }) {
			if start < index {
				p.runSegment(steps[start:index])
			}
			p.runSegment(group)
			start = index + len(group)
		}
		index += len(group)
	}
	if start < len(steps) {
		p.runSegment(steps[start:])
	}
}

// runAvailableGroups fails the groups with an unavailable key, and runs the others together.
func (p *Pipeline) runAvailableGroups(steps []Step) {
	startTime := time.Now()
	var available []Step
	for group := range splitGroups(steps) {
		if err := p.findUnavailableError(group); err != nil {
			setErrors(group, err)
		} else {
			available = append(available, group...)
		}
	}
	onResults := p.OnResults
	reportFailed := func() {
		count := 0
		for count < len(steps) && steps[count].Err != nil {
			count++
		}
		if count > 0 && !p.isStopped {
			p.Client.observe(steps[:count], startTime)
			onResults(steps[:count])
			steps = steps[count:]
		}
	}
	p.OnResults = func(done []Step) {
		for group := range splitGroups(done) {
			reportFailed()
			if p.isStopped {
				return
			}
			steps = steps[len(group):]
			onResults(group)
		}
	}
	if len(available) > 0 {
		p.runSegment(available)
	}
	p.OnResults = onResults
	reportFailed()
}

func splitGroups(steps []Step) iter.Seq[[]Step] {
	return func(yield func([]Step) bool) {
		for len(steps) > 0 {
			count := countGroup(steps)
			if !yield(steps[:count]) {
				return
			}
			steps = steps[count:]
		}
	}
}
