package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/gctuner"
	"github.com/rondo/rondo/internal/resources"
	"github.com/rondo/rondo/node"
)

func newStartCommand() *cli.Command {
	return &cli.Command{
		Name:  "start",
		Usage: "run a peer",
		Description: "Prints the peer's address once it can serve. Without --bootstrap, a peer that has\n" +
			"no ring yet founds one, unless a ring that lost a member at its address invites it.\n" +
			"An ADDR is a multiaddr or host:port.",
		Flags: newStartFlags(),
		Before: func(ctx context.Context, c *cli.Command) (context.Context, error) {
			return ctx, applyConfigFile(ctx, c)
		},
		Action: runStart,
	}
}

// newStartFlags also defines the valid keys of a --config file.
func newStartFlags() []cli.Flag {
	peer := []cli.Flag{
		&cli.StringSliceFlag{
			Name: "listen", Sources: newEnvSource("listen"), Value: []string{node.DefaultListen}, Config: trimSpaceConfig,
			Usage: "listen on `ADDR`; port 0 picks a free one",
		},
		&cli.StringSliceFlag{
			Name: "announce", Sources: newEnvSource("announce"), DefaultText: "the listening addresses", Config: trimSpaceConfig,
			Usage: "have other peers dial `ADDR`",
		},
		&cli.StringSliceFlag{
			Name: "bootstrap", Sources: newEnvSource("bootstrap"), Config: trimSpaceConfig,
			Usage: "join the ring of the peer at `ADDR`",
		},
		&cli.StringFlag{
			Name: "data", Sources: newEnvSource("data"), DefaultText: node.DefaultData,
			Usage: "keep identity, views and keys in `DIR`",
		},
		&cli.BoolFlag{
			Name: "memory", Sources: newEnvSource("memory"),
			Usage: "keep nothing on disk",
		},
		&cli.StringFlag{
			Name: "max-memory", Sources: newEnvSource("max-memory"), DefaultText: "no limit",
			Usage: "with --memory, refuse new values beyond `SIZE`, such as 512MiB or 2GB",
		},
		&cli.IntFlag{
			Name: "copies", Sources: newEnvSource("copies"), Action: requirePositive[int]("copies"),
			DefaultText: fmt.Sprintf("the ring's, or %d for a new ring", node.DefaultCopies),
			Usage:       "keep `N` copies of each key; the founder fixes this",
		},
		&cli.IntFlag{
			Name: "min-copies", Sources: newEnvSource("min-copies"), Action: requirePositive[int]("min-copies"),
			DefaultText: fmt.Sprintf("%d, or --copies if that is lower", node.DefaultMinCopies),
			Usage:       "reject writes that would reach fewer than `N` disks, in a ring with that many members",
		},
		&cli.IntFlag{
			Name: "vnodes", Sources: newEnvSource("vnodes"), Value: node.DefaultVNodes, Action: requirePositive[int]("vnodes"),
			Usage: "take `N` positions per unit of weight; 1 is textbook Chord",
		},
		&cli.Float64Flag{
			Name: "weight", Sources: newEnvSource("weight"), Value: 1, Action: requirePositive[float64]("weight"),
			Usage: "hold `W` times the usual share of the keys",
		},
		&cli.Float64Flag{
			Name: "max-load", Sources: newEnvSource("max-load"), Value: node.DefaultMaxLoad, Action: requirePositive[float64]("max-load"),
			Usage: "balance the load until no peer holds more than `X` times its share",
		},
		newRingKeyFlag(),
	}
	return slices.Concat(peer, newGatewayFlags(gatewayAddrs{}, newEnvSource), []cli.Flag{newLogLevelFlag(zerolog.InfoLevel), newConfigFlag()})
}

func runStart(ctx context.Context, c *cli.Command) error {
	config, err := buildPeerConfig(c)
	if err != nil {
		return err
	}
	logger, logOutput, err := newLogger(c)
	if err != nil {
		return err
	}
	defer logOutput.flush()
	config.Logger = logger
	gctuner.Start(resources.ProcessBudget().RuntimeBytes)
	surviveHangup(logger)
	ctx = cancelOnSignal(ctx)
	gateways, err := bindGateways(c, gatewayAddrs{}, config.Logger)
	if err != nil {
		return err
	}
	if config.RingKey != nil && !c.Bool("allow-no-password") {
		gateways.requirePassword()
	}
	gateways.serve(nil)
	config.Metrics = gateways.metricsRegisterer()
	if config.Metrics != nil {
		config.Metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "rondo_log_lines_dropped_total", Help: "Log lines that were dropped while standard error was not writable.",
		}, func() float64 { return float64(logOutput.droppedCount.Load()) }))
	}
	peer, err := node.Start(ctx, config)
	if err != nil {
		return errors.Join(ignoreIfCanceled(ctx, err), gateways.close())
	}
	gateways.attachPeer(peer)
	_, err = fmt.Println(peer.Addrs()[0])
	if err == nil {
		select {
		case <-ctx.Done():
		case <-peer.Done():
		case err = <-gateways.serveErrors:
		}
	}
	return errors.Join(err, gateways.close(), peer.Close())
}

func buildPeerConfig(c *cli.Command) (config node.Config, err error) {
	config = node.Config{
		Listen:    c.StringSlice("listen"),
		Announce:  c.StringSlice("announce"),
		Bootstrap: c.StringSlice("bootstrap"),
		Data:      c.String("data"),
		Memory:    c.Bool("memory"),
		Copies:    c.Int("copies"),
		MinCopies: c.Int("min-copies"),
		VNodes:    c.Int("vnodes"),
		Weight:    c.Float64("weight"),
		MaxLoad:   c.Float64("max-load"),
	}
	switch {
	case c.IsSet("data") && config.Memory:
		return config, usageErrorf("--memory keeps nothing on disk, so it cannot be used with --data")
	case c.IsSet("data") && config.Data == "":
		return config, usageErrorf("--data needs the name of a directory")
	case c.IsSet("max-memory") && !config.Memory:
		return config, usageErrorf("--max-memory applies only with --memory")
	}
	config.MaxMemory, err = parseMaxMemory(c)
	if err != nil {
		return config, err
	}
	config.RingKey, err = readRingKey(c)
	return config, err
}

func parseMaxMemory(c *cli.Command) (int64, error) {
	if !c.IsSet("max-memory") {
		return 0, nil
	}
	text := c.String("max-memory")
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64 {
		return 0, usageErrorf("--max-memory takes a size above zero, such as 512MiB or 2GB, not %q", text)
	}
	return int64(size), nil
}
