// Package apierror defines the errors that package node exports and documents, for the packages below it.
package apierror

import (
	"errors"
	"fmt"
)

// The kinds of error.
var (
	ErrNotFound        = errors.New("not found")
	ErrConditionFailed = errors.New("condition not met")
	ErrInvalid         = errors.New("invalid input")
	ErrUnavailable     = errors.New("unavailable")
	ErrOutcomeUnknown  = errors.New("outcome unknown")
)

// Special cases of those kinds.
var (
	ErrTooLarge   = Wrap(ErrInvalid, errors.New("too large"))
	ErrNotInteger = Wrap(ErrInvalid, errors.New("the value is not an integer"))
	ErrOverflow   = Wrap(ErrInvalid, errors.New("the sum would overflow"))
	ErrFull       = Wrap(ErrUnavailable, errors.New("no room for the value"))
	ErrNoRing     = Wrap(ErrUnavailable, errors.New("has no ring yet"))
	ErrClosed     = Wrap(ErrUnavailable, errors.New("the node is closed"))
)

type classifiedError struct{ kind, cause error }

func (e *classifiedError) Error() string   { return e.cause.Error() }
func (e *classifiedError) Unwrap() []error { return []error{e.kind, e.cause} }

// Wrap returns an error that has the text of cause, and matches both cause and kind. It returns nil if cause is nil.
func Wrap(kind, cause error) error {
	if cause == nil {
		return nil
	}
	return &classifiedError{kind, cause}
}

// WrapInvalid is Wrap with ErrInvalid.
func WrapInvalid(cause error) error { return Wrap(ErrInvalid, cause) }

// Invalidf formats an ErrInvalid.
func Invalidf(format string, args ...any) error { return WrapInvalid(fmt.Errorf(format, args...)) }

// Unavailablef formats an ErrUnavailable.
func Unavailablef(format string, args ...any) error {
	return Wrap(ErrUnavailable, fmt.Errorf(format, args...))
}

// OutcomeUnknownf formats an ErrOutcomeUnknown. It does not wrap args, which may match ErrUnavailable.
func OutcomeUnknownf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrOutcomeUnknown, fmt.Sprintf(format, args...))
}
