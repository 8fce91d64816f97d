package resp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/node"
)

// A replyError is sent verbatim. Its first word is the error code.
type replyError string

func (e replyError) Error() string { return string(e) }

func errorf(format string, args ...any) error { return replyError(fmt.Sprintf(format, args...)) }

// Clients match these by text, so they are identical to Valkey's.
const (
	errSyntax     replyError = "ERR syntax error"
	errNotInteger replyError = "ERR value is not an integer or out of range"
	errOverflow   replyError = "ERR increment or decrement would overflow"
	errNotFloat   replyError = "ERR value is not a valid float"
	errNotFinite  replyError = "ERR increment would produce NaN or Infinity"
	errNoAuth     replyError = "NOAUTH Authentication required."
	errWrongPass  replyError = "WRONGPASS invalid username-password pair or user is disabled."
	errMaxClients replyError = "ERR max number of clients reached"
)

const (
	errLoading       replyError = "LOADING the peer is waiting for its ring, so the command was not run; retry later, or see the peer's log"
	errTooLarge      replyError = "ERR request is too large: the limits are 16 MiB for a value and 33 MiB for a request"
	errKeyTooLarge   replyError = "ERR key is too large: the limit is 64 KiB"
	errValueTooLong  replyError = "ERR string exceeds maximum allowed size (16 MiB)"
	errReplyTooLarge replyError = "ERR reply is too large: the limit is 64 MiB; ask for less at a time"
)

func newArityError(name string) error {
	return errorf("ERR wrong number of arguments for '%s' command", name)
}

func newSubcommandError(args [][]byte) error {
	return errorf("ERR unknown subcommand '%.128s' of %s: not supported by Rondo", args[1], strings.ToUpper(string(args[0])))
}

// newPartialWriteError is for a FLUSHALL that failed after it modified some keys.
func newPartialWriteError(cause error) error {
	return errorf("OUTCOMEUNKNOWN some keys may have been changed; for another: %v", cause)
}

// formatError returns the reply text for err. It avoids TRYAGAIN, LOADING and CLUSTERDOWN, on which
// clients resend a whole pipeline, including the writes that succeeded.
func formatError(err error) string {
	_, isReply := errors.AsType[replyError](err)
	_, malformed := errors.AsType[protocolError](err)
	switch {
	case isReply, malformed:
		return err.Error()
	case errors.Is(err, admission.ErrNoMemory):
		return "UNAVAILABLE nothing was changed; " + err.Error()
	case errors.Is(err, kv.ErrReadsTooLarge):
		return string(errReplyTooLarge)
	case errors.Is(err, node.ErrOutcomeUnknown):
		return "OUTCOMEUNKNOWN " + strings.TrimPrefix(err.Error(), node.ErrOutcomeUnknown.Error()+": ")
	case errors.Is(err, node.ErrFull):
		return "OOM " + err.Error()
	case errors.Is(err, node.ErrUnavailable):
		return "UNAVAILABLE " + strings.TrimPrefix(err.Error(), node.ErrUnavailable.Error()+": ")
	default:
		return "ERR " + err.Error()
	}
}

func isMemoryError(err error) bool {
	return errors.Is(err, admission.ErrNoMemory) || errors.Is(err, admission.ErrClientLimit)
}

// findStatusError returns the error reply for status, or nil if the command has a regular reply for it.
func findStatusError(status command.Status) error {
	switch status {
	case command.StatusOK, command.StatusNotFound, command.StatusConditionFailed:
		return nil
	case command.StatusNotInteger:
		return errNotInteger
	case command.StatusOverflow:
		return errOverflow
	case command.StatusNotFloat:
		return errNotFloat
	case command.StatusNotFinite:
		return errNotFinite
	case command.StatusValueTooLong:
		return errValueTooLong
	default:
		return kv.NewStatusError(status)
	}
}
