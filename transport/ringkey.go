package transport

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/rondo/rondo/internal/textfile"
)

const (
	// ringKeySize rules out brute force: any client can obtain a proof and test keys against it
	// offline.
	ringKeySize = 32
	// ringKeyPrefix makes a key recognizable to users and secret scanners.
	ringKeyPrefix = "rondo-ring-key-"
)

// NewRingKey generates the secret that a ring's peers and clients share.
func NewRingKey() []byte { return randomBytes(ringKeySize) }

// FormatRingKey returns key as one line of text, without a line ending.
func FormatRingKey(key []byte) string { return ringKeyPrefix + hex.EncodeToString(key) }

// ParseRingKey parses the output of FormatRingKey, ignoring surrounding whitespace and a
// byte-order mark. Its errors never include text.
func ParseRingKey(text []byte) ([]byte, error) {
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, fmt.Errorf("not a ring key: %w", err)
	}
	fields := bytes.Fields(text)
	if len(fields) == 0 {
		return nil, errors.New("the ring key is empty; make one with `rondo keygen`")
	}
	digits, ok := bytes.CutPrefix(fields[0], []byte(ringKeyPrefix))
	if !ok || len(fields) > 1 {
		return nil, fmt.Errorf("not a ring key: expected one line that starts with %q, as `rondo keygen` makes", ringKeyPrefix)
	}
	key, err := hex.AppendDecode(nil, digits)
	if err != nil || len(key) != ringKeySize {
		return nil, fmt.Errorf("the ring key is malformed: expected %d hex digits after %q; copy it again", 2*ringKeySize, ringKeyPrefix)
	}
	return key, nil
}

// checkRingKey also rejects an empty key: only nil disables authentication.
func checkRingKey(key []byte) error {
	if key != nil && len(key) != ringKeySize {
		return fmt.Errorf("a ring key has %d bytes, not %d; make one with `rondo keygen`", ringKeySize, len(key))
	}
	return nil
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // documented never to fail
	return b
}
