//go:build unix

package cluster

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// CheckPartitionSupport returns an error if Partition cannot work on this machine.
func CheckPartitionSupport() error {
	if err := CheckNetworkSupport(); err != nil {
		return err
	}
	if _, err := exec.LookPath("nft"); err != nil {
		return errors.New("partitions need nft from the package nftables")
	}
	return nil
}

// Partition drops every packet from some hosts to others, until Heal. The rules are at
// the receivers, so that a sender gets no error.
func (n *Network) Partition(from, to []*Host) error {
	var rules strings.Builder
	fmt.Fprintf(&rules, "table inet %s { chain input { type filter hook input priority 0;\n", n.name())
	for _, port := range n.ExemptPorts {
		fmt.Fprintf(&rules, "tcp dport %[1]d accept\ntcp sport %[1]d accept\n", port)
	}
	for _, h := range from {
		fmt.Fprintf(&rules, "ip saddr %v drop\nip6 saddr %v drop\n", h.IPv4, h.IPv6)
	}
	return applyRules(rules.String()+"}\n}", to)
}

// Heal undoes every Partition.
func (n *Network) Heal() error {
	// Only a table that exists can be deleted.
	return applyRules(fmt.Sprintf("add table inet %[1]s\ndelete table inet %[1]s", n.name()), n.hosts)
}

func applyRules(rules string, hosts []*Host) (err error) {
	for _, h := range hosts {
		err = errors.Join(err, h.runWithInput(rules, "nft", "-f", "-"))
	}
	return err
}
