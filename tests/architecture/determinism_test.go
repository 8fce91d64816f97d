package architecture

import (
	"fmt"
	"go/ast"
	"slices"
	"strings"
	"testing"
)

// deterministicRoots must replay from a seed.
var deterministicRoots = []string{"internal/protocol", "internal/codec", "internal/collections", "chord", "fingertable", "keyspace"}

// isDeterministic includes the types in store, but not the engines below it.
func isDeterministic(directory string) bool {
	return isUnder(directory, deterministicRoots...) || directory == "store"
}

// pureImports do no I/O and start no goroutine. Logging goes to the logger that the driver passes in.
var pureImports = []string{
	"bytes", "cmp", "container", "crypto/sha1", "encoding", "errors", "fmt", "iter", "maps", "math", "reflect", "slices", "sort", "strconv", "strings", "time", "unsafe",
	"github.com/cespare/xxhash", "github.com/mr-tron/base58", "github.com/rs/zerolog", "google.golang.org/protobuf/encoding/protowire",
}

// impureFunctions read the clock or the global random source, or write to the process's output.
var impureFunctions = map[string]func(name string) bool{
	"time": func(name string) bool {
		return slices.Contains([]string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}, name)
	},
	"rand": func(name string) bool { return name != "Rand" && !strings.HasPrefix(name, "New") },
	"fmt":  func(name string) bool { return strings.HasPrefix(name, "Print") || strings.HasPrefix(name, "Scan") },
}

func findNondeterminism(file sourceFile) (violations []string) {
	report := func(what string) { violations = append(violations, fmt.Sprintf("%s must not use %s", file.path, what)) }
	for _, spec := range file.syntax.Imports {
		imported := importPath(spec)
		directory, inModule := strings.CutPrefix(imported, modulePrefix)
		isAllowed := inModule && isDeterministic(directory) || isUnder(imported, pureImports...)
		if !isAllowed || spec.Name != nil {
			report("the import " + imported)
		}
	}
	for node := range ast.Preorder(file.syntax) {
		switch node := node.(type) {
		case *ast.GoStmt:
			report("a goroutine")
		case *ast.ChanType, *ast.SelectStmt:
			report("a channel")
		case *ast.SelectorExpr:
			if qualifier, ok := node.X.(*ast.Ident); ok && impureFunctions[qualifier.Name] != nil && impureFunctions[qualifier.Name](node.Sel.Name) {
				report(qualifier.Name + "." + node.Sel.Name)
			}
		}
	}
	return violations
}

func TestCoreIsDeterministic(t *testing.T) {
	for _, file := range parseRepository(t) {
		if isDeterministic(file.directory()) {
			for _, finding := range findNondeterminism(file) {
				t.Error(finding)
			}
		}
	}
}

func TestDeterminismCheckCatchesPlantedViolations(t *testing.T) {
	for _, source := range []string{
		`import "os"`,
		`import "crypto/rand"`,
		`import "sync"`,
		`import "github.com/cockroachdb/pebble/v2"`,
		`import "` + modulePrefix + `store/memstore"`,
		`import "` + modulePrefix + `store/pebblestore"`,
		`import clock "time"`,
		`var _ = time.Now()`,
		`var _ = rand.IntN(2)`,
		`var _ chan int`,
		`func f() { go f() }`,
		`func f() { fmt.Println() }`,
	} {
		if len(findNondeterminism(parseSource(t, "x.go", "package x; "+source))) != 1 {
			t.Errorf("%s passes", source)
		}
	}
}
