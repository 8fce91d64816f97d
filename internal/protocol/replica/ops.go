package replica

import (
	"cmp"
	"math"
	"strconv"
)

// An Op is the operation of a request. Its number is fixed on the wire, and implies none of its properties.
type Op uint8

// The operations.
const (
	OpGet          Op = 0 // served under a lease, if the key is clean on that holder
	OpGetStale     Op = 1 // served from the peer's local copy, which may be stale
	OpGetAtOwner   Op = 2
	OpScan         Op = 3 // the keys from Point on that start with Key
	OpPut          Op = 4
	OpDelete       Op = 5
	OpIncrement    Op = 6
	OpExpire       Op = 7 // change only the key's expiry time
	OpQueryOutcome Op = 8 // report whether attempt QueriedSeq took effect, and fence it if not
)

type opProperties struct {
	name        string // empty for an op that this version does not know
	atAnyHolder bool   // otherwise only the owner serves it
	isWrite     bool
	// isFenced says that it runs only in Request.Epoch, and only if its Seq is the session's highest so far.
	isFenced   bool
	needsSpace bool // a full data replica blocks it if it grows the data
}

var opTable = [math.MaxUint8 + 1]opProperties{
	OpGet:          {name: "get", atAnyHolder: true},
	OpGetStale:     {name: "get-stale", atAnyHolder: true},
	OpGetAtOwner:   {name: "get-at-owner"},
	OpScan:         {name: "scan"},
	OpPut:          {name: "put", isWrite: true, isFenced: true, needsSpace: true},
	OpDelete:       {name: "delete", isWrite: true, isFenced: true},
	OpIncrement:    {name: "increment", isWrite: true, isFenced: true, needsSpace: true},
	OpExpire:       {name: "expire", isWrite: true, isFenced: true},
	OpQueryOutcome: {name: "query-outcome", isFenced: true},
}

func (op Op) properties() *opProperties { return &opTable[op] }

// IsWrite reports whether the op may change a key.
func (op Op) IsWrite() bool { return op.properties().isWrite }

// IsServedByAnyHolder reports whether the op need not go to the owner.
func (op Op) IsServedByAnyHolder() bool { return op.properties().atAnyHolder }

func (op Op) String() string { return cmp.Or(op.properties().name, "op "+strconv.Itoa(int(op))) }

// A Status is the outcome of an attempt. Its number is fixed on the wire.
type Status uint8

// The statuses.
const (
	StatusOK              Status = 0
	StatusNotFound        Status = 1
	StatusConditionFailed Status = 2
	StatusNotInteger      Status = 3
	StatusOverflow        Status = 4
	StatusTooLarge        Status = 5  // the value is over the read's Limit
	StatusRejected        Status = 6  // no effect; preceded by a view update if the peer knows a newer view
	StatusNoSpace         Status = 7  // like StatusRejected, because a data replica is full
	StatusRedirectToOwner Status = 8  // the key is dirty at this holder
	StatusInDoubt         Status = 9  // the attempt may have taken effect
	StatusUnsupported     Status = 10 // no effect; the peer lacks the op, the condition or a required feature, or has lower size limits
)

type statusClass uint8

const (
	classUnknown statusClass = iota
	classFinal
	classRetry // another attempt is needed
)

var statusTable = [math.MaxUint8 + 1]statusClass{
	StatusOK: classFinal, StatusNotFound: classFinal, StatusConditionFailed: classFinal, StatusNotInteger: classFinal,
	StatusOverflow: classFinal, StatusTooLarge: classFinal, StatusUnsupported: classFinal,
	StatusRejected: classRetry, StatusNoSpace: classRetry, StatusRedirectToOwner: classRetry, StatusInDoubt: classRetry,
}

// IsFinal reports whether the status answers the call, so that no other attempt is needed.
func (s Status) IsFinal() bool { return statusTable[s] == classFinal }
