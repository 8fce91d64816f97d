package main

import (
	"errors"
	"fmt"
	"testing"

	"github.com/rondo/rondo/node"
)

func TestExitCodes(t *testing.T) {
	for _, test := range []struct {
		err      error
		expected int
	}{
		{node.ErrNotFound, 1},
		{node.ErrConditionFailed, 1},
		{errCopiesDiffer, 1},
		{node.ErrTooLarge, 2},
		{wrapImportError(node.ErrInvalid, 5), 2},
		{node.ErrFull, 3},
		{errors.New("the disk failed"), 3},
		{node.ErrOutcomeUnknown, 4},
		{wrapImportError(node.ErrUnavailable, 5), 4},
	} {
		if got := getExitCode(fmt.Errorf("wrapped: %w", test.err)); got != test.expected {
			t.Errorf("%q exits with %d, expected %d", test.err, got, test.expected)
		}
	}
}
