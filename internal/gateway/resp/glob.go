package resp

import "strings"

// maxPatternBytes bounds the cost of a match, which is O(len(pattern) * len(key)).
const maxPatternBytes = 1 << 10

// A glob is a Redis pattern: * ? [a-c] [^x] and \ to escape. It works on bytes.
type glob string

func parseGlob(arg []byte) (glob, error) {
	if len(arg) > maxPatternBytes {
		return "", replyError("ERR pattern is too long: the limit is 1 KiB")
	}
	return glob(arg), nil
}

// literalPrefix returns the text before the first metacharacter.
func (g glob) literalPrefix() string {
	if i := strings.IndexAny(string(g), `*?[\`); i >= 0 {
		return string(g[:i])
	}
	return string(g)
}

// matches backtracks only to the last star, so it never takes exponential time.
func (g glob) matches(text string) bool {
	var afterStar glob
	for i, retry := 0, -1; i < len(text); {
		if g != "" && g[0] == '*' {
			g = g[1:]
			if g == "" {
				return true
			}
			afterStar, retry = g, i
		} else if rest, ok := g.matchByte(text[i]); ok {
			g, i = rest, i+1
		} else if retry >= 0 {
			retry++
			g, i = afterStar, retry
		} else {
			return false
		}
	}
	return strings.Trim(string(g), "*") == ""
}

// matchByte matches b against the first element of g, and returns the remaining pattern.
func (g glob) matchByte(b byte) (rest glob, ok bool) {
	switch {
	case g == "":
		return g, false
	case g[0] == '[':
		return g[1:].matchClass(b)
	case g[0] == '\\' && len(g) > 1:
		return g[2:], g[1] == b
	default:
		return g[1:], g[0] == '?' || g[0] == b
	}
}

func (g glob) matchClass(b byte) (rest glob, ok bool) {
	negated := g != "" && g[0] == '^'
	if negated {
		g = g[1:]
	}
	for g != "" && g[0] != ']' {
		switch {
		case g[0] == '\\' && len(g) > 1:
			ok, g = ok || g[1] == b, g[2:]
		case len(g) > 2 && g[1] == '-':
			ok, g = ok || min(g[0], g[2]) <= b && b <= max(g[0], g[2]), g[3:]
		default:
			ok, g = ok || g[0] == b, g[1:]
		}
	}
	return g[min(1, len(g)):], ok != negated
}
