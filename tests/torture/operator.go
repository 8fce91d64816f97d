//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
)

// replicationPollInterval limits the load that ring listings add.
const replicationPollInterval = 100 * time.Millisecond

// newSequentialStopFault sends SIGTERM to each peer after the previous one has exited.
func (r *run) newSequentialStopFault(peers []*cluster.Peer) fault {
	name := "SIGTERM " + formatPeerNames(peers)
	if len(peers) > 1 {
		name += " one by one"
	}
	return fault{
		name: name,
		inject: func(ctx context.Context) error {
			return cluster.ForEach(peers, func(p *cluster.Peer) error { return terminatePeers(ctx, p) })
		},
		revert: r.planRestart(peers),
	}
}

func (r *run) newConcurrentStopFault(peers []*cluster.Peer) fault {
	return fault{
		name:   "SIGTERM " + formatPeerNames(peers) + " together",
		inject: func(ctx context.Context) error { return terminatePeers(ctx, peers...) },
		revert: r.planRestart(peers),
	}
}

// terminatePeers returns an error unless every peer exits with code 0.
func terminatePeers(ctx context.Context, peers ...*cluster.Peer) error {
	if err := cluster.ForEach(peers, (*cluster.Peer).Terminate); err != nil {
		return err
	}
	return cluster.ForEach(peers, func(p *cluster.Peer) error { return p.Wait(ctx) })
}

// planRestart returns a function that starts peers one by one, in random order.
func (r *run) planRestart(peers []*cluster.Peer) func(context.Context) error {
	order := slices.Clone(peers)
	r.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	return func(ctx context.Context) error {
		return cluster.ForEach(order, func(p *cluster.Peer) error { return cluster.Start(ctx, p) })
	}
}

// newWipeFault kills p, deletes its data directory, and repeats its command line. It waits
// for full replication before and after, because a disk loss that overlaps another
// fault may legitimately need rondo forget.
func (r *run) newWipeFault(p *cluster.Peer) fault {
	return fault{
		name: "wipe " + p.Name,
		inject: func(ctx context.Context) error {
			if err := r.waitForFullReplication(ctx); err != nil {
				return err
			}
			return errors.Join(p.Kill(), os.RemoveAll(p.Data))
		},
		revert: func(ctx context.Context) error {
			if err := cluster.Start(ctx, p); err != nil {
				return err
			}
			rejoinCtx, cancel := context.WithTimeout(ctx, rejoinTimeout)
			defer cancel()
			if err := testutil.Poll(rejoinCtx, func() error { return r.CheckRingID(rejoinCtx, r.ringID, p) }); err != nil {
				return err
			}
			return r.waitForFullReplication(ctx)
		},
	}
}

func (r *run) waitForFullReplication(ctx context.Context) error {
	for {
		if err := r.waitForConvergence(ctx); err != nil {
			return err
		}
		err := r.checkFullReplication(ctx)
		if err == nil || testutil.Sleep(ctx, replicationPollInterval) != nil {
			return err
		}
	}
}

// checkFullReplication is stricter than settled, which permits fewer holders while a
// peer is slow or full.
func (r *run) checkFullReplication(ctx context.Context) error {
	ring, err := r.DescribeRing(ctx, r.Peers[0])
	if err != nil {
		return err
	}
	if !ring.Settled {
		return fmt.Errorf("the ring is not settled: %s", ring.Waiting)
	}
	for _, arc := range ring.Arcs {
		if len(arc.Holders) < ring.Copies {
			return fmt.Errorf("arc %v has %d holders, expected %d", arc.Arc, len(arc.Holders), ring.Copies)
		}
	}
	return nil
}
