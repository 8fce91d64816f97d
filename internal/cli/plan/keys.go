package plan

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/rondo/rondo/internal/textfile"
)

// maxLineSize is Rondo's maximum key size plus CRLF. A longer line suggests the wrong file.
const maxLineSize = 64<<10 + len("\r\n")

// Keys is a nonempty sequence of distinct keys.
type Keys struct {
	count int
	keyAt func(i int) string
}

// GenerateKeys returns the decimal keys from "0" to count-1.
func GenerateKeys(count int) (Keys, error) {
	if count < 1 {
		return Keys{}, fmt.Errorf("cannot place %d keys; use 1 or more", count)
	}
	return Keys{count, strconv.Itoa}, nil
}

// Prefixed returns the keys with prefix prepended to each.
func (k Keys) Prefixed(prefix string) Keys {
	return Keys{k.count, func(i int) string { return prefix + k.keyAt(i) }}
}

// ReadKeys reads one key per line, and skips blank lines and duplicates.
func ReadKeys(r io.Reader) (Keys, error) {
	var keys []string
	seen := map[string]bool{}
	for line, err := range textfile.Lines(r, maxLineSize) {
		if err != nil {
			return Keys{}, fmt.Errorf("line %d: %w", line.Number, err)
		}
		if key := string(line.Text); !seen[key] {
			keys, seen[key] = append(keys, key), true
		}
	}
	if len(keys) == 0 {
		return Keys{}, errors.New("there are no keys; give one a line")
	}
	return Keys{len(keys), func(i int) string { return keys[i] }}, nil
}
