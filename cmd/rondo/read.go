package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/cli/backup"
	"github.com/rondo/rondo/node"
)

func newGetCommand() *cli.Command {
	return &cli.Command{
		Name:        "get",
		Usage:       "print a value",
		ArgsUsage:   "KEY",
		Description: "A pipe or a file gets the exact bytes. A terminal gets control characters escaped.",
		Flags: newClientFlags(overallTimeout,
			&cli.BoolFlag{Name: "stale", Usage: "take any copy that can be reached, even if it is out of date"}),
		Action: runGet,
	}
}

func newKeysCommand() *cli.Command {
	return &cli.Command{
		Name:      "keys",
		Usage:     "list keys, one a line",
		ArgsUsage: "[PREFIX]",
		Flags:     newClientFlags(perRequestTimeout),
		Action:    runKeys,
	}
}

func runGet(ctx context.Context, c *cli.Command) error {
	return withRing(ctx, c, func(ctx context.Context, ring node.Node) error {
		get := ring.Get
		if c.Bool("stale") {
			get = ring.GetStale
		}
		item, err := get(ctx, c.Args().First())
		if err != nil {
			return err
		}
		if c.Bool("json") {
			return printJSON(struct {
				backup.Record
				Version node.Version `json:"version"`
			}{backup.NewRecord(item), item.Version})
		}
		_, err = io.WriteString(os.Stdout, getStdoutStyle().formatValue(item.Value))
		return err
	})
}

func runKeys(ctx context.Context, c *cli.Command) error {
	ring, err := dialRing(ctx, c)
	if err != nil {
		return err
	}
	defer closeClient(ring)

	out, style := bufio.NewWriter(os.Stdout), getStdoutStyle()
	writeKey := func(key string) error {
		_, err := fmt.Fprintln(out, style.formatKey(key))
		return err
	}
	if c.Bool("json") {
		encoder := backup.NewEncoder(out)
		writeKey = func(key string) error { return encoder.Encode(backup.NewKey(key)) }
	}
	query, options := node.Query{Prefix: c.Args().First()}, backup.Options{Timeout: c.Duration("timeout")}
	_, err = backup.ScanPages(ctx, ring, query, options, func(items []node.Item) error {
		for _, item := range items {
			if err := writeKey(item.Key); err != nil {
				return err
			}
		}
		return out.Flush()
	})
	return err
}
