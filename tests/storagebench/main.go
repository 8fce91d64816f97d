//go:build linux

// Storagebench measures expiry, key counts and the return of disk space on three real peers. See
// scripts/storage-bench.sh.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/rondo/rondo/internal/testutil/cluster"
)

const peerCount = 3

type section struct {
	name, description string
	needsDisk         bool
	run               func(*harness) error
}

var sections = []section{
	{"expiry", "puts of distinct keys with a TTL of 100 ms, at full speed for 24 s", false, measureExpiry},
	{"count", "the cost of counting 2,000,000 keys, and the count after kill -9", false, measureCount},
	{"refresh", "20 refreshes of the 30-day TTL of 20,000 keys, which are then deleted", true, measureRefresh},
	{"flush", "300 MB in values of 100 kB, which are then deleted", true, measureFlush},
	{"orphan", "300 MB in values of 1 kB, of which a fourth peer takes over a quarter", true, measureOrphans},
}

func main() {
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "usage: scripts/storage-bench.sh [FLAGS] [SECTION]...\n\nThe sections, at -scale 1:\n\n")
		for _, s := range sections {
			fmt.Fprintf(os.Stderr, "  %-8s %s\n", s.name, s.description)
		}
		fmt.Fprintln(os.Stderr)
		flag.PrintDefaults()
	}
	scale := flag.Float64("scale", 1, "multiply the size of each section by this")
	inMemory := flag.Bool("memory", false, "run the peers with --memory, and skip the sections about disk space")
	flag.Parse()
	selected := slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return flag.NArg() > 0 && !slices.Contains(flag.Args(), s.name) })
	if *scale <= 0 || len(selected) < flag.NArg() {
		flag.Usage()
		os.Exit(2)
	}
	cluster.Main(func() int {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		fmt.Printf("%s/%s, %d cores, %s; scale %g, in memory: %v\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), *scale, *inMemory)
		exitCode := 0
		for _, s := range selected {
			if s.needsDisk && *inMemory {
				continue
			}
			fmt.Printf("\n%s\n", s.name)
			if err := runSection(&harness{ctx: ctx, scale: *scale, inMemory: *inMemory}, s); err != nil {
				fmt.Println("FAIL:", err)
				exitCode = 1
			}
		}
		return exitCode
	})
}

func runSection(h *harness, s section) (err error) {
	if h.cluster, err = cluster.New(); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, h.cluster.CheckUnexpectedExits()); err != nil {
			fmt.Println(h.cluster.Logs())
		}
		err = errors.Join(err, h.cluster.Close())
	}()
	if err := h.addPeer(); err != nil {
		return err
	}
	if h.client, err = h.cluster.Dial(h.ctx, h.cluster.Peers...); err != nil {
		return err
	}
	defer h.client.Close()
	for range peerCount - 1 {
		if err := h.addPeer(); err != nil {
			return err
		}
	}
	if _, err := h.waitUntilSettled(); err != nil {
		return err
	}
	return s.run(h)
}
