//go:build unix

// Failoverbench measures the effect of faults on clients, on real peers with default
// settings. See scripts/failover-bench.sh.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/rondo/rondo/internal/testutil/cluster"
)

const usage = `usage: scripts/failover-bench.sh [FLAGS] [MODE...]

  startup   how soon one peer is ready, and eight are settled
  faults    the longest wait, errors and lost writes under each fault
  steady    whether full load changes any view
  distant   a ring with a delay between its peers

Without a mode, startup and faults.
`

type options struct {
	runs       int
	nameFilter string
	duration   time.Duration
	roundTrip  time.Duration
}

var modes = map[string]func(context.Context, options) error{
	"startup": measureStartup, "faults": measureFaults, "steady": measureSteady, "distant": measureDistant,
}

func main() {
	o, names := parseOptions()
	cluster.Main(func() int {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
		for _, name := range names {
			fmt.Println()
			if err := modes[name](ctx, o); err != nil {
				fmt.Println("FAIL:", err)
				return 1
			}
		}
		return 0
	})
}

func parseOptions() (o options, names []string) {
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage, "\n")
		flag.PrintDefaults()
	}
	flag.IntVar(&o.runs, "runs", 5, "how often to repeat startup and faults, each time on a new ring")
	flag.StringVar(&o.nameFilter, "only", "", "measure only the faults with this `text` in their names")
	flag.DurationVar(&o.duration, "for", time.Minute, "how long steady and distant keep up their load")
	flag.DurationVar(&o.roundTrip, "rtt", 100*time.Millisecond, "the round trip between distant peers")
	flag.Parse()
	names = flag.Args()
	if len(names) == 0 {
		names = []string{"startup", "faults"}
	}
	for _, name := range names {
		if modes[name] == nil || o.runs < 1 || o.duration <= 0 || o.roundTrip < 0 {
			flag.Usage()
			os.Exit(2)
		}
	}
	return o, names
}
