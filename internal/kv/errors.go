package kv

import (
	"errors"
	"fmt"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
)

// The errors of a transaction over its limits.
var (
	ErrWritesTooLarge = fmt.Errorf("the transaction is %w: the limits are 1,048,576 keys, and 64 MiB of keys and values", apierror.ErrTooLarge)
	ErrReadsTooLarge  = fmt.Errorf("the transaction's results are %w: the limit is 64 MiB", apierror.ErrTooLarge)
)

// A StepError says that a required command has failed, so that its transaction changed nothing.
type StepError struct {
	Index  int // among the steps of the transaction
	Status command.Status
}

func (e *StepError) Error() string { return e.Unwrap().Error() }
func (e *StepError) Unwrap() error { return NewStatusError(e.Status) }

// NewStatusError returns the API's error for the status of a command, or nil for StatusOK.
func NewStatusError(status command.Status) error {
	switch status {
	case command.StatusOK:
		return nil
	case command.StatusNotFound:
		return apierror.ErrNotFound
	case command.StatusConditionFailed:
		return apierror.ErrConditionFailed
	case command.StatusNotInteger:
		return apierror.ErrNotInteger
	case command.StatusOverflow:
		return apierror.ErrOverflow
	case command.StatusValueTooLong:
		return apierror.ErrTooLarge
	default:
		return apierror.Invalidf("the command failed with status %d", status)
	}
}

// NewReplyError returns the API's error for a request that did not run its commands, or nil for StatusOK.
func NewReplyError(reply *replica.Reply, peers PeerDescriber) error {
	switch reply.Status {
	case replica.StatusOK:
		return nil
	case replica.StatusTooLarge:
		return apierror.ErrTooLarge
	case replica.StatusUnsupported:
		return apierror.Invalidf("a peer of this key does not support the operation; upgrade Rondo on every peer")
	case replica.StatusNoSpace:
		if reply.MemoryLimit {
			return fmt.Errorf("%w: a peer of this key has reached its memory limit; delete keys, raise --max-memory, or add a peer", apierror.ErrFull)
		}
		return fmt.Errorf("%w: the disk of a peer of this key is full; delete keys, free disk space, or add a peer", apierror.ErrFull)
	case replica.StatusInDoubt:
		return fmt.Errorf("%w: the write may have happened; %s", apierror.ErrOutcomeUnknown, formatUnavailableReason(reply, peers))
	default:
		return fmt.Errorf("%w: nothing was changed; %s", apierror.ErrUnavailable, formatUnavailableReason(reply, peers))
	}
}

// formatUnavailableReason does not suggest Forget, because an unreachable peer may be alive.
func formatUnavailableReason(reply *replica.Reply, peers PeerDescriber) string {
	switch {
	case reply.MinCopies > 0:
		return fmt.Sprintf("a write must reach %d disks (--min-copies), and too few peers can store it; start %s", reply.MinCopies, peers.DescribePeers(reply.Awaited...))
	case len(reply.Awaited) > 0:
		return fmt.Sprintf("the key waits for %s, which may be down, unreachable, on an incompatible version of Rondo, or without current data; "+
			"see rondo status for the next step", peers.DescribePeers(reply.Awaited...))
	case reply.Waited || reply.Status == replica.StatusConflict:
		return "timed out waiting for another transaction on the key"
	default:
		return "timed out waiting for the key's peers; rondo status lists the awaited peers"
	}
}

// errRetry makes Client.Transact run the transaction again.
var errRetry = errors.New("the transaction conflicts with another")
