package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func newStatusCommand() *cli.Command {
	return &cli.Command{
		Name:   "status",
		Usage:  "describe one peer",
		Flags:  newClientFlags(overallTimeout),
		Action: runStatus,
	}
}

func runStatus(ctx context.Context, c *cli.Command) error {
	return withRing(ctx, c, func(ctx context.Context, peer node.Node) error {
		status, err := peer.Status(ctx)
		if err != nil {
			return err
		}
		return printResult(c, status, func(r *report) { describeStatus(r, status) })
	})
}

// describeStatus writes problems last, so that they do not scroll off a terminal.
func describeStatus(r *report, status node.Status) {
	describePeer(r, status)
	describeNeighbors(r, status)
	describeTransfers(r, status.Transfers)
	describeUnhealthyPeers(r, status)
	describeUnavailable(r, status.Unavailable)
	describeMissing(r, status.Missing)
	describeAdvice(r, status.Advice)
	switch {
	case len(status.Unavailable) > 0:
		r.startParagraph()
		r.writeStyledLine(red, "The ring is degraded, and some keys are unavailable.")
	case len(status.WritesAwait) > 0:
		r.startParagraph()
		r.writeStyledLine(red, "The ring is degraded, and read-only.")
	case status.Degraded:
		r.startParagraph()
		r.writeStyledLine(red, "The ring is degraded.")
	}
}

func describePeer(r *report, status node.Status) {
	state, medium := status.State, "on disk"
	if !status.Ready {
		state += ", not ready"
	}
	if status.Memory {
		medium = "in memory"
	}
	r.writeFields(
		row{"peer", status.Peer},
		row{"id", status.ID},
		row{"addresses", joinFormatted(status.Addrs, ", ", trimPeerID)},
		row{"state", state},
		row{"ring", status.Ring},
		row{"copies", status.Copies},
		row{"weight", status.Weight},
		row{"positions", len(status.Positions)},
		row{"fingers", len(status.Fingers)},
		row{"owns", formatCount(status.KeysOwned, "key")},
		row{"holds", fmt.Sprintf("%s, %s %s, %s of the ring",
			formatCount(status.KeysHeld, "key"), formatBytes(status.BytesHeld), medium, formatPercent(status.ShareHeld))},
		row{"since start", strings.Join([]string{
			formatCount(status.Counters.ViewChanges, "view change"),
			formatCount(status.Counters.Suspicions, "suspicion"),
			formatCount(status.Counters.KeysCopied, "key") + " received",
		}, ", ")},
	)
}

// describeNeighbors shows each successor at its nearest position only, as the
// full list has many positions of the same few peers.
func describeNeighbors(r *report, status node.Status) {
	rows := []row{{"predecessor", r.formatPoint(status.Predecessor.Point), r.formatPeer(status.Predecessor.Peer)}}
	shown := map[keyspace.PeerID]bool{}
	for _, successor := range status.Successors {
		if !shown[successor.Peer] {
			shown[successor.Peer] = true
			rows = append(rows, row{"successor", r.formatPoint(successor.Point), r.formatPeer(successor.Peer)})
		}
	}
	r.startParagraph()
	r.writeTable(row{"NEIGHBOUR", "POSITION", "PEER"}, rows)
}

func describeTransfers(r *report, transfers []node.Transfer) {
	if len(transfers) == 0 {
		return
	}
	var rows []row
	for _, t := range transfers {
		rows = append(rows, row{t.Arc, r.formatPeers(t.To), formatPercent(t.Done), t.KeysCopied, cmp.Or(t.Waiting, "-")})
	}
	r.writeHeading("Transfers")
	r.writeTable(row{"ARC", "TO", "DONE", "KEYS", "WAITING"}, rows)
}

// describeUnhealthyPeers omits the missing peers, which have their own table.
func describeUnhealthyPeers(r *report, status node.Status) {
	var rows []row
	for _, t := range status.Troubled {
		if !slices.ContainsFunc(status.Missing, func(m node.MissingPeer) bool { return m.Peer == t.Peer }) {
			rows = append(rows, row{r.formatPeer(t.Peer), t.State, cmp.Or(r.formatPeer(t.Via), "-")})
		}
	}
	if len(rows) == 0 {
		return
	}
	r.writeHeading("Unhealthy peers")
	r.writeTable(row{"PEER", "STATE", "RELAY"}, rows)
}

func describeUnavailable(r *report, arcs []node.UnavailableArc) {
	if len(arcs) == 0 {
		return
	}
	var (
		rows  []row
		share float64
	)
	for _, a := range arcs {
		rows = append(rows, row{a.Arc, r.formatPeers(a.Awaited)})
		share += a.Arc.Share()
	}
	r.startParagraph()
	r.writeStyledLine(red, "Unavailable: %s, %s of the ring", formatCount(len(arcs), "arc"), formatPercent(share))
	r.writeTable(row{"ARC", "AWAITED PEERS"}, rows)
}
