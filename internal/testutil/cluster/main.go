//go:build unix

package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// These environment variables pass the setup from the outer process to the inner one.
const (
	binaryVariable   = "CLUSTER_BINARY"
	isolatedVariable = "CLUSTER_ISOLATED"
)

const rondoPackage = "github.com/rondo/rondo/cmd/rondo"

// Main builds rondo, runs this program again to call run, and exits with its result.
//
// The outer process cleans up even after a panic. If it has the privileges, it
// gives the inner one its own network namespace, so that no packet or firewall rule
// can affect the machine's.
func Main(run func() int) {
	if os.Getenv(binaryVariable) != "" {
		exitOnError(enableLoopback())
		os.Exit(run())
	}
	code, err := supervise()
	exitOnError(err)
	os.Exit(code)
}

func exitOnError(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func enableLoopback() error {
	if os.Getenv(isolatedVariable) == "" {
		return nil
	}
	return runCommand(newCommand("ip", "link", "set", "lo", "up"))
}

func supervise() (code int, err error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	tempDirectory, err := os.MkdirTemp("", "rondo-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(tempDirectory)) }()
	binary := filepath.Join(tempDirectory, "rondo")
	if err := runCommand(exec.Command("go", "build", "-o", binary, rondoPackage)); err != nil {
		return 0, err
	}
	inner, err := startInner(binary, true)
	if err != nil {
		inner, err = startInner(binary, false)
	}
	if err != nil {
		return 0, err
	}
	exited := make(chan error, 1)
	go func() { exited <- inner.Wait() }()
	for {
		select {
		case s := <-signals:
			_ = inner.Process.Signal(s) // it may have just exited
		case err := <-exited:
			// Peers are in its group, and outlive it if it exits before closing them.
			_ = syscall.Kill(-inner.Process.Pid, syscall.SIGKILL)
			if code := inner.ProcessState.ExitCode(); code >= 0 {
				return code, nil
			}
			return 0, err
		}
	}
}

func startInner(binary string, isolated bool) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	inner := newCommand(self, os.Args[1:]...)
	inner.Stdout, inner.Stderr, inner.SysProcAttr.Setpgid = os.Stdout, os.Stderr, true
	// A developer's own settings must not reach these peers.
	inner.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "RONDO_") })
	inner.Env = append(inner.Env, binaryVariable+"="+binary, "TMPDIR="+filepath.Dir(binary))
	if isolated {
		if err := isolate(inner); err != nil {
			return nil, err
		}
		inner.Env = append(inner.Env, isolatedVariable+"=true")
	}
	return inner, inner.Start()
}

// runCommand runs a command, and includes its output in the error.
func runCommand(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, out)
	}
	return nil
}

// BinaryPath returns the rondo binary that Main has built.
func BinaryPath() string { return os.Getenv(binaryVariable) }
