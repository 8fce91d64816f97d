//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/node"
)

const (
	processCount = 4
	// runTimeout bounds one run, excluding its load duration.
	runTimeout = 5 * time.Minute
)

// A ring has five peers. One is within this process, so that clients can go
// through it, and is the one that always survives.
type ring struct {
	*cluster.Cluster
	survivor node.Node
	proxies  []*cluster.Proxy
	gateway  string // of the first process, once it has one
}

func withCluster(ctx context.Context, timeout time.Duration, action func(context.Context, *cluster.Cluster) error) error {
	c, err := cluster.New()
	if err != nil {
		return err
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = errors.Join(action(timeoutCtx, c), c.CheckUnexpectedExits())
	if err != nil && ctx.Err() == nil {
		fmt.Print(c.Logs())
	}
	return errors.Join(err, c.Close())
}

// withRing calls action on a settled ring, with roundTrip between its peers.
func withRing(ctx context.Context, timeout, roundTrip time.Duration, action func(context.Context, *ring) error) error {
	return withCluster(ctx, timeout, func(ctx context.Context, c *cluster.Cluster) (err error) {
		r := &ring{Cluster: c}
		defer func() { err = errors.Join(err, r.close()) }()
		if err := r.start(ctx, roundTrip); err != nil {
			return err
		}
		return action(ctx, r)
	})
}

func (r *ring) start(ctx context.Context, roundTrip time.Duration) error {
	listen := testutil.FreeAddress()
	seedAddress, err := r.addLatency(listen, roundTrip)
	if err != nil {
		return err
	}
	r.survivor, err = node.Start(ctx, node.Config{Listen: []string{listen}, Announce: []string{seedAddress}, Data: r.Path("survivor")})
	if err != nil {
		return err
	}
	if _, err := r.Add(processCount); err != nil {
		return err
	}
	for _, p := range r.Peers {
		address, err := r.addLatency(p.Listen, roundTrip)
		if err != nil {
			return err
		}
		p.Bootstrap, p.Flags = []string{seedAddress}, []string{"--announce", address}
	}
	if err := cluster.Start(ctx, r.Peers...); err != nil {
		return err
	}
	return r.waitForConvergence(ctx)
}

// addLatency returns an address that forwards to listen, with roundTrip of added latency.
func (r *ring) addLatency(listen string, roundTrip time.Duration) (string, error) {
	if roundTrip == 0 {
		return listen, nil
	}
	proxy, err := cluster.NewProxy("127.0.0.1:0", listen, roundTrip/2)
	if err != nil {
		return "", err
	}
	r.proxies = append(r.proxies, proxy)
	return proxy.Address(), nil
}

func (r *ring) waitForConvergence(ctx context.Context) error {
	return r.survivor.Wait(ctx, len(r.RunningPeers())+1, nil)
}

// sumCounters sums the counters of all running peers.
func (r *ring) sumCounters(ctx context.Context) (node.Counters, error) {
	status, err := r.survivor.Status(ctx)
	sum := status.Counters
	for _, p := range r.RunningPeers() {
		if err != nil {
			break
		}
		status, err = r.survivor.StatusOf(ctx, p.ID)
		sum.ViewChanges += status.Counters.ViewChanges
		sum.Suspicions += status.Counters.Suspicions
	}
	return sum, err
}

func (r *ring) close() (err error) {
	if r.survivor != nil {
		err = server.Crash(r.survivor)
	}
	for _, proxy := range r.proxies {
		err = errors.Join(err, proxy.Close())
	}
	return err
}
