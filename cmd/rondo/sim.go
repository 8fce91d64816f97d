package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/sim"
	"github.com/rondo/rondo/node"
)

var errTrialFailed = errors.New("the simulator found a fault")

func newSimCommand() *cli.Command {
	return &cli.Command{
		Name:      "sim",
		Usage:     "run the protocol in the simulator",
		ArgsUsage: "[EXPERIMENT]",
		Description: "Each seed makes up a ring, clients and faults, and always the same ones. A trial passes\n" +
			"if the invariants hold, the ring settles and the history is linearizable.\n\n" +
			"An EXPERIMENT prints a table instead:\n" +
			"  lookups    hops, by the size of the ring\n" +
			"  costs      load, state and upkeep of each peer, by the size of the ring\n" +
			"  failures   the Chord paper's table of simultaneous failures\n" +
			"  churn      the Chord paper's table of joins and leaves",
		Flags: []cli.Flag{
			&cli.Uint64Flag{Name: "seed", Value: 1, Usage: "begin with seed `S`"},
			&cli.IntFlag{Name: "seeds", Value: 1, Action: requirePositive[int]("seeds"), Usage: "run `N` seeds"},
			&cli.BoolFlag{Name: "story", Usage: "print all that happens in one trial"},
			&cli.BoolFlag{Name: "keep-going", Usage: "do not stop at the first seed that fails"},
			&cli.IntSliceFlag{Name: "peers", Usage: "in an experiment, use rings of `N,N,…` peers"},
			&cli.IntFlag{Name: "vnodes", Value: node.DefaultVNodes, Action: requirePositive[int]("vnodes"), Usage: "in lookups and costs, give each peer `N` positions"},
			&cli.IntFlag{Name: "lookups", Value: paperLookupCount, Action: requirePositive[int]("lookups"), Usage: "in an experiment, make `N` lookups for each row"},
			newJSONFlag(),
		},
		Action: runSim,
	}
}

// trialStats aggregates the results of trials.
type trialStats struct {
	Trials      int      `json:"trials"`
	Faults      int      `json:"faults"`
	Answered    int      `json:"answered"`
	Unanswered  int      `json:"unanswered"`
	ViewChanges int      `json:"view_changes"`
	Seconds     float64  `json:"simulated_seconds"`
	Failures    []string `json:"failures"`
}

func (t *trialStats) addResult(result sim.Result, err error) {
	t.Trials++
	t.Faults += result.Faults
	t.Answered += result.Answered
	t.Unanswered += result.Failed
	t.ViewChanges += result.ViewChanges
	t.Seconds += result.Duration.Seconds()
	if err != nil {
		t.Failures = append(t.Failures, err.Error())
	}
}

func runSim(ctx context.Context, c *cli.Command) error {
	t := &trialStats{Failures: []string{}}
	switch {
	case c.Args().Present():
		return runExperiment(c)
	case c.Int("seeds") > 1 && c.Bool("story"):
		return usageErrorf("--story tells one trial, so it cannot be used with --seeds")
	case c.Bool("story"):
		t.addResult(sim.RunTrial(c.Uint64("seed"), getTraceWriter(c)))
	default:
		runTrials(ctx, c, t)
	}
	slices.Sort(t.Failures)
	if err := printResult(c, t, t.describe); err != nil || len(t.Failures) == 0 {
		return err
	}
	return fmt.Errorf("%w; rondo sim --seed S --story tells how", errTrialFailed)
}

func getTraceWriter(c *cli.Command) io.Writer {
	if c.Bool("json") {
		return os.Stderr
	}
	return os.Stdout
}

func runTrials(ctx context.Context, c *cli.Command, t *trialStats) {
	debug.SetGCPercent(800) // a trial's live heap is small, and frequent GC costs a third of the run time
	reporter, count := newProgressReporter("simulating"), c.Int("seeds")
	defer reporter.stop()
	signalCtx := cancelOnSignal(ctx)
	sim.RunTrials(c.Uint64("seed"), uint64(count), runtime.GOMAXPROCS(0), func(result sim.Result, err error) (more bool) {
		t.addResult(result, err)
		reporter.update(float64(t.Trials)/float64(count), fmt.Sprintf("%d failed", len(t.Failures)))
		return signalCtx.Err() == nil && (err == nil || c.Bool("keep-going"))
	})
}

func (t *trialStats) describe(r *report) {
	for _, failure := range t.Failures {
		for line := range strings.Lines(failure) {
			r.writeStyledLine(red, "%s", strings.TrimSuffix(line, "\n"))
		}
	}
	r.startParagraph()
	r.writeFields(
		row{"trials", fmt.Sprintf("%d, of which %d failed", t.Trials, len(t.Failures))},
		row{"simulated", time.Duration(t.Seconds * float64(time.Second)).Round(time.Millisecond)},
		row{"faults", t.Faults},
		row{"requests", fmt.Sprintf("%d answered, %d unavailable or unknown", t.Answered, t.Unanswered)},
		row{"view changes", t.ViewChanges},
	)
}
