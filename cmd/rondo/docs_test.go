package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/testutil"
)

const repositoryDirectory = "../.."

var (
	fencedBlockPattern = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	// A console command has a prompt, an optional comment, and then its output.
	consoleCommandPattern = regexp.MustCompile(`(?m)^\$ (.*?)(?: +# .*)?\n((?:[^$\n].*\n)*)`)
	// These build or test Rondo, which takes minutes.
	developerCommandPattern = regexp.MustCompile(`^(go (test|install) |\.ci/)`)
	repositoryPathPattern   = regexp.MustCompile(`(\./|\.ci/)\w[\w/-]*`)
	// The marker depends on a record's index in the export.
	exportMarkerSuffix = regexp.MustCompile(`(,"more":true|,"total":\d+)?\}$`)
	examplePortPattern = regexp.MustCompile(`(:|/tcp/|-p )(74\d\d|6379)\b`)
)

// TestDocsExamples turns each example into a script, and runs it.
func TestDocsExamples(t *testing.T) {
	for _, page := range []string{"README.md", "docs/cli.md", "docs/http.md", "docs/redis.md"} {
		blocks := fencedBlockPattern.FindAllStringSubmatch(readPage(t, page), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no examples", page)
		}
		for i, block := range blocks {
			t.Run(fmt.Sprint(filepath.Base(page), "#", i+1), func(t *testing.T) {
				t.Parallel()
				switch language, text := block[1], block[2]; language {
				case "console":
					runExample(t, buildConsoleScript(t, text))
				case "json":
					runExample(t, buildBackupScript(text))
				case "toml":
					checkConfig(t, text)
				default:
					t.Errorf("unsupported example language %q", language)
				}
			})
		}
	}
}

func TestDocsNameEveryCommandAndFlag(t *testing.T) {
	page := readPage(t, "docs/cli.md")
	documented, known := regexp.MustCompile(`--[a-z][a-z-]*`).FindAllString(page, -1), []string{"--help"}
	for _, command := range newCommands() {
		if !command.Hidden && !regexp.MustCompile("`"+command.Name+"[ `]").MatchString(page) {
			t.Errorf("the command %s is missing", command.Name)
		}
		for _, flag := range command.Flags {
			known = append(known, getFlagName(flag))
			hasOwnPage := command.Name == "plan" || command.Name == "sim"
			if !hasOwnPage && !slices.Contains(documented, getFlagName(flag)) {
				t.Errorf("%s of %s is missing", getFlagName(flag), command.Name)
			}
		}
	}
	for _, name := range documented {
		if !slices.Contains(known, name) {
			t.Errorf("no command has %s", name)
		}
	}
}

func readPage(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join(repositoryDirectory, page))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// exampleFiles are the files that the examples assume. They configure the clients to
// fail on an error, and valkey-cli to format its output as on a terminal.
const exampleFiles = `
-- password --
open-sesame
-- .curlrc --
fail
silent
show-error
-- .bashrc --
valkey-cli() { command valkey-cli -e --no-raw -p 6379 "$@"; }
redis-cli() { valkey-cli "$@"; }
`

const exampleSetup = `env HOME=$WORK BASH_ENV=$WORK/.bashrc RONDO_LISTEN=127.0.0.1:7400 RONDO_PEER=127.0.0.1:7400
create-certificate cert.pem key.pem
cp cert.pem ca.pem
`

// runExample rewrites hosts to loopback, and ports to free ones, so that it avoids a developer's own ring.
func runExample(t *testing.T, script string) {
	script = strings.NewReplacer("0.0.0.0", "127.0.0.1", "a.example", "127.0.0.1", "b.example", "127.0.0.1").
		Replace(exampleSetup + script + exampleFiles)
	ports := map[string]string{}
	script = examplePortPattern.ReplaceAllStringFunc(script, func(match string) string {
		parts := examplePortPattern.FindStringSubmatch(match)
		if ports[parts[2]] == "" {
			_, ports[parts[2]], _ = strings.Cut(testutil.FreeAddress(), ":")
		}
		return parts[1] + ports[parts[2]]
	})
	runScript(t, writeTempFile(t, "script.txtar", script))
}

func writeTempFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func buildConsoleScript(t *testing.T, text string) string {
	if unmatched := consoleCommandPattern.ReplaceAllString(text, ""); unmatched != "" {
		t.Fatalf("%q belongs to no command", unmatched)
	}
	var script strings.Builder
	if !strings.Contains(text, "rondo start") && !strings.Contains(text, "rondo demo") {
		script.WriteString("peer P --resp 127.0.0.1:6379\n")
	}
	for i, match := range consoleCommandPattern.FindAllStringSubmatch(text, -1) {
		command, output := strings.Replace(match[1], "go run ./cmd/rondo", "rondo", 1), "stdout"
		switch {
		case developerCommandPattern.MatchString(command):
			checkPaths(t, command)
		case strings.HasPrefix(command, "rondo start"):
			fmt.Fprintf(&script, "peer P%d%s\n", i, strings.TrimSuffix(strings.TrimPrefix(command, "rondo start"), "&"))
			output = fmt.Sprintf("P%d.out", i)
		case strings.HasPrefix(command, "rondo demo"):
			fmt.Fprintf(&script, "spawn demo%s --listen 127.0.0.1:7400\nwait-output demo.out Ctrl-C\n", strings.TrimPrefix(command, "rondo"))
			output = "demo.out"
		default:
			requirePrograms(t, command)
			fmt.Fprintf(&script, "exec bash -c %s\n", quoteScriptArg(command))
		}
		if match[2] != "" {
			pattern := strings.NewReplacer("…", ".*", "\n", `\n`).Replace(regexp.QuoteMeta(strings.TrimSpace(match[2])))
			fmt.Fprintf(&script, "cp %s printed\ngrep %s printed\n", output, quoteScriptArg(`\A`+pattern+`\n?\z`))
		}
	}
	return script.String()
}

func quoteScriptArg(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func checkPaths(t *testing.T, command string) {
	for _, path := range repositoryPathPattern.FindAllString(command, -1) {
		if _, err := os.Stat(filepath.Join(repositoryDirectory, path)); err != nil {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func requirePrograms(t *testing.T, command string) {
	for word, program := range map[string]string{"": "bash", "curl ": "curl", "-cli ": "valkey-cli"} {
		if strings.Contains(command, word) {
			testutil.RequireProgram(t, program)
		}
	}
}

// buildBackupScript checks that records are unchanged after an import and an export.
func buildBackupScript(records string) string {
	script := "peer P\nexec rondo import records\nexec rondo export\n"
	for record := range strings.Lines(records) {
		fields := exportMarkerSuffix.ReplaceAllString(strings.TrimSpace(record), "")
		script += "stdout " + quoteScriptArg("^"+regexp.QuoteMeta(fields)+`,"(more":true|total":\d+)\}$`) + "\n"
	}
	return script + "-- records --\n" + records
}

// checkConfig does not start the peer, as the file names real directories and hosts.
func checkConfig(t *testing.T, text string) {
	app := newApp()
	app.Command("start").Action = func(context.Context, *cli.Command) error { return nil }
	if err := runApp(t.Context(), app, []string{"start", "--config", writeTempFile(t, "rondo.toml", text)}); err != nil {
		t.Error(err)
	}
}
