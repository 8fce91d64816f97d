package main

import (
	"context"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/node"
)

func newRingCommand() *cli.Command {
	return &cli.Command{
		Name:   "ring",
		Usage:  "describe all peers",
		Flags:  newClientFlags(overallTimeout),
		Action: runRing,
	}
}

func runRing(ctx context.Context, c *cli.Command) error {
	return withRing(ctx, c, func(ctx context.Context, peer node.Node) error {
		ring, err := peer.Ring(ctx)
		if err != nil {
			return err
		}
		return printResult(c, ring, func(r *report) { describeRing(r, ring) })
	})
}

func describeRing(r *report, ring node.Ring) {
	var rows []row
	for _, p := range ring.Peers {
		rows = append(rows, row{
			r.formatPeer(p.Peer), r.formatPoint(p.ID), p.Weight, len(p.Positions), formatPercent(p.ShareHeld),
			humanize.Comma(p.KeysOwned), humanize.Comma(p.KeysHeld), formatBytes(p.BytesHeld),
			joinFormatted(p.Addrs, ", ", trimPeerID),
		})
	}
	r.writeTable(row{"PEER", "ID", "WEIGHT", "POSITIONS", "SHARE", "OWNED", "HELD", "SIZE", "ADDRESSES"}, rows)
	describeMissing(r, ring.Missing)
	for _, peer := range ring.Unreachable {
		if !slices.ContainsFunc(ring.Missing, func(m node.MissingPeer) bool { return m.Peer == peer }) {
			r.startParagraph()
			r.writeStyledLine(red, "Unreachable: %s", peer)
		}
	}
	describeAdvice(r, ring.Advice)
	r.startParagraph()
	r.writeStyledLine(selectRingColor(ring), "%s, %s, %s", formatCount(len(ring.Peers), "peer"), formatKeyCount(ring), formatRingState(ring))
}

func formatKeyCount(ring node.Ring) string {
	switch {
	case ring.KeysExact:
		return formatCount(ring.Keys, "key")
	case ring.Keys == 0:
		return "key count unknown"
	default:
		return "about " + formatCount(ring.Keys, "key")
	}
}

// formatRingState is "settled" only for a ring without faults.
func formatRingState(ring node.Ring) string {
	faults := formatFaults(ring)
	switch {
	case slices.ContainsFunc(ring.Arcs, func(arc node.RingArc) bool { return len(arc.Awaited) > 0 }):
		return faults + ", some keys unavailable" // the advice names the awaited peers
	case ring.Settled && faults == "":
		return "settled"
	case ring.Settled:
		return faults
	case faults == "":
		return "not settled: " + ring.Waiting
	default:
		return faults + "; not settled: " + ring.Waiting
	}
}
