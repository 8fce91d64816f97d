package main

import (
	"context"
	"strconv"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/node"
)

func newLookupCommand() *cli.Command {
	return &cli.Command{
		Name:      "lookup",
		Usage:     "find a key's owner by a Chord lookup, and show each hop",
		ArgsUsage: "KEY",
		Flags:     newClientFlags(overallTimeout),
		Action:    runLookup,
	}
}

func runLookup(ctx context.Context, c *cli.Command) error {
	return withRing(ctx, c, func(ctx context.Context, ring node.Node) error {
		lookup, err := ring.Lookup(ctx, c.Args().First())
		if err != nil {
			return err
		}
		return printResult(c, lookup, func(r *report) { describeLookup(r, lookup) })
	})
}

func describeLookup(r *report, lookup node.Lookup) {
	r.writeFields(
		row{"point", lookup.Point},
		row{"owner", lookup.Owner},
		row{"holders", r.formatPeers(lookup.Holders)},
		row{"hops", lookup.Hops},
	)
	var rows []row
	for i, position := range lookup.Path {
		step := strconv.Itoa(i)
		switch i {
		case len(lookup.Path) - 1:
			step = "owner"
		case 0:
			step = "start"
		}
		rows = append(rows, row{step, r.formatPoint(position.Point), r.formatPeer(position.Peer)})
	}
	r.writeHeading("Path")
	r.writeTable(row{"HOP", "POSITION", "PEER"}, rows)
}
