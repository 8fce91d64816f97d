package txnjson

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

const validText = `{"then": [
{"op": "put", "key": "é", "value": "1\n", "ttl": "30s"}, {"key_base64": "/wA=", "value_base64": "", "op": "put"},
{"op": "incr", "key": "", "by": -9223372036854775808}, {"op": "incr", "key": "n"}, {"op": "del", "key": "a"}, {"op": "get", "key": "c"}],
"if": [{"key": "a", "version": "3-17"}, {"key": "b", "absent": true}, {"key": "c", "absent": false}, {"key": "d", "value": ""}]}
`

func formatTransaction(t *Transaction) string {
	var parts []string
	for i, expectation := range t.expectations {
		parts = append(parts, t.ops[i].Key+" "+expectation)
	}
	for _, op := range t.Operations() {
		parts = append(parts, fmt.Sprintf("%s %q %q %d %d", OpName(op.Kind), op.Key, op.Value, op.By, len(op.Options)))
	}
	return strings.Join(parts, "; ")
}

func TestParseAcceptsEveryTextEncoding(t *testing.T) {
	const expected = `a to have version 3-17; b to be absent; c to exist; d to have the given value; put "é" "1\n" 1 1; put "\xff\x00" "" 1 0; ` +
		`incr "" "" -9223372036854775808 0; incr "n" "" 1 0; del "a" "" 1 0; get "c" "" 1 0`
	for name, text := range map[string]string{
		"LF":       validText,
		"CR":       strings.ReplaceAll(validText, "\n", "\r"),
		"BOM":      "\ufeff" + strings.ReplaceAll(validText, "\n", "\r\n"),
		"UTF-16LE": testutil.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(validText))(t),
		"UTF-16BE": testutil.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(validText))(t),
	} {
		testutil.AssertEqual(t, name, formatTransaction(testutil.Must(Parse(iotest.OneByteReader(strings.NewReader(text)), nil))(t)), expected)
	}
}

// messagesByInvalidText has a part of each error message.
var messagesByInvalidText = map[string]string{
	"":                          "the input is empty",
	`[]`:                        "the transaction: expected an object, got an array",
	`{"if":[]}`:                 `missing field "then"`,
	`{"if":null,"then":[]}`:     "if: expected an array, got null",
	`{"then":[],"else":[]}`:     `the transaction: unknown field "else"`,
	`{"then":[],"then":[]}`:     `the transaction: duplicate field "then"`,
	`{"then":[]}{"then":[]}`:    "continues after the transaction",
	`{"then":[{"op":"get"`:      "truncated, in then[0]",
	"{\n\"then\":\n[,]\n}\n":    "invalid JSON on line 3",
	"{\x00}\x00":                "NUL byte",
	`{"then":["get"]}`:          "then[0]: expected an object, got a string",
	`{"then":[{"op":"get"}]}`:   `then[0]: missing field "key"`,
	`{"then":[{"key":"k"}]}`:    `then[0]: missing field "op"`,
	`{"then":[{"op":"GET"}]}`:   `then[0].op: expected get, put, del or incr, got "GET"`,
	`{"then":[{"op":""}]}`:      "then[0].op: expected get",
	`{"then":[{"Key":"k"}]}`:    `then[0]: unknown field "Key"`,
	`{"then":[{"value":1}]}`:    "then[0].value: expected a string, got a number",
	`{"then":[{"by":1.5}]}`:     "then[0].by: expected a 64-bit integer, got 1.5",
	`{"then":[{"by":null}]}`:    "then[0].by: expected a number, got null",
	`{"then":[{"ttl":"1d"}]}`:   `units ns, us, ms, s, m or h, got "1d"`,
	`{"then":[{"ttl":"0s"}]}`:   "then[0].ttl: expected a duration above zero",
	`{"if":[{"version":"17"}]}`: "if[0].version: expected a version",
	`{"if":[{"absent":"yes"}]}`: "if[0].absent: expected a boolean, got a string",
	`{"if":[{"key":"k"}]}`:      "if[0]: expected exactly one of",
	`{"if":[{"key":"\ud800"}]}`: "binary data belongs in",

	"{\"if\":[{\"key\":\"\xff\"}]}":                             "binary data belongs in",
	`{"if":[{"key_base64":"/w"}]}`:                              "if[0].key_base64: illegal base64",
	`{"if":[{"key":"k","key_base64":""}]}`:                      `only one of "key" and "key_base64"`,
	`{"if":[{"key":"k","absent":true,"version":"1-1"}]}`:        "if[0]: expected exactly one of",
	`{"then":[{"op":"get","key":"k"},{"op":"get","op":"del"}]}`: `then[1]: duplicate field "op"`,
	`{"then":[{"op":"put","key":"k"}]}`:                         `then[0]: missing field "value"`,
	`{"then":[{"op":"incr","key":"k","value":"1"}]}`:            `incr takes no "value"`,
	`{"then":[{"op":"put","key":"k","value":"","by":1}]}`:       `put takes no "by"`,
	`{"then":[{"op":"del","key":"k","ttl":"1s"}]}`:              `del takes no "ttl"`,
}

