package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/cli/backup"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

var errCopiesDiffer = errors.New("the check failed")

func newCheckCommand() *cli.Command {
	return &cli.Command{
		Name:        "check",
		Description: "Says what differs, and then exits with 1. It changes nothing.",
		Usage:       "compare every copy of every arc",
		Flags:       newClientFlags(noDefaultTimeout),
		Action:      runCheck,
	}
}

func runCheck(ctx context.Context, c *cli.Command) error {
	return withRing(ctx, c, func(ctx context.Context, ring node.Node) error {
		check, err := ring.Check(ctx)
		if err != nil {
			return err
		}
		topology, err := ring.Ring(ctx)
		if err != nil && len(check.Differences) == 0 { // differences are reported even if the faults are unknown
			return err
		}
		describe := func(r *report) {
			describeCheck(r, check)
			describeCheckFaults(r, topology)
		}
		if err := printResult(c, newCheckJSON(check), describe); err != nil {
			return err
		}
		if len(check.Differences) > 0 {
			return fmt.Errorf("%w: %s", errCopiesDiffer, formatCount(len(check.Differences), "difference"))
		}
		return nil
	})
}

// newCheckJSON encodes keys as backup.Key, like all other JSON output.
func newCheckJSON(check node.Check) any {
	type difference struct {
		backup.Key
		Arc     keyspace.Arc `json:"arc"`
		Problem string       `json:"problem"`
	}
	differences := make([]difference, len(check.Differences))
	for i, d := range check.Differences {
		differences[i] = difference{Arc: d.Arc, Problem: escapeUnprintable(d.Problem)}
		if d.Key != nil {
			differences[i].Key = backup.NewKey(string(d.Key))
		}
	}
	return struct {
		node.Check
		Differences []difference `json:"differences"`
	}{check, differences}
}

func describeCheck(r *report, check node.Check) {
	checked := formatCount(check.Keys, "key") + " in " + formatCount(check.Arcs, "arc")
	if len(check.Differences) == 0 {
		r.writeStyledLine(green, "Checked %s: all copies agree.", checked)
		return
	}
	var rows []row
	for _, d := range check.Differences {
		key := "-"
		if d.Key != nil {
			key = strconv.Quote(string(d.Key))
		}
		rows = append(rows, row{d.Arc, key, d.Problem})
	}
	r.writeHeading("Checked %s", checked)
	r.writeTable(row{"ARC", "KEY", "PROBLEM"}, rows)
}

// describeCheckFaults reports the faults of ring, because the check compares only the copies that remain.
func describeCheckFaults(r *report, ring node.Ring) {
	if faults := formatFaults(ring); faults != "" {
		describeMissing(r, ring.Missing)
		r.startParagraph()
		r.writeStyledLine(selectRingColor(ring), "The ring has faults: %s.", faults)
	}
}
