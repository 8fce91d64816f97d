package store

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// parseVersion accepts only the canonical form that String returns, so that equal versions have
// equal text.
func parseVersion(text string) (Version, error) {
	epochText, counterText, _ := strings.Cut(text, "-")
	epoch, epochErr := strconv.ParseUint(epochText, 10, 64)
	counter, counterErr := strconv.ParseUint(counterText, 10, 64)
	v := Version{epoch, counter}
	if epochErr != nil || counterErr != nil || v.String() != text {
		return Version{}, fmt.Errorf("version %q is not EPOCH-COUNTER, such as 3-17", text)
	}
	return v, nil
}

// Compare orders versions by epoch, and then by counter.
func (v Version) Compare(w Version) int {
	return cmp.Or(cmp.Compare(v.Epoch, w.Epoch), cmp.Compare(v.Counter, w.Counter))
}

// IsZero reports whether v is the zero Version, which no write has.
func (v Version) IsZero() bool { return v == Version{} }

// String returns EPOCH-COUNTER, in decimal.
func (v Version) String() string {
	return strconv.FormatUint(v.Epoch, 10) + "-" + strconv.FormatUint(v.Counter, 10)
}

// MarshalText returns EPOCH-COUNTER, in decimal.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (v *Version) UnmarshalText(text []byte) error {
	parsed, err := parseVersion(string(text))
	if err != nil {
		return err
	}
	*v = parsed
	return nil
}
