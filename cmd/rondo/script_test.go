package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rondo/rondo/internal/testutil"
)

// scriptTimeout ends a script whose command never exits. The longest passing script
// takes well under a minute, even with the race detector.
const scriptTimeout = 5 * time.Minute

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"rondo": main}) }

// TestScripts runs the real program through testdata/*.txtar.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	if len(files) == 0 {
		t.Fatal("no scripts:", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			runScript(t, file)
		})
	}
}

// runScript gives each script its own deadline. The deadline of testscript.Run is
// shared by all scripts, and includes the time that they are queued.
func runScript(t *testing.T, file string) {
	params := newScriptParams(t)
	params.Files, params.Deadline = []string{file}, time.Now().Add(scriptTimeout)
	if deadline, ok := t.Deadline(); ok && deadline.Before(params.Deadline) {
		params.Deadline = deadline
	}
	testscript.RunT(inlineT{t}, params)
}

// inlineT makes testscript run a script synchronously, not in a parallel subtest.
type inlineT struct{ *testing.T }

func (t inlineT) Run(_ string, script func(testscript.T)) { script(t) }
func (inlineT) Parallel()                                 {}
func (inlineT) Verbose() bool                             { return testing.Verbose() }

func newScriptParams(t *testing.T) testscript.Params {
	closedAddr := reserveClosedAddr(t)
	return testscript.Params{
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// No script may use the default port, where a developer's own ring may run.
			env.Setenv("RONDO_LISTEN", "127.0.0.1:0")
			env.Setenv("RONDO_PEER", closedAddr)
			env.Setenv("CLOSED_ADDR", closedAddr)
			env.Values[serversKey{}] = map[string]*server{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":              rejectNegation(assertExitCode),
			"retry-until":        rejectNegation(retryUntilExitCode),
			"capture":            rejectNegation(captureVariable),
			"fill":               rejectNegation(fillFile),
			"spawn":              rejectNegation(spawnServer),
			"wait-output":        rejectNegation(waitForOutput),
			"peer":               rejectNegation(startPeer),
			"signal":             rejectNegation(signalServer),
			"wait-exit":          rejectNegation(waitForExit),
			"create-certificate": rejectNegation(createCertificate),
			"http":               rejectNegation(sendHTTPRequest),
			"post":               rejectNegation(sendHTTPPost),
			"resp":               rejectNegation(sendRESPCommands),
			"upload":             rejectNegation(uploadAcrossSignal),
			"list-files":         rejectNegation(listFiles),
			"newer-peer":         rejectNegation(startNewerPeer),
		},
	}
}

// reserveClosedAddr returns an address that refuses connections. It is the local address
// of an open connection, so no other process can bind its port during the test.
func reserveClosedAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

func rejectNegation(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		command(ts, args)
	}
}

func getProcessExitCode(ts *testscript.TestScript, err error) string {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return strconv.Itoa(exit.ExitCode())
	}
	ts.Check(err)
	return "0"
}

// waitUntil is testutil.WaitUntilTrue for a script, which has no testing.TB.
func waitUntil(ts *testscript.TestScript, condition func() bool) {
	ctx, cancel := context.WithTimeout(context.Background(), testutil.Timeout)
	defer cancel()
	ts.Check(testutil.Poll(ctx, func() error {
		if condition() {
			return nil
		}
		return fmt.Errorf("timed out after %v", testutil.Timeout)
	}))
}

// "exits CODE PROGRAM ARGS..." runs the program and expects exit code CODE.
func assertExitCode(ts *testscript.TestScript, args []string) {
	if code := getProcessExitCode(ts, ts.Exec(args[1], args[2:]...)); code != args[0] {
		ts.Fatalf("exit code %s, expected %s", code, args[0])
	}
}

// "retry-until CODE PROGRAM ARGS..." reruns the program until it exits with CODE.
func retryUntilExitCode(ts *testscript.TestScript, args []string) {
	waitUntil(ts, func() bool { return getProcessExitCode(ts, ts.Exec(args[1], args[2:]...)) == args[0] })
}

