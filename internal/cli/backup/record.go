package backup

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rondo/rondo/node"
)

// A Record is the JSON form of an item. It can hold any bytes, and is safe to show on a
// terminal: data that is not plain text is base64-encoded in a *_base64 field.
type Record struct {
	Key
	Value       *string   `json:"value,omitzero"`
	ValueBase64 []byte    `json:"value_base64,omitzero"`
	Expires     time.Time `json:"expires,omitzero"`
}

// A markedRecord is one line of a backup. Records from other sources have no marker.
type markedRecord struct {
	Record
	exportMarker
	// Version is accepted and ignored, so that the output of get --json can be imported.
	Version *string `json:"version,omitzero"`
}

// A Key is the JSON form of a key, for embedding in other structs.
type Key struct {
	Text   *string `json:"key,omitzero"`
	Base64 []byte  `json:"key_base64,omitzero"`
}

// maxExpiry is the latest time that RFC 3339 can represent. Later expiries are clamped
// to it, so that one key cannot fail a whole export.
var maxExpiry = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// NewEncoder returns the encoder for all of Rondo's JSON output. It does not escape
// <, > and &, so that keys can be found with grep.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// NewRecord returns the JSON form of an item, without its version.
func NewRecord(item node.Item) Record {
	record := Record{Key: NewKey(item.Key), Expires: item.Expires.UTC()}
	record.Value, record.ValueBase64 = encodeField(string(item.Value))
	if record.Expires.After(maxExpiry) {
		record.Expires = maxExpiry
	}
	return record
}

// NewKey returns the JSON form of a key.
func NewKey(key string) Key {
	text, binary := encodeField(key)
	return Key{text, binary}
}

func encodeField(s string) (*string, []byte) {
	isBinary := func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }
	if !utf8.ValidString(s) || strings.ContainsFunc(s, isBinary) {
		return nil, []byte(s)
	}
	return &s, nil
}

// parseLine returns the item and the marker on one line of a backup.
func parseLine(line []byte) (node.Item, exportMarker, error) {
	record, err := decodeRecord(line)
	if err != nil {
		return node.Item{}, exportMarker{}, err
	}
	if record.More && record.Total != 0 {
		return node.Item{}, exportMarker{}, errors.New(`a record may have "more" or "total", not both`)
	}
	item, err := record.toItem()
	return item, record.exportMarker, err
}

func (record Record) toItem() (node.Item, error) {
	key, err := decodeField("key", record.Text, record.Base64, node.MaxKeySize)
	if err != nil {
		return node.Item{}, err
	}
	value, err := decodeField("value", record.Value, record.ValueBase64, node.MaxValueSize)
	if err != nil {
		return node.Item{}, err
	}
	return node.Item{Key: string(key), Value: value, Expires: record.Expires}, nil
}

func decodeRecord(line []byte) (record markedRecord, err error) {
	// A misspelled "expires" must not silently remove a key's expiry.
	err = jsonv2.Unmarshal(line, &record, jsonv2.RejectUnknownMembers(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return record, fmt.Errorf("field %q comes twice", syntax.JSONPointer.LastToken())
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return record, errors.New("unexpected EOF: the line is truncated, or its record continues on the next line")
		}
		if jsontext.Value(line).IsValid(jsontext.AllowInvalidUTF8(true)) {
			return record, errors.New(`the text is not valid Unicode; binary data belongs in "key_base64" or "value_base64"`)
		}
		return record, fmt.Errorf("%w; expected one record of JSON a line", syntax.Err)
	}
	if semantic, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		switch field := semantic.JSONPointer.LastToken(); {
		case errors.Is(err, jsonv2.ErrUnknownName):
			return record, fmt.Errorf("unknown field %q", field)
		case field == "more" || field == "total":
			return record, fmt.Errorf(`field %q: "more" must be a boolean, and "total" a record count`, field)
		case semantic.Err != nil:
			return record, fmt.Errorf("field %q: %w", field, semantic.Err)
		default:
			return record, fmt.Errorf(`expected an object of strings like {"key": "k", "value": "v"}, but found a JSON %s`, kindNames[semantic.JSONKind])
		}
	}
	return record, err
}

var kindNames = map[jsontext.Kind]string{
	jsontext.KindFalse: "boolean", jsontext.KindTrue: "boolean", jsontext.KindNumber: "number",
	jsontext.KindString: "string", jsontext.KindBeginArray: "array", jsontext.KindBeginObject: "object",
}

// decodeField returns the bytes of a field, of which exactly one of text and binary must be set.
func decodeField(name string, text *string, binary []byte, maxSize int) ([]byte, error) {
	if (text == nil) == (binary == nil) {
		return nil, fmt.Errorf(`expected exactly one of "%s" and "%[1]s_base64"`, name)
	}
	if text != nil {
		binary = []byte(*text)
	}
	if len(binary) > maxSize {
		return nil, fmt.Errorf("the %s is %w: %d bytes, and the limit is %d", name, node.ErrTooLarge, len(binary), maxSize)
	}
	return binary, nil
}
