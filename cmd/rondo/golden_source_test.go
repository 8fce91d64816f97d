package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// TestGoldenEnumerations covers values that no test can produce on demand, such as
// "disk slow". It finds each declaration by one of its values, so package paths
// and identifiers may change.
func TestGoldenEnumerations(t *testing.T) {
	t.Parallel()
	actual := snapshot{}
	for _, literals := range listStringLiterals(t, func(ast.Decl) bool { return true }) {
		for title, member := range map[string]string{"peer states": "disk slow", "HTTP codes of node errors": "not_integer"} {
			if slices.Contains(literals, member) {
				actual.addLines(title, literals...)
			}
		}
	}
	compareGolden(t, "enumerations", actual)
}

func isConstantDeclaration(declaration ast.Decl) bool {
	general, ok := declaration.(*ast.GenDecl)
	return ok && general.Tok == token.CONST
}

// listStringLiterals returns the string literals of each top-level declaration
// that filter accepts, in the repository's non-test Go files.
func listStringLiterals(t *testing.T, filter func(ast.Decl) bool) (declarations [][]string) {
	t.Helper()
	const repositoryRoot = "../.."
	err := filepath.WalkDir(repositoryRoot, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == repositoryRoot {
			return err
		}
		if name := entry.Name(); entry.IsDir() && (name[0] == '.' || name == "testdata" || name == "node_modules") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, declaration := range file.Decls {
			if filter(declaration) {
				declarations = append(declarations, extractStringLiterals(declaration))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return declarations
}

func extractStringLiterals(declaration ast.Decl) (values []string) {
	for syntax := range ast.Preorder(declaration) {
		if literal, ok := syntax.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			value, _ := strconv.Unquote(literal.Value) // the parser has validated it
			values = append(values, value)
		}
	}
	return values
}
