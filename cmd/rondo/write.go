package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/node"
)

func newPutCommand() *cli.Command {
	return &cli.Command{
		Name:        "put",
		Usage:       "store a value",
		ArgsUsage:   "KEY [VALUE]",
		Description: "Reads the value from standard input if it is left off.",
		Flags: newClientFlags(overallTimeout, newTTLFlag(), newIfVersionFlag(),
			&cli.BoolFlag{Name: "if-absent", Usage: "only if the key does not exist"}),
		Action: runPut,
	}
}

func newDelCommand() *cli.Command {
	return &cli.Command{
		Name:      "del",
		Usage:     "delete a key",
		ArgsUsage: "KEY",
		Flags:     newClientFlags(overallTimeout, newIfVersionFlag()),
		Action:    runDel,
	}
}

func newIncrCommand() *cli.Command {
	return &cli.Command{
		Name:        "incr",
		Usage:       "add to a counter, and print the sum",
		ArgsUsage:   "KEY [BY]",
		Description: "BY is 1 if it is left off, and may be negative. An absent key counts as 0.",
		Flags:       newClientFlags(overallTimeout, newTTLFlag()),
		Action:      runIncr,
	}
}

func newTTLFlag() cli.Flag {
	return &cli.DurationFlag{
		Name: "ttl", Action: requirePositive[time.Duration]("ttl"), DefaultText: "none",
		Usage: "expire the key after `DURATION`",
	}
}

func newIfVersionFlag() cli.Flag {
	return &cli.StringFlag{Name: "if-version", Usage: "only if the key has version `V`, as get --json prints it"}
}

func runPut(ctx context.Context, c *cli.Command) error {
	options, err := parseWriteOptions(c)
	if err != nil {
		return err
	}
	value := []byte(c.Args().Get(1))
	if c.NArg() == 1 {
		printStdinHint("the value")
		value, err = readValue(os.Stdin)
		if err != nil {
			return err
		}
	}
	return withRing(ctx, c, func(ctx context.Context, ring node.Node) error {
		version, err := ring.Put(ctx, c.Args().First(), value, options...)
		if err != nil {
			return err
		}
		return printResult(c, map[string]any{"version": version}, describeNothing)
	})
}

func runDel(ctx context.Context, c *cli.Command) error {
	options, err := parseWriteOptions(c)
	if err != nil {
		return err
	}
	return withRing(ctx, c, func(ctx context.Context, ring node.Node) error {
		if err := ring.Delete(ctx, c.Args().First(), options...); err != nil {
			return err
		}
		return printResult(c, map[string]any{"deleted": true}, describeNothing)
	})
}

func runIncr(ctx context.Context, c *cli.Command) error {
	options, err := parseWriteOptions(c)
	if err != nil {
		return err
	}
	by := int64(1)
	if c.NArg() == 2 {
		by, err = strconv.ParseInt(c.Args().Get(1), 10, 64)
		if err != nil {
			return usageErrorf("BY must be a whole number that fits in 64 bits, not %q", c.Args().Get(1))
		}
	}
	return withRing(ctx, c, func(ctx context.Context, ring node.Node) error {
		sum, err := ring.Increment(ctx, c.Args().First(), by, options...)
		if err != nil {
			return err
		}
		return printResult(c, map[string]any{"value": sum}, func(r *report) { r.writeLine("%d", sum) })
	})
}

// parseWriteOptions converts --ttl, --if-absent and --if-version, where the command has them.
func parseWriteOptions(c *cli.Command) ([]node.WriteOption, error) {
	var options []node.WriteOption
	if c.IsSet("ttl") {
		options = append(options, node.WithTTL(c.Duration("ttl")))
	}
	switch {
	case c.Bool("if-absent") && c.IsSet("if-version"):
		return nil, usageErrorf("--if-absent and --if-version cannot both hold; give one")
	case c.Bool("if-absent"):
		options = append(options, node.IfAbsent())
	case c.IsSet("if-version"):
		var version node.Version
		if err := version.UnmarshalText([]byte(c.String("if-version"))); err != nil {
			return nil, usageErrorf("--if-version: %w", err)
		}
		options = append(options, node.IfVersion(version))
	}
	return options, nil
}

// readValue reads at most node.MaxValueSize+1 bytes, enough to detect an oversized value.
func readValue(r io.Reader) ([]byte, error) {
	value, err := io.ReadAll(io.LimitReader(r, node.MaxValueSize+1))
	if err != nil {
		return nil, usageError{err}
	}
	if len(value) > node.MaxValueSize {
		return nil, fmt.Errorf("the value is %w: the limit is %s", node.ErrTooLarge, formatBytes(node.MaxValueSize))
	}
	return value, nil
}
