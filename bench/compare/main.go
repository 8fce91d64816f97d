//go:build linux

// Compare measures Rondo beside other stores, in real processes on loopback, and
// prints one table. scripts/bench.sh builds what it needs, and runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

type options struct {
	rounds, seconds          int
	keys, bigKeys, idlePeers int
	joins                    int
	wideDisk                 bool
	baseline                 string
	only                     *regexp.Regexp
}

type section struct {
	name string
	run  func(*harness)
}

var sections = []section{
	{"valkey", compareWithValkey}, {"etcd", compareWithEtcd}, {"txn", measureTransactions}, {"kad", compareWithKad},
	{"wide", measureWide}, {"big", measureBig}, {"idle", measureIdle},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	if len(os.Args) > 1 && os.Args[1] == kadPeerMode {
		return runKadPeer(ctx, os.Args[2:])
	}
	o, selected, err := parseArgs(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	t := &table{settings: []string{describeMachine(), fmt.Sprintf(
		"Figures are medians (rounds: %d, of %d s each, taken in turns). A ratio is Rondo's figure over the other's in the same round. "+
			"Spread is the lowest and highest ratio, or figure if there is no ratio.", o.rounds, o.seconds)}}
	for _, section := range selected {
		if ctx.Err() != nil {
			break
		}
		start := time.Now()
		if failure := runSection(ctx, section, o, t); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", section.name, failure))
		}
		fmt.Fprintf(os.Stderr, "%s: took %v\n", section.name, time.Since(start).Round(time.Second))
	}
	return errors.Join(err, t.print(os.Stdout))
}

func parseArgs(args []string) (o options, selected []section, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: scripts/bench.sh [FLAGS] [valkey] [etcd] [txn] [kad] [wide] [big] [idle]")
		flags.PrintDefaults()
	}
	flags.IntVar(&o.rounds, "rounds", 3, "how often each figure is measured")
	flags.IntVar(&o.seconds, "seconds", 2, "the length of a measurement; wide takes half, and idle twice that")
	flags.IntVar(&o.keys, "keys", 100_000, "keys in valkey, etcd and wide; kad takes a tenth")
	flags.IntVar(&o.bigKeys, "big-keys", million, "keys in big")
	flags.IntVar(&o.joins, "joins", 1, "how often a fourth peer joins in big")
	flags.IntVar(&o.idlePeers, "idle-peers", 5, "peers in idle")
	flags.BoolVar(&o.wideDisk, "wide-disk", false, "run wide on disk")
	flags.StringVar(&o.baseline, "baseline", "", "the absolute `path` of another rondo binary, with whose pipelines txn compares")
	only := flags.String("only", "", "measure only the rows whose name matches this `regexp`")
	for _ = flags.Parse(args); flags.NArg() > 0; _ = flags.Parse(flags.Args()[1:]) {
		i := slices.IndexFunc(sections, func(s section) bool { return s.name == flags.Arg(0) })
		if i < 0 {
			return o, nil, fmt.Errorf("unknown section %q; see -help", flags.Arg(0))
		}
		selected = append(selected, sections[i])
	}
	if min(o.rounds, o.seconds, o.keys, o.bigKeys, o.joins, o.idlePeers) < 1 {
		return o, nil, errors.New("-rounds, -seconds, -keys, -big-keys, -joins and -idle-peers must be at least 1")
	}
	if selected == nil {
		selected = sections
	}
	o.only, err = regexp.Compile(*only)
	return o, selected, err
}