func TestParseNamesWhatIsInvalid(t *testing.T) {
	for text, expected := range messagesByInvalidText {
		if _, err := Parse(strings.NewReader(text), nil); !errors.Is(err, node.ErrInvalid) || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected ErrInvalid with %q", text, err, expected)
		}
	}
}

// A repeatingReader yields text forever.
type repeatingReader struct {
	text   string
	offset int
}

func (r *repeatingReader) Read(buffer []byte) (int, error) {
	size := copy(buffer, r.text[r.offset:])
	r.offset = (r.offset + size) % len(r.text)
	return size, nil
}

func TestParseStopsAtLimits(t *testing.T) {
	errReserve := errors.New("reserve failed")
	rejectThirdOp := func(_, opCount int) error {
		if opCount == 3 {
			return errReserve
		}
		return nil
	}
	formatGet := func(keySize int) string { return fmt.Sprintf(`{"op":"get","key":"%s"},`, strings.Repeat("k", keySize)) }
	for _, test := range []struct {
		repeatedText string
		reserve      ReserveFunc
		expected     error
	}{
		{formatGet(node.MaxKeySize + 1), nil, node.ErrTooLarge},
		{formatGet(node.MaxKeySize), nil, errDataTooLarge},
		{strings.Repeat(" ", 1<<16), nil, ErrTextTooLarge},
		{formatGet(1), rejectThirdOp, errReserve},
	} {
		_, err := Parse(io.MultiReader(strings.NewReader(`{"then":[`), &repeatingReader{text: test.repeatedText}), test.reserve)
		if !errors.Is(err, test.expected) {
			t.Errorf("%.30q: got %v, expected %v", test.repeatedText, err, test.expected)
		}
	}
}

func TestParseReturnsReadErrorAfterCompleteText(t *testing.T) {
	_, err := Parse(io.MultiReader(strings.NewReader(validText), iotest.ErrReader(io.ErrUnexpectedEOF)), nil)
	testutil.AssertEqual(t, "the error", err, io.ErrUnexpectedEOF)
}

func FuzzParse(f *testing.F) {
	f.Add(validText)
	for text := range messagesByInvalidText {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, err := Parse(strings.NewReader(text), nil)
		split, splitErr := Parse(iotest.OneByteReader(strings.NewReader(text)), nil)
		switch {
		case (err == nil) != (splitErr == nil):
			t.Fatalf("got %v, but %v with reads of one byte", err, splitErr)
		case err != nil && !errors.Is(err, node.ErrInvalid):
			t.Fatalf("got %v, expected ErrInvalid", err)
		case err == nil:
			testutil.AssertEqual(t, "the transaction from reads of one byte", formatTransaction(split), formatTransaction(whole))
			if strings.HasPrefix(text, "{") && !jsontext.Value(text).IsValid() {
				t.Fatal("invalid JSON was accepted")
			}
		}
	})
}
