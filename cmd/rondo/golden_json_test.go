package main

import (
	"bufio"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/node"
)

func TestGoldenJSON(t *testing.T) {
	t.Parallel()
	var (
		actual, offline snapshot
		scripts         sync.WaitGroup
	)
	scripts.Go(func() { t.Run("ring", func(t *testing.T) { actual = runGoldenScript(t, "json_ring") }) })
	scripts.Go(func() { t.Run("offline", func(t *testing.T) { offline = runGoldenScript(t, "json_offline") }) })
	scripts.Wait()
	if t.Failed() {
		return
	}
	if actual == nil || offline == nil {
		t.Skip("json.golden requires both subtests, and -run excluded one")
	}
	maps.Copy(actual, offline)
	for _, command := range newCommands() {
		hasJSONFlag := slices.ContainsFunc(command.Flags, func(f cli.Flag) bool { return getFlagName(f) == "--json" })
		if hasJSONFlag && actual["rondo "+command.Name] == nil {
			t.Errorf("rondo %s has --json, but no json_*.txtar script records its output", command.Name)
		}
	}

	// A healthy ring has no differences, and the CLI does not encode them as node.Difference.
	encoded, err := json.Marshal(newCheckJSON(node.Check{Differences: []node.Difference{{Key: []byte("text")}, {Key: []byte{0xff}}}}))
	if err != nil {
		t.Fatal(err)
	}
	fields, err := parseFields(string(encoded))
	if err != nil {
		t.Fatal(err)
	}
	actual.addLines("rondo check, with differences", fields.formatLines()...)
	for title, goType := range map[string]reflect.Type{
		"node.Check":    reflect.TypeFor[node.Check](),
		"node.Progress": reflect.TypeFor[node.Progress](),
		"rondo sim":     reflect.TypeFor[trialStats](), // a passing trial has no failures
	} {
		fields := fieldSet{}
		fields.addType("$", goType, false)
		actual.addLines(title, fields.formatLines()...)
	}
	compareGolden(t, "json", actual)
}

// A jsonField is a path, such as $.peers[].id, and the JSON type of the value there.
type jsonField struct{ path, jsonType string }

// A fieldSet maps each field to whether its struct tag allows it to be omitted.
type fieldSet map[jsonField]bool

func (f fieldSet) formatLines() (lines []string) {
	for field, optional := range f {
		line := field.path + " " + field.jsonType
		if optional {
			line += " (optional)"
		}
		lines = append(lines, line)
	}
	return lines
}

// parseFields returns the union of the fields of the JSON documents in text.
func parseFields(text string) (fieldSet, error) {
	fields, decoder := fieldSet{}, json.NewDecoder(strings.NewReader(text))
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) && len(fields) > 0 {
			return fields, nil
		} else if err != nil {
			return nil, fmt.Errorf("parsing %q as JSON: %w", text, err)
		}
		walkJSON("$", value, func(path string, value any) { fields[jsonField{path, getJSONType(value)}] = false })
	}
}

func walkJSON(path string, value any, visit func(path string, value any)) {
	visit(path, value)
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			walkJSON(path+"."+name, member, visit)
		}
	case []any:
		for _, element := range value {
			walkJSON(path+"[]", element, visit)
		}
	}
}

func getJSONType(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case float64:
		return "number"
	case bool:
		return "boolean"
	default:
		return "null"
	}
}

// addType adds every field that encoding/json can produce for goType at path.
func (f fieldSet) addType(path string, goType reflect.Type, optional bool) {
	jsonType := "number"
	switch kind := goType.Kind(); {
	case kind == reflect.String, goType == reflect.TypeFor[[]byte](), goType.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		jsonType = "string"
	case kind == reflect.Bool:
		jsonType = "boolean"
	case kind == reflect.Slice, kind == reflect.Array:
		jsonType = "array"
		f.addType(path+"[]", goType.Elem(), false)
	case kind == reflect.Struct:
		jsonType = "object"
		for _, field := range reflect.VisibleFields(goType) {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !field.IsExported() || name == "-" || field.Anonymous && name == "" {
				continue
			}
			if name == "" {
				name = field.Name
			}
			f.addType(path+"."+name, field.Type, strings.Contains(options, "omit"))
		}
	case kind < reflect.Int || kind > reflect.Float64:
		panic(fmt.Sprintf("addType does not support %v at %s", goType, path))
	}
	f[jsonField{path, jsonType}] = optional
}

// reportTypes are the types whose lists and optional fields depend on the ring's state.
var reportTypes = map[string]reflect.Type{
	"Status":  reflect.TypeFor[node.Status](),
	"Ring":    reflect.TypeFor[node.Ring](),
	"Lookup":  reflect.TypeFor[node.Lookup](),
	"Rebuilt": reflect.TypeFor[node.Rebuilt](),
}

// addDocument records the fields of text. Each PATH=TYPE of bindings adds the fields
// of that report type, so that the result does not depend on which lists are empty.
func (s snapshot) addDocument(ts *testscript.TestScript, title, text string, bindings []string) {
	observed, err := parseFields(text)
	ts.Check(err)
	declared := fieldSet{}
	for _, binding := range bindings {
		path, typeName, _ := strings.Cut(binding, "=")
		declared.addType(path, reportTypes[typeName], false)
	}
	// The declared fields must not hide one that the program no longer prints.
	for field, optional := range declared {
		parent := field.path[:max(0, strings.LastIndex(field.path, "."))]
		_, hasParent := observed[jsonField{parent, "object"}]
		if _, present := observed[field]; !present && hasParent && !optional && !strings.HasSuffix(field.path, "[]") {
			ts.Fatalf("%s: expected %s of type %s in %s", title, field.path, field.jsonType, text)
		}
	}
	maps.Copy(observed, declared)
	s.addLines(title, observed.formatLines()...)
}

// "record-json TITLE PATH=TYPE..." records the fields of the JSON on stdout.
func (s snapshot) recordJSON(ts *testscript.TestScript, args []string) {
	s.addDocument(ts, args[0], ts.ReadFile("stdout"), args[1:])
}

// "record-http TITLE PATH=TYPE..." records the status, content type, JSON fields
// and error code of the HTTP response on stdout.
func (s snapshot) recordHTTP(ts *testscript.TestScript, args []string) {
	status, contentType, body := parseResponse(ts)
	s.addLines(args[0], strings.TrimSpace(fmt.Sprint("status ", status, " ", contentType)))
	if strings.HasPrefix(contentType, "application/json") {
		s.addDocument(ts, args[0], body, args[1:])
	}
	if status >= http.StatusBadRequest {
		var failure struct{ Code string }
		ts.Check(json.Unmarshal([]byte(body), &failure))
		s.addLines(args[0], "code "+failure.Code)
	}
}

// "record-enums TITLE" records the enum values of the OpenAPI response on stdout.
func (s snapshot) recordEnums(ts *testscript.TestScript, args []string) {
	_, _, body := parseResponse(ts)
	var document any
	ts.Check(json.Unmarshal([]byte(body), &document))
	walkJSON("$", document, func(path string, value any) {
		if strings.HasSuffix(path, ".enum[]") {
			s.addLines(args[0], fmt.Sprint(path, " ", value))
		}
	})
}

// parseResponse parses the HTTP response that the "http" command wrote to stdout.
func parseResponse(ts *testscript.TestScript) (status int, contentType, body string) {
	response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(ts.ReadFile("stdout"))), nil)
	ts.Check(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	ts.Check(err)
	return response.StatusCode, response.Header.Get("Content-Type"), string(content)
}
