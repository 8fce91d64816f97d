//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// readyPollInterval is short enough for start-up times to be measured.
	readyPollInterval = 5 * time.Millisecond
	// logTailBytes is how many bytes of a log an error includes.
	logTailBytes = 2000
)

// A process is a server that ends with the scope that started it.
type process struct {
	cmd      *exec.Cmd
	out, log string // files
	exited   chan struct{}
}

// newCommand returns a command that is killed when this program exits, and has default settings.
func (h *harness) newCommand(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.ctx, name, args...)
	cmd.Dir, cmd.SysProcAttr = h.directory, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "RONDO_") || strings.HasPrefix(v, "ETCD_")
	})
	return cmd
}

// runCommand runs a command to completion, and returns its standard output.
func (h *harness) runCommand(name string, args ...string) []byte {
	out, err := h.newCommand(name, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, bytes.TrimSpace(exit.Stderr))
	}
	return must(out, err)
}

func (h *harness) startProcess(name string, args ...string) *process {
	out, log := must(os.CreateTemp(h.directory, "out")), must(os.CreateTemp(h.directory, "log"))
	defer func() { _, _ = out.Close(), log.Close() }()
	p := &process{cmd: h.newCommand(name, args...), out: out.Name(), log: log.Name(), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = out, log
	abortOnError(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // it is mostly killed
		close(p.exited)
	}()
	h.addCleanup(func() { p.stop(syscall.SIGKILL) })
	return p
}

func (p *process) stop(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // it may have ended
	select {
	case <-p.exited:
	case <-time.After(waitTimeout):
		p.stop(syscall.SIGKILL)
	}
}

// waitUntil polls until the process is ready.
func (h *harness) waitUntil(p *process, ready func() bool) {
	for deadline := time.Now().Add(waitTimeout); !ready(); h.sleep(readyPollInterval) {
		select {
		case <-p.exited:
		default:
			if time.Now().Before(deadline) {
				continue
			}
		}
		log := append(must(os.ReadFile(p.out)), must(os.ReadFile(p.log))...)
		abortOnError(fmt.Errorf("%v did not become ready:\n%s", p.cmd, log[max(0, len(log)-logTailBytes):]))
	}
}

// waitForAddress waits for the line that a peer prints once it serves.
func (h *harness) waitForAddress(p *process) (line string) {
	h.waitUntil(p, func() (isComplete bool) {
		line, _, isComplete = strings.Cut(string(must(os.ReadFile(p.out))), "\n")
		return isComplete
	})
	return line
}
