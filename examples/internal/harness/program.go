//go:build unix

package harness

import (
	"os"
	"testing"

	"github.com/rondo/rondo/internal/testutil/cluster"
)

// programModeArg, as its first argument, makes a test's binary the example itself,
// which saves linking a second one.
const programModeArg = "program"

// Main is an example's TestMain.
func Main(m *testing.M, main func()) {
	if len(os.Args) > 1 && os.Args[1] == programModeArg {
		os.Args = os.Args[1:]
		main()
		return
	}
	cluster.Main(m.Run)
}

// BuildProgramCommand returns the command that runs the example with some arguments.
func BuildProgramCommand(args ...string) []string {
	return append([]string{os.Args[0], programModeArg}, args...)
}
