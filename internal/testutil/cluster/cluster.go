//go:build unix

package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

const (
	hostPort = 7400
	keyFile  = "ring.key"
	// logTailLines is the number of lines of each log that a failed test prints.
	logTailLines = 25
)

// A Cluster is a set of peers with a temporary directory for their files. It is not safe for concurrent use.
type Cluster struct {
	Peers   []*Peer
	Command []string // replaces "rondo start"; must accept its flags and print its address
	Flags   []string // of every peer
	Network *Network // nil on loopback
	RingKey []byte   // nil on loopback

	directory string
}

// New returns a cluster whose peers listen on loopback.
func New() (*Cluster, error) {
	if BinaryPath() == "" {
		return nil, errors.New("a cluster works only within cluster.Main")
	}
	directory, err := os.MkdirTemp("", "cluster-")
	return &Cluster{directory: directory}, err
}

// NewOnNetwork returns a cluster with a ring key, with one network namespace per peer.
func NewOnNetwork() (*Cluster, error) {
	c, err := New()
	if err != nil {
		return nil, err
	}
	key := []byte(node.NewRingKey())
	if err := os.WriteFile(c.Path(keyFile), key, 0o600); err != nil {
		return nil, err
	}
	c.RingKey, err = node.ParseRingKey(key)
	if err != nil {
		return nil, err
	}
	c.Network, err = newNetwork()
	return c, err
}

// Path returns the path of name in the cluster's directory, which Close removes.
func (c *Cluster) Path(name string) string { return filepath.Join(c.directory, name) }

func (c *Cluster) buildEnvironment() []string {
	if c.RingKey == nil {
		return os.Environ()
	}
	return append(os.Environ(), "RONDO_RING_KEY_FILE="+c.Path(keyFile))
}

// Add returns peers that are not started yet, and have no bootstrap address.
func (c *Cluster) Add(count int) (added []*Peer, err error) {
	for range count {
		name := fmt.Sprintf("peer%d", len(c.Peers))
		p := &Peer{Name: name, Data: c.Path(name), Listen: testutil.FreeAddress(), cluster: c}
		if c.Network != nil {
			p.Host, err = c.Network.AddHost()
			if err != nil {
				return nil, err
			}
			p.Listen = netip.AddrPortFrom(p.Host.IPv4, hostPort).String()
		}
		c.Peers, added = append(c.Peers, p), append(added, p)
	}
	return added, nil
}

// AddAndStart starts new peers concurrently, and waits until they are ready. They join
// through the first running peer, or the first of them founds the ring.
func (c *Cluster) AddAndStart(ctx context.Context, count int) ([]*Peer, error) {
	added, err := c.Add(count)
	if err != nil {
		return nil, err
	}
	seed := append(c.RunningPeers(), added...)[0]
	for _, p := range added {
		if p != seed {
			p.Bootstrap = []string{seed.Listen}
		}
	}
	return added, Start(ctx, added...)
}

// Start starts peers concurrently, and waits until they are ready.
func Start(ctx context.Context, peers ...*Peer) error {
	if err := ForEach(peers, (*Peer).Start); err != nil {
		return err
	}
	return ForEach(peers, func(p *Peer) error { return p.WaitUntilReady(ctx) })
}

// ForEach calls action for each peer in order, and stops at the first error.
func ForEach(peers []*Peer, action func(*Peer) error) error {
	for _, p := range peers {
		if err := action(p); err != nil {
			return err
		}
	}
	return nil
}

// RunningPeers returns the peers that have a process.
func (c *Cluster) RunningPeers() []*Peer {
	return slices.DeleteFunc(slices.Clone(c.Peers), func(p *Peer) bool { return !p.IsRunning() })
}

// ListAddresses returns the peers' listen addresses.
func ListAddresses(peers ...*Peer) (addresses []string) {
	for _, p := range peers {
		addresses = append(addresses, p.Listen)
	}
	return addresses
}

// Dial returns a client with peers as its seeds.
func (c *Cluster) Dial(ctx context.Context, peers ...*Peer) (node.Node, error) {
	return node.Dial(ctx, node.DialConfig{Peers: ListAddresses(peers...), RingKey: c.RingKey})
}

// A Result holds a command's output and exit code.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// RunCommand runs a client command through entryPeer. A nonzero exit code is not an error.
func (c *Cluster) RunCommand(ctx context.Context, entryPeer *Peer, stdin io.Reader, args ...string) (Result, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, BinaryPath(), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	cmd.Env = append(c.buildEnvironment(), "RONDO_PEER="+entryPeer.Listen)
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return Result{}, fmt.Errorf("rondo %s: %w\n%s", args[0], err, stderr.String())
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, nil
}

// CheckUnexpectedExits returns an error if a peer has exited without a call of Kill or Wait.
func (c *Cluster) CheckUnexpectedExits() (err error) {
	for _, p := range c.Peers {
		if p.process != nil && !p.IsRunning() && !p.process.exitExpected {
			err = errors.Join(err, fmt.Errorf("%s exited unexpectedly", p.Name), p.process.err)
		}
	}
	return err
}

// Logs returns the tail of each peer's log, or everything from its first panic.
func (c *Cluster) Logs() string {
	var logs strings.Builder
	for _, p := range c.Peers {
		lines := strings.SplitAfter(p.Log(), "\n")
		from := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "panic: ") })
		if from < 0 {
			from = max(0, len(lines)-1-logTailLines)
		}
		fmt.Fprintf(&logs, "--- %s, %v at %s\n%s", p.Name, p.ID, p.Listen, strings.Join(lines[from:], ""))
	}
	return logs.String()
}

// Close kills the peers, and removes their files and their network.
func (c *Cluster) Close() (err error) {
	for _, p := range c.RunningPeers() {
		_ = p.Kill() // it may have just exited
	}
	if c.Network != nil {
		err = c.Network.Close()
	}
	return errors.Join(err, os.RemoveAll(c.directory))
}
