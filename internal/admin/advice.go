package admin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
)

// A diagnosis lists the faults of a ring, or those that one peer knows.
type diagnosis struct {
	convergence.Redundancy
	degraded bool
	copies   int
	memory   bool
	missing  []report.MissingPeer
	readOnly bool
	// running has the state of each ring member that responds.
	running map[keyspace.PeerID]health.State
	relays  []report.Relay
	// describePeers formats peers with their addresses. isReplaced reports whether a running peer has those of id.
	describePeers func(...keyspace.PeerID) string
	isReplaced    func(id keyspace.PeerID) bool
}

// buildAdvice returns the operator's next steps, the most urgent first. A command always ends its sentence,
// after a colon, so that it can be copied.
func (d *diagnosis) buildAdvice() []string {
	return append([]string{}, slices.Concat(d.describeImpact(), d.adviseOnAwaited(), d.adviseOnMissing(), d.adviseOnDisks(), d.adviseOnRelays())...)
}

func (d *diagnosis) describeImpact() (advice []string) {
	if d.Unavailable > 0 {
		advice = append(advice, fmt.Sprintf("%s of the ring is unavailable.", formatShare(d.Unavailable)))
	} else if d.degraded {
		advice = append(advice, fmt.Sprintf("%s of the ring has too few copies: as few as %d of %d.", formatShare(d.UnderReplicated), d.FewestCopies, d.copies))
	}
	if d.readOnly {
		advice = append(advice, "Writes are rejected, because they would reach fewer disks than --min-copies.")
	}
	return advice
}

func formatShare(share float64) string { return fmt.Sprintf("%.1f%%", max(0.1, 100*share)) }

func (d *diagnosis) adviseOnAwaited() []string {
	if len(d.Awaited) == 0 {
		return nil
	}
	peers, command := d.describePeers(d.Awaited...), formatForgetCommand(d.Awaited)
	if d.memory {
		return []string{
			fmt.Sprintf("The unavailable keys wait for %s. If a peer is still running, repair the network, or the ring key or version that its log names.", peers),
			"A peer that has exited has lost its copies. Remove such peers, which may lose writes: " + command,
		}
	}
	return []string{
		fmt.Sprintf("Restart %s with the same data directory, and nothing is lost.", peers),
		"If a peer is already running, repair the network, or the ring key or version that its log names.",
		"Only if the data is permanently lost, or was restored from an older copy, remove the peers, which may lose writes: " + command,
	}
}

func (d *diagnosis) adviseOnMissing() (advice []string) {
	var down, replaced []keyspace.PeerID
	for _, missing := range d.missing {
		switch id := missing.Peer; {
		case slices.Contains(d.Awaited, id):
		case d.isReplaced(id):
			replaced = append(replaced, id)
		default:
			down = append(down, id)
		}
	}
	if len(down) > 0 {
		action := "Restart %s with the same data directory, or repair the network if it is running."
		if d.memory {
			action = "Start a new peer in place of %s, or repair the network if it is running."
		}
		advice = append(advice, fmt.Sprintf(action, d.describePeers(down...)), "Only if a peer is permanently lost, remove it: "+formatForgetCommand(down))
	}
	for _, id := range replaced {
		advice = append(advice, fmt.Sprintf("Another peer has the address of %s. If it is the replacement, remove the old ID: %s",
			d.describePeers(id), formatForgetCommand([]keyspace.PeerID{id})))
	}
	return advice
}

func formatForgetCommand(peers []keyspace.PeerID) string {
	words := []string{"rondo forget"}
	for _, id := range peers {
		words = append(words, id.String())
	}
	return strings.Join(words, " ")
}

func (d *diagnosis) adviseOnDisks() (advice []string) {
	if full := d.selectPeers(health.StateFull); len(full) > 0 {
		action := "Free disk space at %s, delete keys, or add a peer."
		if d.memory {
			action = "Delete keys or add a peer, because %s reached --max-memory."
		}
		advice = append(advice, fmt.Sprintf(action, d.describePeers(full...)))
	}
	if slow := d.selectPeers(health.StateSlow); len(slow) > 0 {
		advice = append(advice, fmt.Sprintf("Check the disk of %s: its commits take seconds.", d.describePeers(slow...)))
	}
	return advice
}

func (d *diagnosis) selectPeers(state health.State) (peers []keyspace.PeerID) {
	for id, actual := range d.running {
		if actual == state {
			peers = append(peers, id)
		}
	}
	slices.Sort(peers)
	return peers
}

func (d *diagnosis) adviseOnRelays() (advice []string) {
	for _, relay := range d.relays {
		pair, others := relay.Between[0], ""
		if len(relay.Between) > 1 {
			others = fmt.Sprintf(", one of %d such pairs", len(relay.Between))
		}
		advice = append(advice, fmt.Sprintf("%s is a single point of failure: it is the only path between %s%s. Open their ports to each other, or correct --announce.",
			d.describePeers(relay.Peer), d.describePeers(pair[0], pair[1]), others))
	}
	return advice
}
