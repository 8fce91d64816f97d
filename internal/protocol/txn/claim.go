package txn

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
)

// A Claim is the priority and the reservations of a transaction across its retries. It gets its priority
// with its first reservation. Whoever passes one to ModeReserve must call Coordinator.Release.
type Claim struct {
	priority  replica.Priority
	locations replica.Locations // of the keys that it may have reserved
	isInUse   bool              // by a running call
	idleSince time.Duration
	// timeoutCount counts how often the client has taken too long between two calls.
	timeoutCount int
}

// A claim loses its reservations after minIdleTimeout without a call, so that a client that hangs blocks a key for
// under a second. The timeout then doubles each time, so that a slow transaction does not starve.
const (
	minIdleTimeout     = 800 * time.Millisecond
	maxBackoffExponent = 6
)

func (claim *Claim) hasTimedOut(now time.Duration) bool {
	return !claim.isInUse && now-claim.idleSince >= minIdleTimeout<<min(claim.timeoutCount, maxBackoffExponent)
}

// Release ends the reservations of claim, which may be nil. The claim keeps its priority.
func (c *Coordinator) Release(claim *Claim) {
	if claim == nil || claim.locations == nil {
		return
	}
	owners := idsByPeer{}
	owners.addForLocations(claim.priority.Holder, c.table, claim.locations, selectOwner)
	owners.send(c, func(ids replica.TxnList) any { return &replica.ReleaseReservations{TxnList: ids} })
	delete(c.claims, claim.priority.Holder)
	claim.locations = nil
}

// reserve calls next once the execution has reserved every key.
func (e *execution) reserve(next func()) {
	if e.claim == nil {
		e.claim = &Claim{isInUse: true}
	}
	e.waitUntilAvailable(func() {
		claim := e.claim
		if claim.priority.Ticket == 0 {
			claim.priority = replica.Priority{Ticket: max(e.ticket, 1), Holder: e.router.NewTxnID()}
		}
		for i := range e.call.Participants {
			claim.locations = claim.locations.Append(replica.Location{Point: e.call.Participants[i].Point})
		}
		e.claims[claim.priority.Holder] = claim
		e.scheduleTick()
		e.requestReservations(next)
	})
}

func (e *execution) requestReservations(next func()) {
	hasWaited := false
	e.call.clearReplies()
	e.startRoundWith(&round{
		build: func(index int, call *router.Call) bool {
			commands := &statOnly
			if e.call.Mode == ModeReserve {
				commands = &e.call.Participants[index].Commands
			}
			e.initCall(call, index, commands)
			call.Request.Op, call.FailedPeerTimeout = replica.OpReserve, blockedTimeout
			return true
		},
		onReply: func(index int, reply *replica.Reply) {
			e.call.Participants[index].Reply, hasWaited = reply, hasWaited || reply.Waited
			if reply.Status == replica.StatusRejected {
				e.round.stop()
			}
		},
		onDone: func() {
			switch statuses := e.call.collectStatuses(); {
			case statuses.has(replica.StatusRejected):
				e.Release(e.claim)
				e.retryAfterBackoff(func() { e.reserve(next) })
			case statuses.isOK() && hasWaited && len(e.call.Participants) > 1 && !e.hasEnded():
				// While it waited for one key, an older transaction may have taken another.
				e.requestReservations(next)
			default:
				e.continueIfOK(next)
			}
		},
	})
}
