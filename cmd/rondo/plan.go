package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/cli/backup"
	"github.com/rondo/rondo/internal/cli/plan"
	"github.com/rondo/rondo/node"
)

// newPlanCommand's own flags read no environment variables, as RONDO_VNODES and the
// others configure rondo start.
func newPlanCommand() *cli.Command {
	return &cli.Command{
		Name:  "plan",
		Usage: "show how evenly a hashing scheme spreads keys, and what a change of servers moves",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "scheme", Value: "ring", Usage: "the `SCHEME`: " + strings.Join(plan.Schemes(), ", ")},
			&cli.StringFlag{Name: "hash", Usage: "the `HASH`: xxhash, murmur3, fnv1a, md5, sha1", DefaultText: "xxhash, or the scheme's own"},
			&cli.StringSliceFlag{Name: "servers", Value: []string{"10"}, Config: trimSpaceConfig, Usage: "the `SERVERS`: a count, or names with optional weights, as in a,b=2"},
			&cli.StringFlag{Name: "keys", Value: "1000000", Usage: "the `KEYS`: a count, a file with one a line, or - for standard input"},
			&cli.StringFlag{Name: "key-prefix", Usage: "prepend `PREFIX` to each key"},
			&cli.IntFlag{Name: "add", Usage: "add `N` servers"},
			&cli.IntFlag{Name: "remove", Usage: "remove the last `N` servers"},
			&cli.IntFlag{
				Name: "vnodes", Action: requirePositive[int]("vnodes"), Usage: "`N` points per unit of weight",
				DefaultText: fmt.Sprintf("%d, or %d for rondo", hashring.DefaultVNodes, node.DefaultVNodes),
			},
			&cli.IntFlag{Name: "copies", Action: requirePositive[int]("copies"), Value: 1, Usage: "keep each key on `N` servers"},
			&cli.Float64Flag{
				Name: "max-load", Action: requirePositive[float64]("max-load"), DefaultText: fmt.Sprint(node.DefaultMaxLoad),
				Usage: "for bounded and rondo, the most that a server holds, as a `FACTOR` of its share",
			},
			&cli.BoolFlag{Name: "points", Usage: "print the ring instead, one POINT SERVER a line"},
			newJSONFlag(),
		},
		Action: runPlan,
	}
}

func runPlan(ctx context.Context, c *cli.Command) error {
	servers, err := plan.ParseServers(strings.Join(c.StringSlice("servers"), ","), c.String("scheme"))
	if err != nil {
		return usageErrorf("--servers: %w", err)
	}
	params := plan.Params{
		Scheme: c.String("scheme"), Hash: c.String("hash"),
		VNodes: c.Int("vnodes"), Copies: c.Int("copies"), MaxLoad: c.Float64("max-load"),
		Servers: servers, Add: c.Int("add"), Remove: c.Int("remove"),
	}
	if c.Bool("points") {
		return printPlanPoints(ctx, c, params)
	}
	keys, err := loadPlanKeys(c.String("keys"))
	if err != nil {
		return usageErrorf("--keys: %w", err)
	}
	reporter := newProgressReporter("Planning")
	params.Progress = reporter.update
	result, err := params.Simulate(ctx, keys.Prefixed(c.String("key-prefix")))
	reporter.stop()
	if err != nil {
		return usageError{err}
	}
	return printResult(c, result, func(r *report) { describePlan(r, params, result) })
}

func loadPlanKeys(source string) (plan.Keys, error) {
	if count, err := strconv.Atoi(source); err == nil {
		return plan.GenerateKeys(count)
	}
	if source == "-" {
		printStdinHint("keys")
		return plan.ReadKeys(os.Stdin)
	}
	file, err := os.Open(source)
	if errors.Is(err, os.ErrNotExist) {
		return plan.Keys{}, fmt.Errorf("%q is neither a count, such as 1000000, nor a file", source)
	} else if err != nil {
		return plan.Keys{}, err
	}
	defer func() { _ = file.Close() }()
	return plan.ReadKeys(file)
}

func printPlanPoints(ctx context.Context, c *cli.Command, params plan.Params) error {
	reporter := newProgressReporter("Planning")
	params.Progress = reporter.update
	points, err := params.ListPoints(ctx)
	reporter.stop()
	if err != nil {
		return usageError{err}
	}
	out := bufio.NewWriter(os.Stdout)
	encoder, asJSON := backup.NewEncoder(out), c.Bool("json")
	for point := range points {
		if asJSON {
			err = encoder.Encode(point)
		} else {
			_, err = fmt.Fprintln(out, point.Text, point.Server)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
