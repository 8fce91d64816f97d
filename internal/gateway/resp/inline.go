package resp

import (
	"bytes"
	"encoding/hex"
	"strings"
)

const (
	whitespace    = " \t\r\v\f"
	errUnbalanced = protocolError("unbalanced quotes in request")
)

// splitInline splits an inline command into arguments: words, "text with \x00 escapes" and 'plain text'.
func splitInline(line []byte) (args [][]byte, err error) {
	for {
		line = bytes.TrimLeft(line, whitespace)
		if len(line) == 0 {
			return args, nil
		}
		arg := []byte{}
		for len(line) > 0 && strings.IndexByte(whitespace, line[0]) < 0 {
			if line[0] != '"' && line[0] != '\'' {
				arg, line = append(arg, line[0]), line[1:]
			} else if arg, line, err = unquote(arg, line); err != nil {
				return nil, err
			}
		}
		args = append(args, arg)
	}
}

// unquote appends the quoted text at the start of line to arg.
func unquote(arg, line []byte) (extended, rest []byte, err error) {
	for quote, i := line[0], 1; i < len(line); i++ {
		b := line[i]
		switch {
		case b == quote:
			return arg, line[i+1:], nil
		case b == '\\' && i+1 < len(line) && (quote == '"' || line[i+1] == quote):
			var size int
			b, size = unescape(line[i+1:])
			i += size
		}
		arg = append(arg, b)
	}
	return nil, nil, errUnbalanced
}

func unescape(text []byte) (b byte, size int) {
	if text[0] == 'x' && len(text) >= 3 {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], text[1:3]); err == nil {
			return decoded[0], 3
		}
	}
	if i := strings.IndexByte("nrtba", text[0]); i >= 0 {
		return "\n\r\t\b\a"[i], 1
	}
	return text[0], 1
}
