package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/node"
)

func newLeaveCommand() *cli.Command {
	return &cli.Command{
		Name:        "leave",
		Description: "Returns once the peer's keys have all their copies elsewhere. To stop a peer only\nfor a while, send it SIGINT or SIGTERM instead.",
		Usage:       "make the --peer transfer its keys and exit",
		Flags:       newClientFlags(noProgressTimeout),
		Action:      runLeave,
	}
}

func runLeave(ctx context.Context, c *cli.Command) error {
	// With several addresses, the peer that responded first would leave.
	if peers := c.StringSlice("peer"); len(peers) > 1 {
		return usageErrorf("leave takes one --peer, the one that is to leave, but got %d", len(peers))
	}
	// The peer continues to leave after a signal, which the error of Leave reports.
	err := runProgressTask(cancelOnSignal(ctx), c, "leaving", func(ctx context.Context, progress func(node.Progress)) error {
		peer, err := dialRing(ctx, c)
		if err != nil {
			return err
		}
		defer closeClient(peer)
		return peer.Leave(ctx, progress)
	})
	if err != nil {
		return err
	}
	return printResult(c, map[string]any{"left": true}, func(r *report) {
		r.writeStyledLine(green, "The peer has transferred its keys and left.")
	})
}
