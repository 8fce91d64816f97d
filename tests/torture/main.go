//go:build unix

// Torture runs real peers under load through kills, pauses, partitions, graceful
// stops and wipes, and checks every result. See scripts/torture.sh.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
)

const (
	exitFailure = 1
	exitUsage   = 2
	exitSkipped = 77 // Automake's convention

	// With fewer, a ring is not meant to serve through two crashes.
	minPeers = 5
)

type options struct {
	duration time.Duration
	seed     uint64
	peers    int
	rate     int
}

func main() {
	o := parseOptions()
	cluster.Main(func() int {
		if err := cluster.CheckPartitionSupport(); err != nil {
			return reportMissingPrerequisite(err)
		}
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if err := runTorture(ctx, o); err != nil {
			fmt.Printf("FAIL with -seed %d: %v\n", o.seed, err)
			return exitFailure
		}
		return 0
	})
}

func parseOptions() (o options) {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: scripts/torture.sh [FLAGS] [DURATION], such as 30m; one minute by default")
		flag.PrintDefaults()
	}
	flag.Uint64Var(&o.seed, "seed", 0, "repeat the faults of an earlier run")
	flag.IntVar(&o.peers, "peers", minPeers, "the number of peers, from 5 to 100")
	flag.IntVar(&o.rate, "rate", 300, "the maximum number of single-key operations per second; transactions run at a third of it")
	flag.Parse()
	var err error
	o.duration = time.Minute
	if flag.NArg() > 0 {
		o.duration, err = time.ParseDuration(flag.Arg(0))
	}
	if err != nil || flag.NArg() > 1 || o.duration <= 0 || o.peers < minPeers || o.peers > 100 || o.rate < 1 {
		flag.Usage()
		os.Exit(exitUsage)
	}
	if o.seed == 0 {
		o.seed = uint64(rand.Uint32()) + 1
	}
	return o
}

func reportMissingPrerequisite(cause error) int {
	if testutil.IsCI() {
		fmt.Println("FAIL:", cause)
		return exitFailure
	}
	fmt.Println("SKIP:", cause)
	return exitSkipped
}
