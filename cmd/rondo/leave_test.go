//go:build unix

package main

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
)

// The listener never responds, so the command is still running when the signal arrives.
func TestInterruptedLeaveReportsItsOutcome(t *testing.T) {
	listener := testutil.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "rondo", "leave", "--peer", listener.Addr().String())
	command.Stderr = &stderr
	testutil.RequireNoError(t, command.Start())
	conn := testutil.Must(listener.Accept())(t)
	defer conn.Close()

	testutil.RequireNoError(t, command.Process.Signal(os.Interrupt))
	_ = command.Wait() // the exit code is checked below
	testutil.AssertEqual(t, "the exit code", command.ProcessState.ExitCode(), exitUnavailable)
	assertContains(t, stderr.String(), "interrupted")
}
