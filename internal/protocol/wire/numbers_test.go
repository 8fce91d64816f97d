package wire

import (
	"testing"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/replica"
)

// Peers of different versions communicate during a rolling upgrade, so enum values must be stable.
func TestNumbersOnTheWireNeverChange(t *testing.T) {
	assertSequential(t, replica.OpGet, replica.OpGetStale, replica.OpGetAtOwner, replica.OpScan, replica.OpWrite, replica.OpQueryOutcome,
		replica.OpReserve, replica.OpPrepare, replica.OpCommit, replica.OpAbort, replica.OpRevoke, replica.OpQueryVote, replica.OpPinVote,
		replica.OpCommitOwned)
	assertSequential(t, replica.StatusOK, replica.StatusNotFound, replica.StatusFailed, replica.StatusConflict, replica.StatusOutdated, replica.StatusTooLarge,
		replica.StatusRejected, replica.StatusNoSpace, replica.StatusRedirectToOwner, replica.StatusInDoubt, replica.StatusUnsupported, replica.StatusLocked, replica.StatusCommitted)
	assertSequential(t, replica.RecordWrite, replica.RecordBarrier, replica.RecordBeginSession, replica.RecordRepair, replica.RecordCompare, replica.RecordSnapshotChunk,
		replica.RecordEndSession, replica.RecordSnapshotEnd, replica.RecordPrepare, replica.RecordResolve, replica.RecordPrefix, replica.RecordDropIntents)
	assertSequential(t, replica.IntentPrepared, replica.IntentPinned, replica.IntentCommitted, replica.IntentAborted)
	assertSequential(t, command.KindGet, command.KindStat, command.KindGetRange, command.KindGetTTL, command.KindPut, command.KindDelete,
		command.KindIncrement, command.KindIncrementFloat, command.KindAppend, command.KindSetRange, command.KindExpire)
	assertSequential(t, command.StatusOK, command.StatusNotFound, command.StatusConditionFailed, command.StatusNotInteger, command.StatusOverflow,
		command.StatusNotFloat, command.StatusNotFinite, command.StatusValueTooLong)
	assertSequential(t, command.ExpiryKeep, command.ExpiryNever, command.ExpiryRelative, command.ExpiryAbsolute)
	for bit, condition := range []command.Conditions{
		command.IfAbsent, command.IfPresent, command.IfVersion, command.IfValue, command.IfExpiry, command.IfPersistent, command.IfVolatile, command.IfLater, command.IfEarlier,
	} {
		if condition != 1<<bit {
			t.Errorf("condition %#x: expected bit %d", condition, bit)
		}
	}
	assertSequential(t, health.StateUnknown, health.StateUp, health.StateStopping, health.StateLeaving, health.StateFull, health.StateSlow, health.StateSuspected)
}

func assertSequential[T ~uint8](t *testing.T, values ...T) {
	t.Helper()
	for expected, value := range values {
		if int(value) != expected {
			t.Errorf("%T: expected wire number %d, got %d", value, expected, uint8(value))
		}
	}
}
