//go:build unix

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rondo/rondo/keyspace"
)

// readyPollInterval is short enough for start-up times to be measured with WaitUntilReady.
const readyPollInterval = 2 * time.Millisecond

const pauseTimeout = 5 * time.Second

// A Peer holds the settings of "rondo start", and its latest process. The settings may be
// changed between starts. It is not safe for concurrent use.
type Peer struct {
	Name      string
	Data      string
	Memory    bool     // pass --memory instead of --data
	Listen    string   // host:port
	Bootstrap []string // addresses
	Flags     []string // additional flags
	Stderr    *os.File // if not nil, replaces the file that Log reads
	Host      *Host    // nil for this process's network namespace

	// WaitUntilReady sets these.
	Addr string
	ID   keyspace.PeerID

	cluster *Cluster
	process *process
}

type process struct {
	*os.Process
	exited       chan struct{}
	err          error // set once exited is closed
	exitExpected bool  // Kill or Wait was called
}

// Start launches the peer, and does not wait for it.
func (p *Peer) Start() error {
	if p.IsRunning() {
		return fmt.Errorf("%s is already running", p.Name)
	}
	out, err := os.Create(p.filePath(".addr"))
	if err != nil {
		return err
	}
	defer out.Close()
	log, err := os.OpenFile(p.filePath(".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	args := p.buildArgs()
	cmd := p.Host.newCommand(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Env = out, log, p.cluster.buildEnvironment()
	if p.Stderr != nil {
		cmd.Stderr = p.Stderr
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	launched := &process{Process: cmd.Process, exited: make(chan struct{})}
	p.process = launched
	go func() {
		launched.err = cmd.Wait()
		close(launched.exited)
	}()
	return nil
}

func (p *Peer) buildArgs() []string {
	command := p.cluster.Command
	if command == nil {
		command = []string{BinaryPath(), "start"}
	}
	args := []string{"--listen", p.Listen, "--data", p.Data}
	if p.Memory {
		args = []string{"--listen", p.Listen, "--memory"}
	}
	for _, address := range p.Bootstrap {
		args = append(args, "--bootstrap", address)
	}
	return slices.Concat(command, args, p.cluster.Flags, p.Flags)
}

func (p *Peer) filePath(extension string) string { return p.cluster.Path(p.Name + extension) }

// WaitUntilReady waits until the peer has printed its address.
func (p *Peer) WaitUntilReady(ctx context.Context) error {
	for {
		out, err := os.ReadFile(p.filePath(".addr"))
		if err != nil {
			return err
		}
		if line, isComplete := strings.CutSuffix(string(out), "\n"); isComplete {
			_, id, _ := strings.Cut(line, "/p2p/")
			p.Addr = line
			return p.ID.UnmarshalText([]byte(id))
		}
		select {
		case <-time.After(readyPollInterval):
		case <-p.process.exited:
			return errors.Join(fmt.Errorf("%s exited before it was ready", p.Name), p.Wait(ctx))
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w", p.Name, context.Cause(ctx))
		}
	}
}

// PID returns the ID of the latest process.
func (p *Peer) PID() int { return p.process.Pid }

// IsRunning reports whether the process exists. It may be paused.
func (p *Peer) IsRunning() bool {
	if p.process == nil {
		return false
	}
	select {
	case <-p.process.exited:
		return false
	default:
		return true
	}
}

// Wait waits for the process to exit. Unless the exit code is 0, the error wraps an *exec.ExitError.
func (p *Peer) Wait(ctx context.Context) error {
	select {
	case <-p.process.exited:
	case <-ctx.Done():
		return fmt.Errorf("%s has not exited: %w", p.Name, context.Cause(ctx))
	}
	p.process.exitExpected = true
	if p.process.err != nil {
		return fmt.Errorf("%s: %w", p.Name, p.process.err)
	}
	return nil
}

// Interrupt sends SIGINT. It does not wait.
func (p *Peer) Interrupt() error { return p.sendSignal(syscall.SIGINT) }

// Terminate sends SIGTERM. It does not wait.
func (p *Peer) Terminate() error { return p.sendSignal(syscall.SIGTERM) }

// Hangup sends SIGHUP.
func (p *Peer) Hangup() error { return p.sendSignal(syscall.SIGHUP) }

// Stop is Interrupt and then Wait.
func (p *Peer) Stop(ctx context.Context) error {
	if err := p.Interrupt(); err != nil {
		return err
	}
	return p.Wait(ctx)
}

// Kill sends SIGKILL, and waits for the process to exit.
func (p *Peer) Kill() error {
	if err := p.sendSignal(syscall.SIGKILL); err != nil {
		return err
	}
	p.process.exitExpected = true
	<-p.process.exited
	return nil
}

// Pause sends SIGSTOP. The process keeps its connections.
func (p *Peer) Pause() error {
	if err := p.sendSignal(syscall.SIGSTOP); err != nil {
		return err
	}
	// Its threads run until each has received the signal. A process that was already
	// stopped reports nothing, so the wait is bounded.
	for startedAt := time.Now(); time.Since(startedAt) < pauseTimeout; time.Sleep(readyPollInterval) {
		if pid, err := syscall.Wait4(p.process.Pid, nil, syscall.WUNTRACED|syscall.WNOHANG, nil); pid > 0 || err != nil {
			return err
		}
	}
	return nil
}

// Resume sends SIGCONT.
func (p *Peer) Resume() error { return p.sendSignal(syscall.SIGCONT) }

func (p *Peer) sendSignal(s syscall.Signal) error {
	if !p.IsRunning() {
		return fmt.Errorf("%s is not running", p.Name)
	}
	return p.process.Signal(s)
}

// Log returns what all of the peer's processes have written to standard error.
func (p *Peer) Log() string {
	log, _ := os.ReadFile(p.filePath(".log")) // there is none before the first start
	return string(log)
}
