// Package txnjson is the JSON form of a transaction and of its results, for POST /v1/txn and rondo txn.
package txnjson

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/node"
)

// MaxTextSize bounds the JSON of a transaction. It fits node.MaxTxnSize in base64.
const MaxTextSize = 2 * node.MaxTxnSize

// The errors of a transaction over its limits.
var (
	ErrTextTooLarge = fmt.Errorf("the transaction is %w: the limit is 128 MiB of JSON", node.ErrTooLarge)
	errTooManyOps   = fmt.Errorf("the transaction is %w: the limit is 1,048,576 conditions and operations", node.ErrTooLarge)
	errDataTooLarge = fmt.Errorf("the transaction is %w: the limit is 64 MiB of keys and values", node.ErrTooLarge)
)

// An invalidError is a node.ErrInvalid whose text says where the input is wrong.
type invalidError string

func (e invalidError) Error() string { return string(e) }
func (e invalidError) Unwrap() error { return node.ErrInvalid }

func invalidf(format string, args ...any) error { return invalidError(fmt.Sprintf(format, args...)) }

// A ReserveFunc is called with the bytes read and the conditions and operations parsed, whenever either grows.
type ReserveFunc func(textBytes, opCount int) error

type parser struct {
	source  io.Reader
	reserve ReserveFunc // may be nil
	decoder *jsontext.Decoder
	readErr error // not io.EOF

	textBytes, newlineCount, dataBytes int
	conditions, operations             []node.Op
	expectations                       []string
}

// Parse reads one transaction, and stops at the first error. It returns the errors of r and reserve
// unchanged. All others match node.ErrInvalid.
func Parse(r io.Reader, reserve ReserveFunc) (*Transaction, error) {
	p := &parser{source: textfile.NewReader(r), reserve: reserve}
	p.decoder = jsontext.NewDecoder(p)
	if err := p.parseDocument(); err != nil {
		return nil, p.describeError(err)
	}
	return &Transaction{ops: append(p.conditions, p.operations...), expectations: p.expectations}, nil
}

// Read implements io.Reader for the decoder.
func (p *parser) Read(buffer []byte) (int, error) {
	if p.readErr != nil {
		return 0, p.readErr
	}
	size, err := p.source.Read(buffer)
	p.textBytes += size
	p.newlineCount += countNewlines(buffer[:size])
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		p.readErr = err
	case p.textBytes > MaxTextSize:
		p.readErr = ErrTextTooLarge
	case slices.Contains(buffer[:size], 0):
		p.readErr = invalidError(textfile.ErrNotText.Error())
	default:
		p.readErr = p.reserveMemory()
	}
	if p.readErr != nil {
		return 0, p.readErr
	}
	return size, err
}

func countNewlines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

func (p *parser) countOps() int { return len(p.conditions) + len(p.operations) }

func (p *parser) reserveMemory() error {
	if p.reserve == nil {
		return nil
	}
	return p.reserve(p.textBytes, p.countOps())
}

func (p *parser) describeError(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case p.readErr != nil:
		return p.readErr
	case errors.Is(err, io.EOF):
		return invalidf(`the input is empty; expected a transaction like {"then": [{"op": "get", "key": "k"}]}`)
	case !isSyntax:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return invalidf("%s: duplicate field %.100q", formatPath(syntax.JSONPointer.Parent()), syntax.JSONPointer.LastToken())
	case errors.Is(err, io.ErrUnexpectedEOF):
		return invalidf("the JSON is truncated, in %s", formatPath(syntax.JSONPointer))
	}
	unread := p.decoder.UnreadBuffer()
	following := unread[min(max(0, int(syntax.ByteOffset-p.decoder.InputOffset())), len(unread)):]
	hint := ""
	if text := syntax.Err.Error(); strings.Contains(text, "UTF-8") || strings.Contains(text, "surrogate") {
		hint = `; binary data belongs in "key_base64" or "value_base64"`
	}
	return invalidf("invalid JSON on line %d: %v%s", 1+p.newlineCount-countNewlines(following), syntax.Err, hint)
}

// formatPath returns "then[1].ttl" for "/then/1/ttl".
func formatPath(pointer jsontext.Pointer) string {
	switch tokens := slices.Collect(pointer.Tokens()); len(tokens) {
	case 0:
		return "the transaction"
	case 1:
		return tokens[0]
	case 2:
		return fmt.Sprintf("%s[%s]", tokens[0], tokens[1])
	default:
		return fmt.Sprintf("%s[%s].%s", tokens[0], tokens[1], tokens[2])
	}
}

// newTokenError returns an error about the last token read.
func (p *parser) newTokenError(format string, args ...any) error {
	return invalidf("%s: %s", formatPath(p.decoder.StackPointer()), fmt.Sprintf(format, args...))
}

var kindNames = map[jsontext.Kind]string{
	jsontext.KindNull: "null", jsontext.KindFalse: "a boolean", jsontext.KindTrue: "a boolean", jsontext.KindNumber: "a number",
	jsontext.KindString: "a string", jsontext.KindBeginArray: "an array", jsontext.KindBeginObject: "an object",
}

// readToken accepts either boolean for jsontext.KindTrue. It rejects null, which a script produces by
// mistake more often than on purpose.
func (p *parser) readToken(expected jsontext.Kind) (jsontext.Token, error) {
	token, err := p.decoder.ReadToken()
	if err == nil && kindNames[token.Kind()] != kindNames[expected] {
		err = p.newTokenError("expected %s, got %s", kindNames[expected], kindNames[token.Kind()])
	}
	return token, err
}

// parseObject calls parseValue after each name, which must be among fields.
func (p *parser) parseObject(fields []string, parseValue func(name string) error) error {
	if _, err := p.readToken(jsontext.KindBeginObject); err != nil {
		return err
	}
	for {
		token, err := p.decoder.ReadToken()
		if err != nil || token.Kind() == jsontext.KindEndObject {
			return err
		}
		name := token.String()
		if !slices.Contains(fields, name) {
			return invalidf("%s: unknown field %.100q; the fields are %s", formatPath(p.decoder.StackPointer().Parent()), name, strings.Join(fields, ", "))
		}
		if err := parseValue(name); err != nil {
			return err
		}
	}
}

func (p *parser) parseArray(parseElement func() error) error {
	if _, err := p.readToken(jsontext.KindBeginArray); err != nil {
		return err
	}
	for p.decoder.PeekKind() != jsontext.KindEndArray {
		if err := parseElement(); err != nil {
			return err
		}
		if p.countOps() > node.MaxTxnKeys {
			return errTooManyOps
		}
		if p.dataBytes > node.MaxTxnSize {
			return errDataTooLarge
		}
		if err := p.reserveMemory(); err != nil {
			return err
		}
	}
	_, err := p.decoder.ReadToken()
	return err
}

func (p *parser) parseDocument() error {
	hasOperations := false
	err := p.parseObject([]string{listIf, listThen}, func(name string) error {
		if name == listIf {
			return p.parseArray(p.parseCondition)
		}
		hasOperations = true
		return p.parseArray(p.parseOperation)
	})
	if err != nil {
		return err
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return invalidf("the input continues after the transaction; expected one JSON object")
	}
	if !hasOperations {
		return invalidf(`the transaction: missing field "then"`)
	}
	return nil
}
