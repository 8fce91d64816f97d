//go:build unix && !linux

package cluster

import (
	"errors"
	"os/exec"
	"syscall"
)

func newCommand(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	return cmd
}

func isolate(*exec.Cmd) error { return errors.ErrUnsupported }

func mountOver(_, _ string) error { return errors.ErrUnsupported }
