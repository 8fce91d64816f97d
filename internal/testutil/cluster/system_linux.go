package cluster

import (
	"os/exec"
	"syscall"
)

// newCommand returns a command that is killed when this process exits.
func newCommand(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// isolate gives a command new network and mount namespaces.
func isolate(cmd *exec.Cmd) error {
	cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS
	_, err := exec.LookPath("ip") // without it, not even loopback would work
	return err
}

func mountOver(target, source string) error {
	return syscall.Mount(source, target, "", syscall.MS_BIND, "")
}
