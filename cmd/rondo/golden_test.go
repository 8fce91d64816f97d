package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"
)

const goldenDirectory = "testdata/golden"

var updateGolden = flag.Bool("update", false, "regenerate the golden files in "+goldenDirectory)

// A snapshot maps each section title of a golden file to the section's lines.
type snapshot map[string][]string

// addLines merges lines into a section, which stays sorted and free of duplicates.
func (s snapshot) addLines(title string, lines ...string) {
	s[title] = slices.Compact(slices.Sorted(slices.Values(append(s[title], lines...))))
}

// compareGolden compares actual with name.golden, or rewrites that file with -update.
func compareGolden(t *testing.T, name string, actual snapshot) {
	t.Helper()
	if t.Failed() {
		return // actual is incomplete
	}
	var text []byte
	for _, title := range slices.Sorted(maps.Keys(actual)) {
		text = fmt.Appendf(text, "== %s\n%s\n", title, strings.Join(actual[title], "\n"))
	}
	path := filepath.Join(goldenDirectory, name+".golden")
	if *updateGolden {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expected, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if difference := diff.Diff(path, expected, "actual", text); difference != nil {
		t.Errorf("%s\nIf this change is intended, run: go test ./cmd/rondo -run Golden -update", difference)
	}
}

// runGoldenScript runs name.txtar, and returns the output of its record-* commands.
func runGoldenScript(t *testing.T, name string) snapshot {
	actual, params := snapshot{}, newScriptParams(t)
	params.Files, params.Deadline = []string{filepath.Join(goldenDirectory, name+".txtar")}, time.Now().Add(scriptTimeout)
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		// With -race, each of the many short commands would otherwise sleep 1 s at exit.
		env.Setenv("GORACE", "atexit_sleep_ms=0 "+env.Getenv("GORACE"))
		return setup(env)
	}
	maps.Copy(params.Cmds, map[string]func(*testscript.TestScript, bool, []string){
		"record-help":    rejectNegation(actual.recordHelp),
		"record-json":    rejectNegation(actual.recordJSON),
		"record-http":    rejectNegation(actual.recordHTTP),
		"record-enums":   rejectNegation(actual.recordEnums),
		"record-metrics": rejectNegation(actual.recordMetrics),
		"record-disk":    rejectNegation(actual.recordDisk),
	})
	testscript.RunT(inlineT{t}, params)
	return actual
}

func TestGoldenHelp(t *testing.T) {
	t.Parallel()
	compareGolden(t, "help", runGoldenScript(t, "help"))
}

// "record-help" records the help of the root and of every command, hidden ones included.
func (s snapshot) recordHelp(ts *testscript.TestScript, _ []string) {
	invocations := [][]string{{"--help"}}
	for _, command := range newCommands() {
		invocations = append(invocations, []string{"help", command.Name})
	}
	for _, args := range invocations {
		ts.Check(ts.Exec("rondo", args...))
		s["rondo "+strings.Join(args, " ")] = []string{strings.TrimSuffix(ts.ReadFile("stdout"), "\n")}
	}
}

func TestGoldenMetrics(t *testing.T) {
	t.Parallel()
	compareGolden(t, "metrics", runGoldenScript(t, "metrics"))
}

var (
	metricCommentPattern = regexp.MustCompile(`^# (HELP|TYPE) (\S+) (.*)`)
	metricLabelPattern   = regexp.MustCompile(`\w+="[^"]*"`)
)

// "record-metrics" records the name, type, help and labels of each metric in the
// HTTP response on stdout. It skips go_* and process_*, which depend on the platform.
func (s snapshot) recordMetrics(ts *testscript.TestScript, _ []string) {
	_, _, body := parseResponse(ts)
	var name string
	for line := range strings.Lines(body) {
		entries := metricLabelPattern.FindAllString(line, -1)
		if match := metricCommentPattern.FindStringSubmatch(line); match != nil {
			name, entries = match[2], []string{match[1] + " " + match[3]}
		}
		if !strings.HasPrefix(name, "go_") && !strings.HasPrefix(name, "process_") {
			s.addLines(name, entries...)
		}
	}
}
