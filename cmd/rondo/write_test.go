package main

import (
	"crypto/rand"
	"errors"
	"testing"

	"github.com/rondo/rondo/node"
)

func TestReadValueRejectsUnboundedInput(t *testing.T) {
	if _, err := readValue(rand.Reader); !errors.Is(err, node.ErrTooLarge) {
		t.Errorf("readValue = %v, expected ErrTooLarge", err)
	}
}
