package transport

import (
	"bytes"
	"strings"
	"testing"
)

func TestParseRingKeyAcceptsEditorEncodings(t *testing.T) {
	key := NewRingKey()
	line := FormatRingKey(key)
	wide := strings.Join(strings.Split(line+"\r\n", ""), "\x00")
	for _, text := range []string{
		line, line + "\n", "\ufeff" + line + "\r\n", "\n\n " + line + " \r\n\r\n",
		"\xff\xfe" + wide + "\x00", "\xfe\xff\x00" + wide,
	} {
		if got, err := ParseRingKey([]byte(text)); err != nil || !bytes.Equal(got, key) {
			t.Errorf("ParseRingKey(%q) = %x, %v", text, got, err)
		}
	}
}

func TestBadRingKeyIsNotEchoed(t *testing.T) {
	line := FormatRingKey(NewRingKey())
	secret := strings.TrimPrefix(line, ringKeyPrefix)
	for text, cause := range map[string]string{
		"\r\n":             "empty",
		secret:             "not a ring key",
		line + "\n" + line: "one line",
		line[:len(line)-2]: "malformed",
		line + "zz":        "malformed",
	} {
		_, err := ParseRingKey([]byte(text))
		expectError(t, err, nil, cause)
		if strings.Contains(err.Error(), secret[:8]) {
			t.Errorf("%q contains the secret", err)
		}
	}
}

func FuzzParseRingKey(f *testing.F) {
	f.Add([]byte(FormatRingKey(NewRingKey())))
	f.Fuzz(func(t *testing.T, text []byte) {
		if key, err := ParseRingKey(text); err == nil && len(key) != ringKeySize {
			t.Fatalf("accepted a key of %d bytes", len(key))
		}
	})
}
