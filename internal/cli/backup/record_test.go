package backup

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/rondo/rondo/node"
)

func encodeLine(t *testing.T, item node.Item) []byte {
	t.Helper()
	line, err := json.Marshal(NewRecord(item))
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func TestRecordForms(t *testing.T) {
	for expected, item := range map[string]node.Item{
		`{"key":"","value":""}`:                                    {},
		`{"key":"é","value":"a\nb"}`:                               {Key: "é", Value: []byte("a\nb")},
		`{"key_base64":"/w==","value":"v"}`:                        {Key: "\xff", Value: []byte("v")},
		`{"key":"k","value_base64":"wps="}`:                        {Key: "k", Value: []byte("\u009b")},
		`{"key":"","value":"","expires":"1970-01-01T00:00:01.5Z"}`: {Expires: time.UnixMilli(1500)},
		`{"key":"","value":"","expires":"9999-12-31T23:59:59Z"}`:   {Expires: time.UnixMilli(1 << 60)},
	} {
		if got := encodeLine(t, item); string(got) != expected {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}

var invalidLines = map[string]string{
	`k=v`:                     "invalid character",
	`{"key":"k","value":"v"`:  "unexpected EOF",
	`["k","v"]`:               "found a JSON array",
	`{"key":"k","value":1}`:   "found a JSON number",
	`{"key":"a","key":"b"}`:   `"key" comes twice`,
	`{"Key":"a"}`:             `unknown field "Key"`,
	`{"value":true}`:          "found a JSON boolean",
	`{"key_base64":[1]}`:      "found a JSON array",
	`null`:                    `one of "key" and "key_base64"`,
	`{"key":"k"}`:             `one of "value" and "value_base64"`,
	`{"key":"","value":""}}`:  "one record of JSON a line",
	"{\"key\":\"\xff\"}":      "not valid Unicode",
	`{"key":"\udc80"}`:        "not valid Unicode",
	`{"key":"\uD83Dx"}`:       "not valid Unicode",
	`{"key_base64":"!"}`:      `"key_base64": illegal base64`,
	`{"expires":"tomorrow"}`:  "tomorrow",
	`{"expire":"2030-01-01"}`: `unknown field "expire"`,

	`{"more":1}`:              `"more" must be a boolean`,
	`{"total":-1}`:            `"total" a record count`,
	`{"more":true,"total":1}`: "not both",
	`{"key":"k","key_base64":"aw==","value":""}`: `one of "key" and "key_base64"`,
}

func TestParseLineErrorMessages(t *testing.T) {
	for line, expected := range invalidLines {
		if _, _, err := parseLine([]byte(line)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("parseLine(%q) = %v, expected %q", line, err, expected)
		}
	}
}

func TestParseLineReadsEscapes(t *testing.T) {
	item, _, err := parseLine([]byte(`{"key":"\ud83d\ude00\\ud800\u0000","value_base64":""}`))
	if err != nil || item.Key != "😀\\ud800\x00" || len(item.Value) != 0 {
		t.Errorf("parseLine = %+v, %v", item, err)
	}
}

func TestParseLineEnforcesMaxKeySize(t *testing.T) {
	for size, expectedOK := range map[int]bool{node.MaxKeySize: true, node.MaxKeySize + 1: false} {
		if _, _, err := parseLine(encodeLine(t, node.Item{Key: strings.Repeat("k", size)})); (err == nil) != expectedOK {
			t.Errorf("a key of %d bytes: %v", size, err)
		}
	}
}

func checkRoundTrip(t *testing.T, item node.Item) {
	t.Helper()
	line := encodeLine(t, item)
	if bytes.ContainsFunc(line, unicode.IsControl) {
		t.Errorf("%q holds a control character", line)
	}
	got, _, err := parseLine(line)
	if err != nil || got.Key != item.Key || !bytes.Equal(got.Value, item.Value) || !got.Expires.Equal(item.Expires) {
		t.Errorf("%+v came back from %s as %+v, %v", item, line, got, err)
	}
}

func FuzzParseLine(f *testing.F) {
	f.Add([]byte(`{"key_base64":"/w==","value":"\u001b","expires":"2030-01-01T00:00:00+01:00"}`))
	f.Add([]byte(`{"key":"k","value":"v","more":true}`))
	f.Add([]byte(`{"key":"k","value":"v","total":2}`))
	for line := range invalidLines {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		item, marker, err := parseLine(line)
		if err != nil {
			return
		}
		if marker.More && marker.Total != 0 {
			t.Errorf("accepted %q, which has both markers", line)
		}
		if !json.Valid(line) {
			t.Errorf("accepted %q, which is not JSON", line)
		}
		if year := item.Expires.UTC().Year(); year > 0 && year < maxExpiry.Year() {
			checkRoundTrip(t, item)
		}
	})
}

func FuzzRecordRoundTrip(f *testing.F) {
	f.Add("", []byte{}, uint32(0))
	f.Add("\\ud800\u2028\ufffd", []byte("\x1b[2J\xff"), uint32(1<<31))
	f.Fuzz(func(t *testing.T, key string, value []byte, expires uint32) {
		key = key[:min(len(key), node.MaxKeySize)]
		checkRoundTrip(t, node.Item{Key: key, Value: value, Expires: time.Unix(int64(expires), 0)})
	})
}

func TestOutputOfGetIsARecord(t *testing.T) {
	item, _, err := parseLine([]byte(`{"key":"k","value":"v","version":"1799560000000-17"}`))
	if err != nil || item.Key != "k" || string(item.Value) != "v" || !item.Version.IsZero() {
		t.Errorf("got %+v, %v; expected k=v without a version", item, err)
	}
}
