package server_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

// A resourceUsage is a measurement of the process and its ring.
type resourceUsage struct {
	goroutines, streams, neighbors, surplusArcs, heapMiB int
}

// isWithin tolerates transient links. The margins are far below one leak for
// each peer or request of the churn.
func (usage resourceUsage) isWithin(base resourceUsage) bool {
	return usage.goroutines <= base.goroutines+16 && usage.streams <= base.streams+4 && usage.heapMiB <= base.heapMiB+8 &&
		usage.neighbors <= base.neighbors && usage.surplusArcs <= 0
}

// This test is not parallel, because it measures the whole process.
func TestChurnAndCanceledRequestsLeakNoResources(t *testing.T) {
	r := nodetest.NewRing(t, 0)
	h := r.NewHost()
	r.StartPeer(node.Config{Host: h})
	r.StartPeer(node.Config{})
	r.StartPeer(node.Config{})
	r.WaitUntilSettled()
	cancelRequests(r, r.Peers[0])
	measure := func() (usage resourceUsage) {
		r.WaitUntilSettled()
		ringReport, err := r.Peers[0].Ring(r.Ctx)
		r.AssertNoError(err)
		for _, conn := range h.Network().Conns() {
			usage.streams += len(conn.GetStreams())
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		usage.goroutines, usage.neighbors, usage.surplusArcs, usage.heapMiB = runtime.NumGoroutine(), len(h.Network().Peers()), len(ringReport.Arcs), int(memory.HeapAlloc>>20)
		for _, p := range ringReport.Peers {
			usage.surplusArcs -= len(p.Positions)
		}
		return usage
	}
	base := measure()

	for round := range 6 {
		// Bypass the nodetest.Ring helpers, whose cleanups would keep these nodes in memory.
		transient, err := node.Start(r.Ctx, r.CompleteConfig(node.Config{}))
		r.AssertNoError(err)
		client, err := node.Dial(r.Ctx, node.DialConfig{Peers: r.Peers[0].Addrs()})
		r.AssertNoError(err)
		cancelRequests(r, r.Peers[0], transient, client)
		r.AssertNoError(client.Close())
		r.AssertNoError([]func(node.Node) error{node.Node.Close, nodetest.Crash}[round%2](transient))
		r.WaitUntilSettled()
	}
	testutil.WaitUntil(r, func() error {
		if now := measure(); !now.isWithin(base) {
			return fmt.Errorf("the ring used %+v, and now uses %+v", base, now)
		}
		return nil
	})
}

// cancelRequests starts requests of each kind, and cancels them at different stages.
func cancelRequests(r *nodetest.Ring, nodes ...node.Node) {
	value := make([]byte, 128<<10)
	var calls sync.WaitGroup
	for _, n := range nodes {
		for i := range 16 {
			ctx, cancel := context.WithCancel(r.Ctx)
			time.AfterFunc(time.Duration(i*i)*50*time.Microsecond, cancel)
			key := fmt.Sprint("key", i%4)
			calls.Go(func() { _, _ = n.Put(ctx, key, value) })
			calls.Go(func() { _, _ = n.Get(ctx, key) })
			calls.Go(func() { _, _ = n.Lookup(ctx, key) })
			calls.Go(func() { _ = n.Wait(ctx, 99, nil) })
		}
	}
	calls.Wait()
}
