package main

import (
	"errors"
	"fmt"

	"github.com/rondo/rondo/node"
)

// Scripts depend on these exit codes.
const (
	exitNegativeResult = 1 // not found, condition not met, or copies differ
	exitUsage          = 2
	exitUnavailable    = 3
	exitOutcomeUnknown = 4
)

// A usageError is an error in the command line, or in a file that it names.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func getExitCode(err error) int {
	_, badUsage := errors.AsType[usageError](err)
	switch {
	case errors.Is(err, node.ErrOutcomeUnknown):
		return exitOutcomeUnknown
	case badUsage, errors.Is(err, node.ErrInvalid):
		return exitUsage
	case errors.Is(err, node.ErrNotFound), errors.Is(err, node.ErrConditionFailed),
		errors.Is(err, errCopiesDiffer), errors.Is(err, errDeclined), errors.Is(err, errTrialFailed):
		return exitNegativeResult
	default:
		// Other errors, such as a disk failure, must be distinguishable from "not found".
		return exitUnavailable
	}
}
