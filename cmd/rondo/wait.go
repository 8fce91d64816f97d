package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/node"
)

// ringPollInterval separates the checks of a settled ring for faults.
const ringPollInterval = 200 * time.Millisecond

func newWaitCommand() *cli.Command {
	return &cli.Command{
		Name:  "wait",
		Usage: "wait until the ring is settled",
		Description: "Settled means that pointers are correct, views match them, no transfer is pending, and\n" +
			"orphaned copies are deleted. A ring also settles without a failed peer, and is then reported\n" +
			"as degraded. Between the steps of a rolling restart, use --healthy.",
		Flags: newClientFlags(noProgressTimeout, &cli.IntFlag{
			Name: "peers", Action: requirePositive[int]("peers"), DefaultText: "any number",
			Usage: "also wait until the ring has exactly `N` peers",
		}, &cli.BoolFlag{
			Name: "healthy", Usage: "also wait until the ring is not degraded, and no peer is missing",
		}),
		Action: runWait,
	}
}

func runWait(ctx context.Context, c *cli.Command) error {
	var ring node.Ring
	err := runProgressTask(ctx, c, "settling", func(ctx context.Context, progress func(node.Progress)) error {
		progress(node.Progress{Waiting: "no peer has responded yet"})
		peer, err := dialRingWithConfig(ctx, c, node.DialConfig{Wait: true}) // so that "rondo start & rondo wait" works
		if err != nil {
			return err
		}
		defer closeClient(peer)
		ring, err = waitForRing(ctx, peer, c.Int("peers"), c.Bool("healthy"), progress)
		return err
	})
	if err != nil {
		return err
	}
	result := map[string]any{"settled": true, "degraded": ring.Degraded, "missing": ring.Missing}
	return printResult(c, result, func(r *report) { describeSettledRing(r, ring, c.Bool("healthy")) })
}

// waitForRing returns the ring once it is settled and, with requireHealthy, neither degraded nor missing a peer.
func waitForRing(ctx context.Context, peer node.Node, peerCount int, requireHealthy bool, progress func(node.Progress)) (node.Ring, error) {
	var faults string // of the last poll
	for {
		// A settled ring that has faults is no progress, so it must not reset the stall timer.
		err := peer.Wait(ctx, peerCount, func(p node.Progress) {
			if !p.Settled {
				faults = ""
				progress(p)
			}
		})
		if err != nil && faults != "" && ctx.Err() != nil {
			return node.Ring{}, fmt.Errorf("stopped waiting while the ring has faults: %s: %w", faults, context.Cause(ctx))
		} else if err != nil {
			return node.Ring{}, err
		}
		ring, err := peer.Ring(ctx)
		switch {
		case err != nil && !errors.Is(err, node.ErrUnavailable):
			return ring, err
		case err != nil, !ring.Settled, peerCount != 0 && ring.PeerCount != peerCount: // Wait reports the cause
		case !requireHealthy || !ring.Degraded && len(ring.Missing) == 0:
			return ring, nil
		default:
			faults = formatFaults(ring)
			for _, missing := range ring.Missing {
				faults += fmt.Sprintf("; %v (%s)", missing.Peer, joinFormatted(missing.Addrs, ", ", trimPeerID))
			}
			progress(node.Progress{Waiting: faults})
		}
		_ = wake.Sleep(ctx, ringPollInterval) // Wait checks ctx
	}
}

func describeSettledRing(r *report, ring node.Ring, requireHealthy bool) {
	describeMissing(r, ring.Missing)
	describeAdvice(r, ring.Advice)
	r.startParagraph()
	switch faults := formatFaults(ring); {
	case faults != "":
		r.writeStyledLine(selectRingColor(ring), "The ring has settled with faults: %s.", faults)
	case requireHealthy:
		r.writeStyledLine(green, "The ring is settled and healthy.")
	default:
		r.writeStyledLine(green, "The ring is settled.")
	}
}
