package architecture

import (
	"fmt"
	"strings"
	"testing"
)

// utilities import nothing of the module, so any package may use them.
var utilities = []string{"keyspace", "internal/collections", "internal/gctuner", "internal/resources", "internal/socket", "internal/textfile", "internal/wake"}

// allowedImports lists, for each tree of packages, what it may import besides itself and the utilities.
var allowedImports = map[string][]string{
	"cmd":               {"internal/gateway", "internal/cli", "internal/sim", "node", "hashring", "transport"},
	"internal/gateway":  {"internal/cli", "node", "internal/kv", "hashring", "internal/protocol/command", "internal/protocol/placement", "store"},
	"internal/cli":      {"node", "hashring", "internal/protocol/placement"},
	"internal/cli/demo": {"internal/server"},
	// node translates its operations to commands and to the requests of replica, and uses nothing else of the protocol.
	"node":              {"internal/admin", "internal/kv", "internal/server", "internal/apierror", "internal/protocol/command", "internal/protocol/replica", "report", "store", "transport"},
	"internal/kv":       {"internal/server", "internal/apierror", "internal/protocol/command", "internal/protocol/replica", "internal/protocol/txn", "store"},
	"internal/admin":    {"internal/server", "internal/rpc", "internal/apierror", "internal/protocol", "report", "store"},
	"internal/server":   {"internal/rpc", "internal/apierror", "internal/protocol", "internal/codec", "chord", "store", "transport"},
	"internal/rpc":      {"internal/apierror", "transport"},
	"internal/apierror": nil,
	"report":            nil,
	"internal/sim":      {"internal/protocol", "internal/codec", "internal/history", "chord", "store"},
	"internal/protocol": {"internal/codec", "chord", "store"},
	"internal/history":  {"store"},
	"chord":             {"fingertable"},
	"internal/codec":    nil,
	"fingertable":       nil,
	"hashring":          nil,
	"store":             nil,
	"transport":         nil,

	"tests/failoverbench": {"internal/server"},
	"internal/testutil":   {"internal/history", "internal/server", "node"},
	"examples":            {"internal/testutil", "node"},
	"tests":               {"internal/testutil", "node"},
	"bench":               {"internal/testutil", "internal/cli/loadgen", "node", "hashring"},

	"internal/testutil/fakehost": {"internal/protocol/eventloop", "store"},
	"internal/testutil/fakepeer": {"internal/protocol", "chord"},

	"internal/testutil/fakecoordinator": {"internal/protocol", "store"},
}

func findImportViolations(file sourceFile) (violations []string) {
	var allowed []string
	known := isUnder(file.directory(), utilities...)
	for root, imports := range allowedImports {
		if isUnder(file.directory(), root) {
			allowed, known = append(append(allowed, root), imports...), true
			allowed = append(allowed, utilities...)
		}
	}
	if !known {
		return []string{fmt.Sprintf("%s is in no layer; add its directory to allowedImports", file.path)}
	}
	for _, spec := range file.syntax.Imports {
		if imported, inModule := strings.CutPrefix(importPath(spec), modulePrefix); inModule && !isUnder(imported, allowed...) {
			violations = append(violations, fmt.Sprintf("%s must not import %s", file.path, imported))
		}
	}
	return violations
}

func TestImportsPointOneWay(t *testing.T) {
	for _, file := range parseRepository(t) {
		for _, violation := range findImportViolations(file) {
			t.Error(violation)
		}
	}
}

func TestImportCheckCatchesPlantedViolations(t *testing.T) {
	for filePath, imported := range map[string]string{
		"internal/protocol/view/x.go": "transport",
		"internal/gateway/resp/x.go":  "internal/protocol/replica",
		"node/x.go":                   "internal/testutil/cluster",
		"node/y.go":                   "internal/protocol/peer",
		"internal/server/x.go":        "internal/admin",
		"internal/server/y.go":        "internal/kv",
		"internal/kv/x.go":            "node",
		"internal/admin/x.go":         "node",
		"store/x.go":                  "internal/protocol/view",
		"keyspace/x.go":               "internal/wake",
		"internal/unlisted/x.go":      "keyspace",
	} {
		file := parseSource(t, filePath, fmt.Sprintf("package x; import _ %q", modulePrefix+imported))
		if len(findImportViolations(file)) != 1 {
			t.Errorf("%s may import %s", filePath, imported)
		}
	}
}
