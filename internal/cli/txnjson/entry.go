package txnjson

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/node"
)

var (
	conditionFields = []string{"key", "key_base64", "version", "absent", "value", "value_base64"}
	operationFields = []string{"op", "key", "key_base64", "value", "value_base64", "by", "ttl"}
)

// opNames has the "op" of each kind that the JSON supports.
var opNames = [...]string{node.OpGet: "get", node.OpPut: "put", node.OpDelete: "del", node.OpIncrement: "incr"}

// An entry has the fields of a condition or an operation.
type entry struct {
	kind       node.OpKind
	key, value []byte
	version    node.Version
	isAbsent   bool
	by         int64
	ttl        time.Duration
	names      []string // of the fields that were given, without "_base64"
}

func (e *entry) hasField(name string) bool { return slices.Contains(e.names, name) }

func (p *parser) parseEntry(fields []string) (*entry, error) {
	e := &entry{by: 1}
	err := p.parseObject(fields, func(name string) error {
		baseName := strings.TrimSuffix(name, "_base64")
		if e.hasField(baseName) {
			return p.newTokenError(`expected only one of "%s" and "%[1]s_base64"`, baseName)
		}
		e.names = append(e.names, baseName)
		return p.parseField(e, name)
	})
	if err == nil && !e.hasField("key") {
		err = p.newTokenError(`missing field "key"`)
	}
	p.dataBytes += len(e.key) + len(e.value)
	return e, err
}

func (p *parser) parseField(e *entry, name string) error {
	kind := jsontext.KindString
	switch name {
	case "absent":
		kind = jsontext.KindTrue
	case "by":
		kind = jsontext.KindNumber
	}
	token, err := p.readToken(kind)
	if err != nil {
		return err
	}
	switch text := token.String(); name {
	case "key", "key_base64":
		e.key, err = p.decodeBytes(name, text, node.MaxKeySize)
		return err
	case "value", "value_base64":
		e.value, err = p.decodeBytes(name, text, node.MaxValueSize)
		return err
	case "absent":
		e.isAbsent = token.Bool()
	case "op":
		index := slices.Index(opNames[:], text)
		if index < 0 || text == "" {
			return p.newTokenError("expected get, put, del or incr, got %.100q", text)
		}
		e.kind = node.OpKind(index)
	case "version":
		if e.version.UnmarshalText([]byte(text)) != nil {
			return p.newTokenError(`expected a version such as "3-17", got %.100q`, text)
		}
	case "by":
		if e.by, err = strconv.ParseInt(text, 10, 64); err != nil {
			return p.newTokenError("expected a 64-bit integer, got %.100s", text)
		}
	case "ttl":
		if e.ttl, err = time.ParseDuration(text); err != nil || e.ttl <= 0 {
			return p.newTokenError(`expected a duration above zero, such as "30s", with the units ns, us, ms, s, m or h, got %.100q`, text)
		}
	}
	return nil
}

func (p *parser) decodeBytes(name, text string, maxSize int) (data []byte, err error) {
	if !strings.HasSuffix(name, "_base64") {
		data = []byte(text)
	} else if data, err = base64.StdEncoding.DecodeString(text); err != nil {
		return nil, p.newTokenError("%v; expected standard base64 with padding", err)
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is %w: %d bytes, and the limit is %d", formatPath(p.decoder.StackPointer()), node.ErrTooLarge, len(data), maxSize)
	}
	return data, nil
}

func (p *parser) parseCondition() error {
	e, err := p.parseEntry(conditionFields)
	if err != nil {
		return err
	}
	var option node.WriteOption
	var expectation string
	switch {
	case len(e.names) != 2:
		return p.newTokenError(`expected exactly one of "version", "absent" and "value"`)
	case e.hasField("version"):
		option, expectation = node.IfVersion(e.version), "to have version "+e.version.String()
	case e.hasField("value"):
		option, expectation = node.IfValue(e.value), "to have the given value"
	case e.isAbsent:
		option, expectation = node.IfAbsent(), "to be absent"
	default:
		option, expectation = node.IfPresent(), "to exist"
	}
	p.conditions = append(p.conditions, node.Op{Kind: node.OpCheck, Key: string(e.key), Options: []node.WriteOption{option}})
	p.expectations = append(p.expectations, expectation)
	return nil
}

func (p *parser) parseOperation() error {
	e, err := p.parseEntry(operationFields)
	switch isPut, isIncrement := e.kind == node.OpPut, e.kind == node.OpIncrement; {
	case err != nil:
		return err
	case !e.hasField("op"):
		return p.newTokenError(`missing field "op"`)
	case isPut && !e.hasField("value"):
		return p.newTokenError(`missing field "value"`)
	case !isPut && e.hasField("value"):
		return p.newTokenError(`%s takes no "value"`, opNames[e.kind])
	case !isIncrement && e.hasField("by"):
		return p.newTokenError(`%s takes no "by"`, opNames[e.kind])
	case !isPut && !isIncrement && e.hasField("ttl"):
		return p.newTokenError(`%s takes no "ttl"`, opNames[e.kind])
	}
	op := node.Op{Kind: e.kind, Key: string(e.key), Value: e.value, By: e.by, Borrow: true}
	if e.ttl != 0 {
		op.Options = []node.WriteOption{node.WithTTL(e.ttl)}
	}
	p.operations = append(p.operations, op)
	return nil
}
