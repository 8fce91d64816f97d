package resp

import (
	"strings"

	"github.com/rondo/rondo/internal/protocol/command"
)

func parseInt(text []byte) (int64, bool) { return command.ParseInteger(text) }

// matchesKeyword reports whether arg equals word, ignoring case.
func matchesKeyword(arg []byte, word string) bool {
	return len(arg) == len(word) && strings.EqualFold(string(arg), word)
}

func toLower(arg []byte) string { return strings.ToLower(string(arg)) }
