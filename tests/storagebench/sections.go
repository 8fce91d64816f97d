//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/node"
)

const (
	// An empty data directory may keep emptyPeerBytes.
	emptyPeerBytes = 3 << 20
	reclaimTimeout = 5 * time.Minute
	idlePeriod     = 10 * time.Second
)

func measureExpiry(h *harness) error {
	const ttl = 100 * time.Millisecond
	duration := time.Duration(h.scale * float64(24*time.Second))
	ctx, cancel := context.WithTimeout(h.ctx, duration)
	defer cancel()
	var writeCount int
	done := make(chan error)
	go func() {
		var err error
		writeCount, err = h.runOps(ctx, node.OpPut, math.MaxInt, 100, node.WithTTL(ttl))
		done <- err
	}()
	var counted, stored []int64
	var countErr error
	for range wake.Every(ctx, min(time.Second, duration/8)) {
		if ring, err := h.client.Ring(h.ctx); err != nil {
			countErr = err
		} else {
			counted, stored = append(counted, ring.Keys), append(stored, ring.Peers[0].KeysHeld)
		}
	}
	if err := errors.Join(<-done, countErr); err != nil || len(counted) < 2 {
		return errors.Join(err, fmt.Errorf("the ring was counted %d times", len(counted)))
	}
	rate := float64(writeCount) / duration.Seconds()
	fmt.Printf("  %.0f puts/s for %v, so about %.0f live keys\n", rate, duration, rate*ttl.Seconds())
	fmt.Printf("  most keys stored at one peer: %d in the first half, %d in the second\n", slices.Max(stored[:len(stored)/2]), slices.Max(stored[len(stored)/2:]))
	slices.Sort(counted)
	fmt.Printf("  keys counted: least %d, median %d, most %d\n", counted[0], counted[len(counted)/2], counted[len(counted)-1])
	return nil
}

func measureCount(h *harness) error {
	const callCount = 20
	keyCount := h.scaleCount(2_000_000)
	for _, phase := range []string{"insert", "overwrite"} {
		startTime, startCPU := time.Now(), h.readCPUTime()
		if _, err := h.runOps(h.ctx, node.OpPut, keyCount, 100); err != nil {
			return err
		}
		fmt.Printf("  %s: %d keys at %.0f/s, %v of CPU at each peer for each\n", phase, keyCount, float64(keyCount)/time.Since(startTime).Seconds(), (h.readCPUTime()-startCPU)/time.Duration(keyCount))
	}
	if err := h.waitUntilIdle(); err != nil {
		return err
	}
	startTime, startCPU := time.Now(), h.readCPUTime()
	for range callCount {
		if ring, err := h.client.Ring(h.ctx); err != nil || ring.Keys != int64(keyCount) {
			return errors.Join(err, fmt.Errorf("counted %d keys, expected %d", ring.Keys, keyCount))
		}
	}
	fmt.Printf("  a count takes %v, and %v of CPU at each peer\n", time.Since(startTime)/callCount, (h.readCPUTime()-startCPU)/callCount)
	if h.inMemory {
		return nil
	}
	if _, err := h.runOps(h.ctx, node.OpDelete, keyCount/10, 0); err != nil {
		return err
	}
	if err := errors.Join(cluster.ForEach(h.cluster.Peers, (*cluster.Peer).Kill), cluster.Start(h.ctx, h.cluster.Peers...)); err != nil {
		return err
	}
	ring, err := h.waitUntilSettled()
	if expected := int64(keyCount - keyCount/10); err != nil || ring.Keys != expected {
		return errors.Join(err, fmt.Errorf("counted %d keys after kill -9, expected %d", ring.Keys, expected))
	}
	fmt.Println("  the count is exact after deletes and kill -9 of all peers")
	return nil
}

// waitUntilIdle waits until the peers use less than 2% of a core.
func (h *harness) waitUntilIdle() error {
	ctx, cancel := context.WithTimeout(h.ctx, reclaimTimeout)
	defer cancel()
	previous := h.readCPUTime()
	for range wake.Every(ctx, idlePeriod) {
		current := h.readCPUTime()
		if share := float64(current-previous) / float64(idlePeriod); share < 0.02 {
			fmt.Printf("  an idle peer then uses %.2f%% of a core\n", 100*share)
			return nil
		}
		previous = current
	}
	return fmt.Errorf("the peers stay busy: %w", ctx.Err())
}

func measureRefresh(h *harness) error {
	keyCount := h.scaleCount(20_000)
	for range 1 + 20 {
		if _, err := h.runOps(h.ctx, node.OpPut, keyCount, 100, node.WithTTL(30*24*time.Hour)); err != nil {
			return err
		}
		if _, err := h.client.Ring(h.ctx); err != nil { // which moves the writes out of the write buffer
			return err
		}
	}
	return h.deleteAndMeasure(keyCount)
}

func measureFlush(h *harness) error {
	keyCount := h.scaleCount(3000)
	if _, err := h.runOps(h.ctx, node.OpPut, keyCount, 100_000); err != nil {
		return err
	}
	return h.deleteAndMeasure(keyCount)
}

func (h *harness) deleteAndMeasure(keyCount int) error {
	before := h.measureDiskBytes()
	if _, err := h.runOps(h.ctx, node.OpDelete, keyCount, 0); err != nil {
		return err
	}
	return h.waitForSpace(before, peerCount*emptyPeerBytes)
}

func measureOrphans(h *harness) error {
	if _, err := h.runOps(h.ctx, node.OpPut, h.scaleCount(300_000), 1000); err != nil {
		return err
	}
	if err := h.waitUntilIdle(); err != nil {
		return err
	}
	before := h.measureDiskBytes()
	if err := h.addPeer(); err != nil {
		return err
	}
	if _, err := h.waitUntilSettled(); err != nil {
		return err
	}
	return h.waitForSpace(before, before*3/4*9/8+peerCount*emptyPeerBytes)
}

// waitForSpace reports how long the first peers take to shrink from beforeBytes to maxBytes.
func (h *harness) waitForSpace(beforeBytes, maxBytes int64) error {
	ctx, cancel := context.WithTimeout(h.ctx, reclaimTimeout)
	defer cancel()
	toMiB := func(total int64) float64 { return float64(total) / peerCount / (1 << 20) }
	startTime := time.Now()
	for range wake.Every(ctx, pollInterval) {
		if size := h.measureDiskBytes(); size <= maxBytes {
			fmt.Printf("  a data directory shrank from %.1f to %.1f MiB in %.1f s\n", toMiB(beforeBytes), toMiB(size), time.Since(startTime).Seconds())
			return h.waitUntilIdle()
		}
	}
	return fmt.Errorf("a data directory has %.1f of its %.1f MiB after %v", toMiB(h.measureDiskBytes()), toMiB(beforeBytes), time.Since(startTime))
}
