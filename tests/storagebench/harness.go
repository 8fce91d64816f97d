//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/node"
)

const (
	writerCount   = 8
	maxBatchOps   = 512
	maxBatchBytes = 512 << 10
	pollInterval  = 250 * time.Millisecond
	settleTimeout = 20 * time.Minute
)

// A harness is the ring of one section.
type harness struct {
	ctx      context.Context
	scale    float64
	inMemory bool
	cluster  *cluster.Cluster
	client   node.Node
}

func (h *harness) scaleCount(count int) int { return max(1, int(float64(count)*h.scale)) }

func (h *harness) addPeer() error {
	bootstrap := cluster.ListAddresses(h.cluster.RunningPeers()...)
	added, err := h.cluster.Add(1)
	if err != nil {
		return err
	}
	added[0].Memory, added[0].Bootstrap = h.inMemory, bootstrap
	return cluster.Start(h.ctx, added...)
}

func (h *harness) waitUntilSettled() (ring node.Ring, err error) {
	ctx, cancel := context.WithTimeout(h.ctx, settleTimeout)
	defer cancel()
	for range wake.Every(ctx, pollInterval) {
		if ring, err = h.client.Ring(ctx); err == nil && ring.Settled && len(ring.Peers) == len(h.cluster.Peers) {
			return ring, nil
		}
	}
	return ring, fmt.Errorf("the ring did not settle: %w", errors.Join(err, ctx.Err()))
}

// runOps applies an op of kind to each of the keys 0 to keyCount-1, or until ctx ends. It returns the number applied.
func (h *harness) runOps(ctx context.Context, kind node.OpKind, keyCount, valueSize int, options ...node.WriteOption) (int, error) {
	batchSize := int64(min(maxBatchOps, 1+maxBatchBytes/(1+valueSize)))
	var next, appliedCount atomic.Int64
	var writers sync.WaitGroup
	errs := make([]error, writerCount)
	for writer := range writerCount {
		writers.Go(func() {
			for end := next.Add(batchSize); end-batchSize < int64(keyCount) && ctx.Err() == nil && errs[writer] == nil; end = next.Add(batchSize) {
				var ops []node.Op
				for i := end - batchSize; i < min(end, int64(keyCount)); i++ {
					op := node.Op{Kind: kind, Key: "key:" + strconv.FormatInt(i, 10), Options: options}
					if valueSize > 0 {
						op.Value = make([]byte, valueSize)
						_, _ = rand.Read(op.Value) // it cannot fail
					}
					ops = append(ops, op)
				}
				h.client.Batch(h.ctx, ops)
				for i := range ops {
					if ops[i].Err != nil {
						errs[writer] = ops[i].Err
					}
				}
				appliedCount.Add(int64(len(ops)))
			}
		})
	}
	writers.Wait()
	return int(appliedCount.Load()), errors.Join(errs...)
}

// readCPUTime returns the mean CPU time of the peers so far.
func (h *harness) readCPUTime() (mean time.Duration) {
	for _, p := range h.cluster.Peers {
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID())) // the pattern is valid
		for _, path := range paths {
			var running time.Duration
			if text, err := os.ReadFile(path); err == nil {
				_, _ = fmt.Sscan(string(text), &running)
			}
			mean += running / time.Duration(len(h.cluster.Peers))
		}
	}
	return mean
}

// measureDiskBytes returns the total size of the first peerCount data directories.
func (h *harness) measureDiskBytes() (total int64) {
	for _, p := range h.cluster.Peers[:peerCount] {
		_ = filepath.WalkDir(p.Data, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil //nolint:nilerr // a compaction has removed the file
			}
			if info, err := entry.Info(); err == nil && !entry.IsDir() {
				total += info.Size()
			}
			return nil
		})
	}
	return total
}
