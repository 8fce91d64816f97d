//go:build unix

package cluster

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
)

// CheckNetworkSupport returns an error if NewOnNetwork cannot work on this machine.
func CheckNetworkSupport() error {
	for _, tool := range [][2]string{{"ip", "iproute2"}, {"nsenter", "util-linux"}} {
		if _, err := exec.LookPath(tool[0]); err != nil {
			return fmt.Errorf("network namespaces need Linux, and %s from the package %s", tool[0], tool[1])
		}
	}
	if os.Getenv(isolatedVariable) == "" {
		return errors.New("network namespaces need Linux, and root with the right to create them")
	}
	return nil
}

var networkCount atomic.Int32

// A Network is a bridge with hosts on it. Its namespaces have no names, so they
// end with this process. It is not safe for concurrent use.
type Network struct {
	// LocalHost is the host of this process.
	LocalHost *Host
	// ExemptPorts are TCP ports that no Partition affects.
	ExemptPorts []uint16

	number int
	hosts  []*Host
}

// A Host is a network namespace.
type Host struct {
	IPv4, IPv6 netip.Addr

	namespaceProcess *exec.Cmd // holds the namespace open; nil for this process's own
}

// newNetwork returns a network that has only this process on it.
func newNetwork() (*Network, error) {
	if err := CheckNetworkSupport(); err != nil {
		return nil, err
	}
	n := &Network{number: int(networkCount.Add(1))}
	n.LocalHost = n.nextHost()
	return n, n.LocalHost.runIPCommands("link add "+n.name()+" address 02:00:00:00:00:01 type bridge", n.LocalHost.formatLinkUpCommands(n.name()))
}

func (n *Network) name() string { return "rondo" + strconv.Itoa(n.number) }

func (n *Network) nextHost() *Host {
	index := len(n.hosts) + 1
	h := &Host{
		IPv4: netip.AddrFrom4([4]byte{10, 77, byte(n.number), byte(index)}),
		IPv6: netip.MustParseAddr(fmt.Sprintf("fd77:%x::%x", n.number, index)),
	}
	n.hosts = append(n.hosts, h)
	return h
}

// AddHost connects a new host.
func (n *Network) AddHost() (*Host, error) {
	namespaceProcess := newCommand("sleep", "infinity")
	if err := isolate(namespaceProcess); err != nil {
		return nil, err
	}
	if err := namespaceProcess.Start(); err != nil {
		return nil, err
	}
	h := n.nextHost()
	h.namespaceProcess = namespaceProcess
	port := fmt.Sprintf("%sp%d", n.name(), len(n.hosts))
	err := n.LocalHost.runIPCommands(
		fmt.Sprintf("link add %s type veth peer name eth0 netns %d", port, namespaceProcess.Process.Pid),
		fmt.Sprintf("link set %s master %s up", port, n.name()))
	if err != nil {
		return nil, err
	}
	return h, h.runIPCommands("link set lo up", h.formatLinkUpCommands("eth0"))
}

// Close removes the hosts and the bridge.
func (n *Network) Close() error {
	for _, h := range n.hosts[1:] {
		_ = h.namespaceProcess.Process.Kill()
		_ = h.namespaceProcess.Wait() // it only reports the kill signal
	}
	return n.LocalHost.runIPCommands("link delete " + n.name())
}

// formatLinkUpCommands returns the ip commands that give a device the host's addresses.
func (h *Host) formatLinkUpCommands(device string) string {
	return fmt.Sprintf("address add %[1]v/24 dev %[3]s\naddress add %[2]v/64 dev %[3]s nodad\nlink set %[3]s up", h.IPv4, h.IPv6, device)
}

func (h *Host) runIPCommands(lines ...string) error {
	return h.runWithInput(strings.Join(lines, "\n"), "ip", "-batch", "-")
}

func (h *Host) runWithInput(input, name string, args ...string) error {
	cmd := h.newCommand(name, args...)
	cmd.Stdin = strings.NewReader(input + "\n")
	return runCommand(cmd)
}

// newCommand returns a command that runs on the host, or in this process's namespace if h is nil.
func (h *Host) newCommand(name string, args ...string) *exec.Cmd {
	if h == nil || h.namespaceProcess == nil {
		return newCommand(name, args...)
	}
	return newCommand("nsenter", append([]string{"--net", "--target", strconv.Itoa(h.namespaceProcess.Process.Pid), name}, args...)...)
}