// "capture VARIABLE PATTERN" sets VARIABLE to PATTERN's first group in standard output.
func captureVariable(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s in stdout", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// "fill FILE COUNT TEXT" writes TEXT, which may contain Go escapes, COUNT times.
func fillFile(ts *testscript.TestScript, args []string) {
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[2], `"`, `\"`) + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), bytes.Repeat([]byte(text), count), 0o600))
}

// serversKey is the testscript value key of a script's background processes, by name.
type serversKey struct{}

type server struct {
	process *os.Process
	exited  chan struct{}
	err     error // set once exited is closed
}

func getServers(ts *testscript.TestScript) map[string]*server {
	return ts.Value(serversKey{}).(map[string]*server)
}

// "spawn NAME ARGS..." runs rondo in the background, writing NAME.out and
// NAME.log, which unlike those of "exec &" can be read while it runs.
func spawnServer(ts *testscript.TestScript, args []string) {
	name, command := args[0], exec.Command("rondo", args[1:]...)
	command.Dir = ts.MkAbs(".")
	for _, variable := range []string{"TMPDIR", "GOCOVERDIR", "GORACE", "RONDO_LISTEN", "RONDO_WEIGHT"} {
		command.Env = append(command.Env, variable+"="+ts.Getenv(variable))
	}
	command.Stdout, command.Stderr = createFile(ts, name+".out"), createFile(ts, name+".log")
	ts.Check(command.Start())

	s := &server{process: command.Process, exited: make(chan struct{})}
	getServers(ts)[name] = s
	go func() {
		s.err = command.Wait()
		close(s.exited)
	}()
	ts.Defer(func() {
		_ = s.process.Kill() // fails if it has exited
		<-s.exited
	})
}

func createFile(ts *testscript.TestScript, name string) *os.File {
	file, err := os.Create(ts.MkAbs(name))
	ts.Check(err)
	ts.Defer(func() { _ = file.Close() })
	return file
}

func (s *server) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// "wait-output NAME.out PATTERN", or NAME.log, waits until a spawned process writes a match.
func waitForOutput(ts *testscript.TestScript, args []string) {
	name, _, _ := strings.Cut(args[0], ".")
	pattern := regexp.MustCompile(args[1])
	waitUntil(ts, func() bool {
		if getServers(ts)[name].hasExited() {
			ts.Fatalf("%s exited:\n%s", name, ts.ReadFile(name+".log"))
		}
		return pattern.MatchString(ts.ReadFile(args[0]))
	})
}

// "peer NAME FLAGS..." starts a peer and waits until it serves. $NAME is then its
// address, which is $NAME_HOST followed by /p2p/$NAME_ID.
func startPeer(ts *testscript.TestScript, args []string) {
	name := args[0]
	spawnServer(ts, append([]string{name, "start"}, args[1:]...))
	waitForOutput(ts, []string{name + ".out", `\n`})
	addr := strings.TrimSpace(ts.ReadFile(name + ".out"))
	host, id, _ := strings.Cut(addr, "/p2p/")
	ts.Setenv(name, addr)
	ts.Setenv(name+"_HOST", host)
	ts.Setenv(name+"_ID", id)
}

// "signal INT NAME", or TERM or KILL, signals a spawned process.
func signalServer(ts *testscript.TestScript, args []string) {
	signals := map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "KILL": os.Kill}
	ts.Check(getServers(ts)[args[1]].process.Signal(signals[args[0]]))
}

// "wait-exit CODE NAME" waits for a spawned process to exit with CODE, which is -1 if it was killed.
func waitForExit(ts *testscript.TestScript, args []string) {
	s := getServers(ts)[args[1]]
	waitUntil(ts, s.hasExited)
	if code := getProcessExitCode(ts, s.err); code != args[0] {
		ts.Fatalf("exit code %s, expected %s:\n%s", code, args[0], ts.ReadFile(args[1]+".log"))
	}
}
