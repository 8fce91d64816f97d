//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/rondo/rondo/internal/cli/loadgen"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

// A slow election timer keeps an overloaded machine from changing the leader, and the
// quota keeps a long run from filling up. Neither weakens a guarantee.
const etcdFlags = "--log-level error --election-timeout 5000 --quota-backend-bytes 8589934592"

// etcdTargets are multiples of etcd's throughput, for gets and puts.
var etcdTargets = map[concurrency][2]float64{singleClient: {6, 2}, manyClients: {6, 3}}

func compareWithEtcd(h *harness) {
	workload, etcd := newStandardWorkload(h.keys), h.startEtcd()
	h.addSetting("etcd %s has three members, with %s, syncs on, linearizable reads and no TLS. Its Go client talks "+
		"straight to the leader. Rondo has three peers on disk, and node.Dial. %d keys of 100 bytes.", version.Version, etcdFlags, workload.Keys)
	abortOnError(workload.Fill(h.ctx, etcd, 256))
	r := h.newRing(onDisk, 3, false).fill(workload)
	rondo := loadgen.Ring{Node: r.dial(r.listen)}
	for i, op := range operations {
		for _, concurrency := range []concurrency{singleClient, manyClients} {
			h.measure(newComparisonRow(op.name+", "+concurrency.name, h.newLoadProbe("Rondo", op.applyTo(workload), concurrency.clients, rondo),
				h.newLoadProbe("etcd", op.applyTo(workload), concurrency.clients, etcd), etcdTargets[concurrency][i]))
		}
	}
}

func (h *harness) startEtcd() etcdStore {
	var clientURLs, peerURLs, members []string
	for i := range 3 {
		clientURLs, peerURLs = append(clientURLs, "http://"+testutil.FreeAddress()), append(peerURLs, "http://"+testutil.FreeAddress())
		members = append(members, fmt.Sprintf("m%d=%s", i, peerURLs[i]))
	}
	var last *process
	for i := range members {
		last = h.startProcess("etcd", append(strings.Fields(etcdFlags),
			"--name", fmt.Sprint("m", i), "--data-dir", h.createTempDirectory(), "--initial-cluster", strings.Join(members, ","),
			"--listen-client-urls", clientURLs[i], "--advertise-client-urls", clientURLs[i],
			"--listen-peer-urls", peerURLs[i], "--initial-advertise-peer-urls", peerURLs[i])...)
	}
	client := must(clientv3.New(clientv3.Config{Endpoints: clientURLs, Logger: zap.NewNop()}))
	h.addCleanup(func() { _ = client.Close() })
	leader := -1
	h.waitUntil(last, func() bool {
		leader = slices.IndexFunc(clientURLs, func(url string) bool {
			ctx, cancel := context.WithTimeout(h.ctx, time.Second)
			defer cancel()
			status, err := client.Status(ctx, url)
			return err == nil && status.Leader == status.Header.MemberId
		})
		return leader >= 0
	})
	client.SetEndpoints(clientURLs[leader])
	return etcdStore{client}
}

// An etcdStore gives each request Rondo's default timeout.
type etcdStore struct{ client *clientv3.Client }

func (e etcdStore) Get(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, node.DefaultTimeout)
	defer cancel()
	reply, err := e.client.Get(ctx, key)
	if err == nil && len(reply.Kvs) == 0 {
		return errors.New("not found")
	}
	return err
}

func (e etcdStore) Put(ctx context.Context, key string, value []byte) error {
	ctx, cancel := context.WithTimeout(ctx, node.DefaultTimeout)
	defer cancel()
	_, err := e.client.Put(ctx, key, string(value))
	return err
}
