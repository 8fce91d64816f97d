package architecture

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"
)

const modulePrefix = "github.com/rondo/rondo/"

// A sourceFile is a Go file that is not a test.
type sourceFile struct {
	path   string // relative to the repository
	syntax *ast.File
}

func parseSource(t *testing.T, filePath string, source any) sourceFile {
	t.Helper()
	syntax, err := parser.ParseFile(token.NewFileSet(), filePath, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return sourceFile{filePath, syntax}
}

func parseRepository(t *testing.T) (files []sourceFile) {
	t.Helper()
	repository := os.DirFS("../..")
	err := fs.WalkDir(repository, ".", func(filePath string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == "node_modules" || entry.Name() == ".git"):
			return fs.SkipDir
		case !strings.HasSuffix(filePath, ".go") || strings.HasSuffix(filePath, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(repository, filePath)
		files = append(files, parseSource(t, filePath, source))
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("parsed %d files: %v", len(files), err)
	}
	return files
}

func (f sourceFile) directory() string { return path.Dir(f.path) }

func importPath(spec *ast.ImportSpec) string {
	unquoted, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	return unquoted
}

// isUnder reports whether name is one of the roots, or lies below one.
func isUnder(name string, roots ...string) bool {
	for _, root := range roots {
		if name == root || strings.HasPrefix(name, root+"/") {
			return true
		}
	}
	return false
}
