//go:build unix

// Command bigring grows a ring of real processes, and checks its keys, its load and its lookups.
package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/node"
)

const (
	keyCount    = 2000
	lookupCount = 500
	// More concurrent starts than this would starve each other of CPU.
	joinBatchSize = 4
)

func main() {
	peerCount := flag.Int("peers", 100, "the number of peers")
	namespaces := flag.Bool("namespaces", false, "give each peer a network namespace, and an address beyond loopback")
	timeout := flag.Duration("timeout", 30*time.Minute, "the timeout of the whole run")
	flag.Parse()
	cluster.Main(func() int {
		ctx, cancel := context.WithTimeout(context.Background(), *timeout)
		defer cancel()
		if err := run(ctx, *peerCount, *namespaces); err != nil {
			fmt.Fprintln(os.Stderr, "FAIL:", err)
			return 1
		}
		return 0
	})
}

func run(ctx context.Context, peerCount int, namespaces bool) error {
	newCluster := cluster.New
	if namespaces {
		newCluster = cluster.NewOnNetwork
	}
	c, err := newCluster()
	if err != nil {
		return err
	}
	defer c.Close()
	startedAt := time.Now()
	if _, err := c.AddAndStart(ctx, 1); err != nil {
		return err
	}
	first, err := c.Dial(ctx, c.Peers[0])
	if err != nil {
		return err
	}
	defer first.Close()
	for i := range keyCount {
		if _, err := first.Put(ctx, fmt.Sprint("key", i), fmt.Append(nil, i)); err != nil {
			return err
		}
	}
	for len(c.Peers) < peerCount {
		if _, err := c.AddAndStart(ctx, min(joinBatchSize, peerCount-len(c.Peers))); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "%d peers after %v\n", len(c.Peers), time.Since(startedAt).Round(time.Second))
	}
	if err := first.Wait(ctx, peerCount, nil); err != nil {
		return err
	}
	fmt.Printf("%d peers settled after %v\n", peerCount, time.Since(startedAt).Round(time.Second))
	last, err := c.Dial(ctx, c.Peers[peerCount-1])
	if err != nil {
		return err
	}
	defer last.Close()
	for _, check := range []func(context.Context, node.Node, int) error{checkKeys, checkLoad, checkHops} {
		if err := check(ctx, last, peerCount); err != nil {
			return err
		}
	}
	return c.CheckUnexpectedExits()
}

func checkKeys(ctx context.Context, ring node.Node, _ int) error {
	for i := range keyCount {
		if item, err := ring.Get(ctx, fmt.Sprint("key", i)); err != nil {
			return err
		} else if string(item.Value) != fmt.Sprint(i) {
			return fmt.Errorf("key%d is %q, expected %[1]d", i, item.Value)
		}
	}
	return nil
}

func checkLoad(ctx context.Context, client node.Node, peerCount int) error {
	ring, err := client.Ring(ctx)
	if err != nil {
		return err
	}
	copies, maxLoad, heldCount := min(ring.Copies, peerCount), 0.0, int64(0)
	for _, p := range ring.Peers {
		maxLoad, heldCount = max(maxLoad, p.ShareHeld*float64(peerCount)/float64(copies)), heldCount+p.KeysHeld
	}
	fmt.Printf("%d copies of %d keys; the fullest peer holds %.3f of its share\n", heldCount, keyCount, maxLoad)
	if heldCount != int64(copies*keyCount) || maxLoad > node.DefaultMaxLoad {
		return fmt.Errorf("got %d copies and a load of %.3f, expected %d and at most %g", heldCount, maxLoad, copies*keyCount, node.DefaultMaxLoad)
	}
	return nil
}

func checkHops(ctx context.Context, ring node.Node, peerCount int) error {
	hops, mean := make([]int, lookupCount), 0.0
	for i := range hops {
		lookup, err := ring.Lookup(ctx, fmt.Sprint("key", i))
		if err != nil {
			return err
		}
		hops[i], mean = lookup.Hops, mean+float64(lookup.Hops)/lookupCount
	}
	slices.Sort(hops)
	bound := math.Log2(float64(peerCount)) / 2
	fmt.Printf("lookups took %.2f hops, and %d at the 99th percentile; half of log2 N is %.2f\n", mean, hops[lookupCount*99/100], bound)
	if mean > bound {
		return fmt.Errorf("the mean is %.2f hops, expected at most %.2f", mean, bound)
	}
	return nil
}
