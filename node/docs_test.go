package node_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

const docsPath = "../docs/go.md"

func parseGoFile(r *nodetest.Ring, path string) (source string, file *ast.File) {
	r.Helper()
	text, err := os.ReadFile(path)
	r.AssertNoError(err)
	file, err = parser.ParseFile(token.NewFileSet(), path, text, parser.ParseComments|parser.SkipObjectResolution)
	r.AssertNoError(err)
	return string(text), file
}

func findInDocs(r *nodetest.Ring, pattern string) (found []string) {
	r.Helper()
	text, err := os.ReadFile(docsPath)
	r.AssertNoError(err)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		r.Fatalf("%s has no match for %s", docsPath, pattern)
	}
	return found
}

func normalizeWhitespace(code string) string {
	return " " + strings.Join(strings.Fields(code), " ") + " "
}

func TestDocsSnippetsMatchRunnableExamples(t *testing.T) {
	r := nodetest.NewRing(t, 0)
	source, file := parseGoFile(r, "example_test.go")
	var exampleBodies []string
	for _, example := range doc.Examples(file) {
		if example.Output != "" {
			exampleBodies = append(exampleBodies, normalizeWhitespace(source[example.Code.Pos()-file.FileStart:example.Code.End()-file.FileStart]))
		}
	}
	for _, snippet := range findInDocs(r, "(?s)```go\r?\n(.*?)```") {
		if !slices.ContainsFunc(exampleBodies, func(code string) bool { return strings.Contains(code, normalizeWhitespace(snippet)) }) {
			t.Errorf("no example with an output has this code:\n%s", snippet)
		}
	}
}

func TestDocsMentionEveryMethodAndOnlyDeclaredNames(t *testing.T) {
	r := nodetest.NewRing(t, 0)
	documented := findInDocs(r, "`(?:node\\.)?([A-Z][\\w.]*)`")
	var declared []string
	for method := range reflect.TypeFor[node.Node]().Methods() {
		declared = append(declared, method.Name)
		if !slices.Contains(documented, method.Name) {
			t.Errorf("%s does not mention %s", docsPath, method.Name)
		}
	}
	for _, config := range []reflect.Type{reflect.TypeFor[node.Config](), reflect.TypeFor[node.DialConfig]()} {
		for field := range config.Fields() {
			declared = append(declared, config.Name()+"."+field.Name)
		}
	}
	paths, err := filepath.Glob("*.go")
	r.AssertNoError(err)
	for _, path := range paths {
		_, file := parseGoFile(r, path)
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				declared = append(declared, n.Name.Name)
				return false
			case *ast.TypeSpec:
				declared = append(declared, n.Name.Name)
			case *ast.ValueSpec:
				declared = append(declared, n.Names[0].Name)
			}
			return true
		})
	}
	for _, name := range documented {
		if !slices.Contains(declared, name) {
			t.Errorf("%s mentions %s, which the package does not declare", docsPath, name)
		}
	}
}
