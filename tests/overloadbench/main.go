//go:build unix

// Overloadbench measures a real peer with default settings under stalled and greedy clients. See
// scripts/overload-bench.sh.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
)

type options struct {
	clientCount int
	duration    time.Duration
	inMemory    bool
	kinds       []clientKind
	loadTarget  gatewayAddrs // set in the process that runs the stalled and greedy clients
}

// gatewayAddrs are the host:port addresses of the peer's gateways.
type gatewayAddrs struct{ http, redis string }

func main() {
	o := parseOptions()
	if o.loadTarget.http != "" {
		runClients(o)
		return
	}
	cluster.Main(func() int {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
		if err := runBenchmark(ctx, o); err != nil {
			fmt.Println("FAIL:", err)
			return 1
		}
		return 0
	})
}

func parseOptions() (o options) {
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "usage: scripts/overload-bench.sh [FLAGS]\n\nThe clients are divided evenly among these kinds, and reconnect when disconnected:\n\n")
		for _, kind := range listClientKinds() {
			fmt.Fprintln(os.Stderr, " ", kind.name)
		}
		fmt.Fprintln(os.Stderr)
		flag.PrintDefaults()
	}
	flag.IntVar(&o.clientCount, "clients", 200, "the number of stalled and greedy clients")
	flag.DurationVar(&o.duration, "for", 30*time.Second, "how long to measure")
	flag.BoolVar(&o.inMemory, "memory", false, "run the peer with --memory")
	nameFilter := flag.String("only", "", "use only the kinds with this `text` in their names")
	flag.StringVar(&o.loadTarget.http, "load-http", "", "internal: only run the clients, against this HTTP gateway")
	flag.StringVar(&o.loadTarget.redis, "load-redis", "", "internal: and against this Redis gateway")
	flag.Parse()
	o.kinds = slices.DeleteFunc(listClientKinds(), func(kind clientKind) bool { return !strings.Contains(kind.name, *nameFilter) })
	if len(o.kinds) == 0 || o.clientCount < 0 || o.duration <= 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	return o
}

func runBenchmark(ctx context.Context, o options) (err error) {
	c, err := cluster.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.CheckUnexpectedExits(), c.Close()) }()
	peers, err := c.Add(1)
	if err != nil {
		return err
	}
	addrs := gatewayAddrs{http: testutil.FreeAddress(), redis: testutil.FreeAddress()}
	peers[0].Memory, peers[0].Flags = o.inMemory, []string{"--http", addrs.http, "--resp", addrs.redis}
	if err := cluster.Start(ctx, peers...); err != nil {
		return err
	}
	if err := testutil.Poll(ctx, func() error { return storeValues(ctx, addrs) }); err != nil {
		return err
	}

	loadCtx, cancel := context.WithTimeout(ctx, o.duration)
	defer cancel()
	// In this process, the stalled and greedy clients would delay the measuring goroutines.
	load := exec.CommandContext(ctx, os.Args[0], append(os.Args[1:], "-load-http", addrs.http, "-load-redis", addrs.redis)...)
	load.Stderr = os.Stderr
	var loadErr error
	var clients sync.WaitGroup
	clients.Go(func() { loadErr = load.Run() })
	series := listMeasuredRequests(addrs)
	for _, s := range series {
		clients.Go(func() { s.measure(loadCtx) })
	}
	clients.Wait()
	fmt.Printf("%d clients of %d kinds for %v, peer in memory: %v\n\n", o.clientCount, len(o.kinds), o.duration, o.inMemory)
	return errors.Join(loadErr, printLatencies(series), printPeakMemory(peers[0]), printAdmissionMetrics(ctx, addrs))
}

func runClients(o options) {
	ctx, cancel := context.WithTimeout(context.Background(), o.duration)
	defer cancel()
	var clients sync.WaitGroup
	for i := range o.clientCount {
		clients.Go(func() { o.kinds[i%len(o.kinds)].runClient(ctx, o.loadTarget) })
	}
	clients.Wait()
}
