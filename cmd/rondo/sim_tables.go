package main

import (
	"fmt"
	"math"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/sim"
)

// The size of the experiments in the Chord paper.
const (
	paperPeerCount   = 1000
	paperLookupCount = 10_000
)

// A simTable holds an experiment's results, one row per parameter value.
type simTable struct {
	columns  row
	rows     []row
	values   []map[string]any
	reporter progressReporter
}

var simExperiments = map[string]func(*cli.Command, *simTable) error{
	"lookups": runLookupsExperiment, "costs": runCostsExperiment, "failures": runFailuresExperiment, "churn": runChurnExperiment,
}

func runExperiment(c *cli.Command) error {
	name := c.Args().First()
	experiment := simExperiments[name]
	if experiment == nil {
		return usageErrorf("unknown experiment %q; choose lookups, costs, failures or churn", name)
	}
	for _, peers := range c.IntSlice("peers") {
		if peers < 10 {
			return usageErrorf("--peers must be at least 10, not %d", peers)
		}
	}
	t := &simTable{reporter: newProgressReporter(name)}
	err := experiment(c, t)
	t.reporter.stop()
	if err != nil {
		return fmt.Errorf("%w: %w", errTrialFailed, err)
	}
	return printResult(c, t.values, func(r *report) { r.writeTable(t.columns, t.rows) })
}

func (t *simTable) addRow(rowCount int, value map[string]any, cells ...any) {
	t.rows, t.values = append(t.rows, cells), append(t.values, value)
	t.reporter.update(float64(len(t.rows))/float64(rowCount), "")
}

func getRingSizes(c *cli.Command, defaults ...int) []int {
	if c.IsSet("peers") {
		return c.IntSlice("peers")
	}
	return defaults
}

func formatFloat(x float64, precision int) string { return fmt.Sprintf("%.*f", precision, x) }

func runLookupsExperiment(c *cli.Command, t *simTable) error {
	t.columns = row{"PEERS", "MEAN HOPS", "½ LOG2 N", "P99 HOPS", "FAILED", "POINTERS", "KNOWN PEERS", "MESSAGES/S"}
	sizes := getRingSizes(c, 10, 100, 1000)
	for _, peers := range sizes {
		stats := sim.MeasureRouting(c.Uint64("seed"), peers, c.Int("vnodes"), c.Int("lookups"))
		t.addRow(len(sizes), map[string]any{"peers": peers, "lookups": stats},
			peers, formatFloat(stats.MeanHops, 2), formatFloat(math.Log2(float64(peers))/2, 2), stats.P99Hops, stats.Failed,
			formatFloat(stats.Pointers, 0), formatFloat(stats.Known, 0), formatFloat(stats.Upkeep, 1))
	}
	return nil
}

func runCostsExperiment(c *cli.Command, t *simTable) error {
	t.columns = row{"PEERS", "MAX LOAD", "POSITIONS", "POINTERS", "ARCS", "CONNECTIONS", "MESSAGES/S", "ONE HOP"}
	sizes := getRingSizes(c, 10, 30, 100)
	for _, peers := range sizes {
		costs, err := sim.MeasureCosts(c.Uint64("seed"), peers, c.Int("vnodes"))
		if err != nil {
			return err
		}
		t.addRow(len(sizes), map[string]any{"peers": peers, "costs": costs}, peers, formatFloat(costs.MaxLoad, 3), formatFloat(costs.Positions, 1),
			formatFloat(costs.Pointers, 0), formatFloat(costs.Arcs, 0), formatFloat(costs.Connections, 0), formatFloat(costs.Upkeep, 0), formatPercent(costs.OneHop))
	}
	return nil
}

func runFailuresExperiment(c *cli.Command, t *simTable) error {
	t.columns = row{"DEAD PEERS", "MEAN HOPS", "PAPER", "TIMEOUTS", "PAPER", "FAILED"}
	paper := [][2]float64{{3.84, 0}, {4.03, 0.60}, {4.22, 1.17}, {4.44, 2.02}, {4.69, 3.23}, {5.09, 5.10}}
	for i, published := range paper {
		share := float64(i) / 10
		stats := sim.MeasureMassFailure(c.Uint64("seed"), getRingSizes(c, paperPeerCount)[0], share, c.Int("lookups"))
		t.addRow(len(paper), map[string]any{"dead": share, "lookups": stats},
			formatPercent(share), formatFloat(stats.MeanHops, 2), formatFloat(published[0], 2), formatFloat(stats.MeanTimeouts, 2), formatFloat(published[1], 2), stats.Failed)
	}
	return nil
}

// runChurnExperiment runs its requests on a tenth of the peers, as full peers cost far
// more to simulate than Chord alone. Each peer then has ten times the churn rate.
func runChurnExperiment(c *cli.Command, t *simTable) error {
	t.columns = row{"RATE", "MEAN HOPS", "TIMEOUTS", "FAILED LOOKUPS", "PAPER", "RIGHT ANSWERS", "UNANSWERED"}
	paper := []int{0, 0, 2, 5, 6, 8, 16, 15}
	peers, lookups := getRingSizes(c, paperPeerCount)[0], c.Int("lookups")
	for i, published := range paper {
		rate := float64(i+1) / 20
		stats := sim.MeasureChurn(c.Uint64("seed"), peers, rate, lookups)
		answered, failed, err := sim.MeasureRequestsUnderChurn(c.Uint64("seed"), max(10, peers/10), rate, time.Duration(lookups)*time.Second/50)
		if err != nil {
			return err
		}
		t.addRow(len(paper), map[string]any{"rate": rate, "lookups": stats, "answered": answered, "unanswered": failed},
			formatFloat(rate, 2), formatFloat(stats.MeanHops, 2), formatFloat(stats.MeanTimeouts, 2), stats.Failed, published, answered, failed)
	}
	return nil
}
