package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

var errDeclined = errors.New("not confirmed, so nothing was changed")

func newForgetCommand() *cli.Command {
	return &cli.Command{
		Name:      "forget",
		Usage:     "give up on peers that are gone for good",
		ArgsUsage: "PEER...",
		Description: "Removes these peers from the ring's members, and rebuilds the arcs that wait for them\n" +
			"from the newest complete surviving copies, which may lose writes. Start every other\n" +
			"peer first. A PEER is a full peer ID; rondo status names the awaited ones.",
		Flags: newClientFlags(noDefaultTimeout,
			&cli.BoolFlag{Name: "dry-run", Usage: "only show what would be rebuilt"},
			&cli.BoolFlag{Name: "yes", Usage: "do not ask for confirmation on a terminal"}),
		Action: runForget,
	}
}

func runForget(ctx context.Context, c *cli.Command) error {
	peers, err := parsePeerIDs(c.Args().Slice())
	if err != nil {
		return err
	}
	dryRun := c.Bool("dry-run")
	if !dryRun && !c.Bool("yes") && isTerminal(os.Stdin) {
		if err := confirmForget(ctx, c, peers); err != nil {
			return err
		}
	}
	rebuilt, err := forgetPeers(ctx, c, peers, dryRun)
	if err != nil {
		return err
	}
	result := map[string]any{"dry_run": dryRun, "rebuilt": append([]node.Rebuilt{}, rebuilt...)}
	return printResult(c, result, func(r *report) { describeRebuilt(r, rebuilt, dryRun) })
}

func parsePeerIDs(texts []string) ([]keyspace.PeerID, error) {
	ids := make([]keyspace.PeerID, len(texts))
	for i, text := range texts {
		id, err := peer.Decode(strings.Trim(text, "[]")) // error messages list IDs in brackets
		if err != nil {
			return nil, usageErrorf("%q is not a full peer ID; rondo status names the awaited peers", text)
		}
		ids[i] = keyspace.PeerID(id)
	}
	return ids, nil
}

// forgetPeers applies --timeout per call, so that time at the confirmation prompt does not count.
func forgetPeers(ctx context.Context, c *cli.Command, peers []keyspace.PeerID, dryRun bool) (rebuilt []node.Rebuilt, err error) {
	err = withRing(ctx, c, func(ctx context.Context, ring node.Node) error {
		rebuilt, err = ring.Forget(ctx, peers, dryRun)
		return err
	})
	return rebuilt, err
}

func confirmForget(ctx context.Context, c *cli.Command, peers []keyspace.PeerID) error {
	plan, err := forgetPeers(ctx, c, peers, true)
	if err != nil {
		return err
	}
	fmt.Fprint(os.Stderr, getStderrStyle().renderReport(func(r *report) { describeRebuilt(r, plan, true) }))
	fmt.Fprintf(os.Stderr, "Forget %s for good? [y/N] ", formatCount(len(peers), "peer"))
	input := bufio.NewScanner(os.Stdin)
	input.Scan() // EOF declines
	if answer := strings.ToLower(strings.TrimSpace(input.Text())); answer != "y" && answer != "yes" {
		return errDeclined
	}
	return nil
}

func describeRebuilt(r *report, rebuilt []node.Rebuilt, dryRun bool) {
	if len(rebuilt) == 0 {
		r.writeLine("No arc is waiting for these peers.")
		if !dryRun {
			r.writeLine("The ring does not count them as members.")
		}
		return
	}
	var (
		rows        []row
		shareAtRisk float64
	)
	for _, arc := range rebuilt {
		writes := "all kept"
		if arc.MayLoseWrites {
			writes = "may be lost"
			shareAtRisk += arc.Arc.Share()
		}
		rows = append(rows, row{arc.Arc, cmp.Or(r.formatPeer(arc.From), "no copy"), writes})
	}
	verb := "Rebuilt"
	if dryRun {
		verb = "Would rebuild"
	}
	r.writeHeading("%s %s", verb, formatCount(len(rebuilt), "arc"))
	r.writeTable(row{"ARC", "FROM", "WRITES"}, rows)
	if shareAtRisk > 0 {
		r.writeStyledLine(red, "%s of the ring may lose writes that only the forgotten peers had.", formatPercent(shareAtRisk))
	}
}
