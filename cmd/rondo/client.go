package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/node"
)

// defaultPeer is node.DefaultListen in host:port form.
const defaultPeer = "127.0.0.1:7400"

// A timeoutPolicy defines a command's --timeout flag. Commands whose run time grows
// with the ring have no overall timeout by default.
type timeoutPolicy struct {
	usage       string
	value       time.Duration
	defaultText string
}

var (
	overallTimeout    = timeoutPolicy{usage: "give up after `DURATION`", value: node.DefaultTimeout}
	perRequestTimeout = timeoutPolicy{usage: "give up when one request takes `DURATION`", value: node.DefaultTimeout}
	noDefaultTimeout  = timeoutPolicy{usage: overallTimeout.usage, defaultText: "no limit"}
	noProgressTimeout = timeoutPolicy{usage: overallTimeout.usage, defaultText: "after a minute without progress"}
)

// newClientFlags returns commandFlags followed by the flags common to all client commands.
func newClientFlags(timeout timeoutPolicy, commandFlags ...cli.Flag) []cli.Flag {
	return append(commandFlags,
		&cli.StringSliceFlag{
			Name: "peer", Sources: newEnvSource("peer"), Value: []string{defaultPeer}, Config: trimSpaceConfig,
			Usage: "reach the ring through the peer at `ADDR`",
		},
		&cli.DurationFlag{
			Name: "timeout", Sources: newEnvSource("timeout"), Action: requirePositive[time.Duration]("timeout"),
			Usage: timeout.usage, Value: timeout.value, DefaultText: timeout.defaultText,
		},
		newJSONFlag(),
		newRingKeyFlag(),
	)
}

// withRing connects to the ring and calls action, both within --timeout.
func withRing(ctx context.Context, c *cli.Command, action func(context.Context, node.Node) error) error {
	ctx, cancel := withCommandTimeout(ctx, c)
	defer cancel()
	ring, err := dialRing(ctx, c)
	if err != nil {
		return err
	}
	defer closeClient(ring)
	return action(ctx, ring)
}

// A timeoutError is a context.DeadlineExceeded whose message names the flag.
type timeoutError struct{ timeout time.Duration }

func (e timeoutError) Error() string { return fmt.Sprintf("--timeout %v expired", e.timeout) }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

// withCommandTimeout returns a context that expires after --timeout, if that is nonzero.
func withCommandTimeout(ctx context.Context, c *cli.Command) (context.Context, context.CancelFunc) {
	if timeout := c.Duration("timeout"); timeout > 0 {
		return context.WithTimeoutCause(ctx, timeout, timeoutError{timeout})
	}
	return context.WithCancel(ctx)
}

// dialRing connects to any --peer. It times out even if the command has no overall timeout.
func dialRing(ctx context.Context, c *cli.Command) (node.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Duration("timeout"), node.DefaultTimeout))
	defer cancel()
	return dialRingWithConfig(ctx, c, node.DialConfig{})
}

// dialRingWithConfig sets config.Peers and config.RingKey from the flags, and connects.
func dialRingWithConfig(ctx context.Context, c *cli.Command, config node.DialConfig) (node.Node, error) {
	key, err := readRingKey(c)
	if err != nil {
		return nil, err
	}
	config.Peers, config.RingKey = c.StringSlice("peer"), key
	ring, err := node.Dial(ctx, config)
	if errors.Is(err, node.ErrUnavailable) && !errors.Is(err, node.ErrNoRing) {
		return nil, fmt.Errorf("%w; name a running peer with --peer, or run one with rondo start", err)
	}
	return ring, err
}

// closeClient ignores errors, so that a completed write does not exit with a failure.
func closeClient(ring node.Node) { _ = ring.Close() }
