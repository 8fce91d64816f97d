package txn

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/keyspace"
)

// timeoutPerKey extends the default timeout, so that the largest transaction fits in it on a slow machine.
const timeoutPerKey = 200 * time.Microsecond

// DefaultTimeout bounds a call with keyCount participants and no Deadline.
func DefaultTimeout(keyCount int) time.Duration {
	return router.DefaultTimeout + time.Duration(keyCount)*timeoutPerKey
}

// A Participant is one key of a call, with its commands. The keys of a call are distinct.
type Participant struct {
	Key      string
	Point    keyspace.Point
	Commands command.List
	Limit    int // see replica.Request.Limit
	// Reply is the last one for this key, or nil. Unless the outcome is OutcomeOK, those without
	// StatusOK give the reason, and the others' results are void.
	Reply *replica.Reply
}

// A Mode says what a call guarantees across its keys.
type Mode uint8

// The modes.
const (
	ModeAtomic    Mode = iota // run all commands as one transaction, and wait for conflicting ones
	ModeTryAtomic             // the same, but end with OutcomeConflict instead of waiting
	ModeRead                  // run read commands, on each key independently
	ModeReserve               // like ModeRead, but first reserve the keys for Claim
)

// An Outcome is the result of a call. After any but OutcomeOK and OutcomeUnknown, nothing has changed.
type Outcome uint8

// The outcomes.
const (
	OutcomeOK       Outcome = iota
	OutcomeFailed           // a required command has failed
	OutcomeConflict         // a key was locked, or changed during a read
	OutcomeRejected         // a key is unavailable or full, or exceeds its Limit
	OutcomeUnknown          // the transaction may have committed, or still may
)

// A Call is one request to the coordinator, which drops its references to it before calling Done.
// The commands' values must stay unchanged even afterwards.
type Call struct {
	Mode         Mode
	Participants []Participant // from 1 to replica.MaxParticipants
	// Claim is required for ModeReserve. In other modes, the call may use its reservations.
	Claim *Claim
	// See router.Call for these.
	Deadline, FailedPeerTimeout time.Duration
	Done                        func(Outcome)

	execution *execution // nil unless it is running
}

// Start begins a call.
func (c *Coordinator) Start(call *Call) {
	e := &execution{Coordinator: c, call: call, startedAt: c.loop.Now().Mono, deadline: call.Deadline, claim: call.Claim}
	if e.deadline == 0 {
		e.deadline = e.startedAt + DefaultTimeout(len(call.Participants))
	}
	if e.claim != nil {
		e.claim.isInUse = true
	}
	call.execution, e.element = e, c.executions.PushBack(e)
	e.run()
}

// Cancel ends a call now, unless it has ended.
func (c *Coordinator) Cancel(call *Call) {
	if e := call.execution; e != nil {
		e.cancel()
	}
}

func (call *Call) hasWrites() bool {
	for i := range call.Participants {
		if call.Participants[i].Commands.ContainsKind(command.Kind.IsWrite) {
			return true
		}
	}
	return false
}

// checksEveryVersion reports whether every key must have a version that was known before the call.
func (call *Call) checksEveryVersion() bool {
	for i := range call.Participants {
		if first := &call.Participants[i].Commands.First; !first.Required || first.Conditions&command.IfVersion == 0 {
			return false
		}
	}
	return true
}

func (call *Call) clearReplies() {
	for i := range call.Participants {
		call.Participants[i].Reply = nil
	}
}

// statusSet has a bit for each replica.Status.
type statusSet uint64

func (s statusSet) has(status replica.Status) bool { return s&(1<<status) != 0 }

func (call *Call) collectStatuses() (statuses statusSet) {
	for i := range call.Participants {
		if reply := call.Participants[i].Reply; reply != nil {
			statuses |= 1 << reply.Status
		}
	}
	return statuses
}

// findFinalOutcome returns the outcome of a call with these statuses, if a retry cannot change it.
func (s statusSet) findFinalOutcome() (outcome Outcome, isFinal bool) {
	switch {
	case s.has(replica.StatusFailed):
		return OutcomeFailed, true
	case s.has(replica.StatusTooLarge), s.has(replica.StatusNoSpace), s.has(replica.StatusUnsupported):
		return OutcomeRejected, true
	default:
		return OutcomeRejected, false
	}
}

func (s statusSet) isOK() bool { return s&^(1<<replica.StatusOK) == 0 }
