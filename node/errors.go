package node

import (
	"fmt"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
)

// The errors of a Node wrap these, and add the cause. Test with [errors.Is].
var (
	// ErrNotFound means that the key definitely does not exist.
	ErrNotFound = apierror.ErrNotFound
	// ErrConditionFailed means that a conditional write changed nothing.
	ErrConditionFailed = apierror.ErrConditionFailed
	// ErrInvalid means that the input is invalid, so a retry will not help.
	ErrInvalid = apierror.ErrInvalid
	// ErrUnavailable means that nothing was changed, so it is safe to retry.
	ErrUnavailable = apierror.ErrUnavailable
	// ErrOutcomeUnknown means that the write, Leave or Forget may have taken effect, or still may.
	ErrOutcomeUnknown = apierror.ErrOutcomeUnknown
)

// Each of these is a special case of an error above, and matches it too.
var (
	// ErrTooLarge is an ErrInvalid: a key or value is over its limit.
	ErrTooLarge = apierror.ErrTooLarge
	// ErrNotInteger is an ErrInvalid: the value that Increment found is not a decimal int64.
	ErrNotInteger = apierror.ErrNotInteger
	// ErrOverflow is an ErrInvalid: the sum of an Increment does not fit an int64.
	ErrOverflow = apierror.ErrOverflow
	// ErrFull is an ErrUnavailable: a peer that must store the value is out of space.
	ErrFull = apierror.ErrFull
	// ErrNoRing is an ErrUnavailable: the peer that Dial reached is still waiting to join or found its ring.
	ErrNoRing = apierror.ErrNoRing
	// ErrClosed is an ErrUnavailable: the Node has shut down.
	ErrClosed = apierror.ErrClosed
)

// A peerDescriber formats peer IDs with their addresses.
type peerDescriber interface {
	DescribePeers(...keyspace.PeerID) string
}

func newReplyError(reply *replica.Reply, peers peerDescriber) error {
	switch reply.Status {
	case replica.StatusOK:
		return nil
	case replica.StatusNotFound:
		return ErrNotFound
	case replica.StatusConditionFailed:
		return ErrConditionFailed
	case replica.StatusNotInteger:
		return ErrNotInteger
	case replica.StatusOverflow:
		return ErrOverflow
	case replica.StatusTooLarge:
		return ErrTooLarge
	case replica.StatusUnsupported:
		return apierror.Invalidf("a peer of this key does not support the operation; upgrade Rondo on every peer")
	case replica.StatusNoSpace:
		if reply.MemoryLimit {
			return fmt.Errorf("%w: a peer of this key has reached its memory limit; delete keys, raise --max-memory, or add a peer", ErrFull)
		}
		return fmt.Errorf("%w: the disk of a peer of this key is full; delete keys, free disk space, or add a peer", ErrFull)
	case replica.StatusInDoubt:
		return fmt.Errorf("%w: the write may have happened; %s", ErrOutcomeUnknown, formatUnavailableReason(reply, peers))
	default:
		return fmt.Errorf("%w: nothing was changed; %s", ErrUnavailable, formatUnavailableReason(reply, peers))
	}
}

// formatUnavailableReason does not suggest Forget, because an unreachable peer may be alive.
func formatUnavailableReason(reply *replica.Reply, peers peerDescriber) string {
	awaited := peers.DescribePeers(reply.Awaited...)
	if reply.MinCopies > 0 {
		return fmt.Sprintf("a write must reach %d disks (--min-copies), and too few peers can store it; start %s", reply.MinCopies, awaited)
	}
	if awaited == "" {
		return "timed out waiting for the key's peers; rondo status lists the awaited peers"
	}
	return fmt.Sprintf("the key waits for %s, which may be down, unreachable, on an incompatible version of Rondo, or without current data; see rondo status for the next step", awaited)
}
