//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rondo/rondo/internal/cli/loadgen"
	"github.com/rondo/rondo/node"
)

const (
	manyAccounts, fewAccounts = 10_000, 10
	initialBalance            = 1000
)

func measureTransactions(h *harness) {
	workload := newStandardWorkload(h.keys)
	r := h.newRing(onDisk, 3, false).fill(workload)
	client := r.dial(r.listen)
	h.addSetting("Rondo has three peers on disk. etcd is as in its own section; a transfer there is one Txn that reads and one that " +
		"compares and writes. Rondo's is node.Txn with Prefetch.")
	measureTwoKeyLatency(h, client, workload)

	etcd := h.startEtcd()
	rondoBank, etcdBank := newRondoBank(h, client, manyAccounts), newEtcdBank(h, etcd.client, manyAccounts)
	h.measure(newComparisonRow("transfers among 10,000 accounts, 50 clients", h.newActionProbe("Rondo", 50, rondoBank.transfer),
		h.newActionProbe("etcd", 50, etcdBank.transfer), 2))
	rondoBank.verifyTotal(h)

	measureHotKey(h)
	measurePipelines(h, r, workload)
	if h.only.MatchString(crashRowName) {
		measureTransfersThroughCrashes(h)
	}
}

// An action is one request of client number index.
type action func(ctx context.Context, index int) error

// An actionStore lets the load generator, which reports rates and latencies, repeat an action in place of a put.
type actionStore struct {
	loadgen.Store
	action action
	index  int
}

func (s actionStore) Put(ctx context.Context, _ string, _ []byte) error {
	return s.action(ctx, s.index)
}

func newActionStores(clients int, do action) (stores []loadgen.Store) {
	for index := range clients {
		stores = append(stores, actionStore{action: do, index: index})
	}
	return stores
}

func (h *harness) newActionProbe(name string, clients int, do action) *probe {
	return h.newLoadProbe(name, newStandardWorkload(1), clients, newActionStores(clients, do)...)
}

// pickPair returns two distinct numbers below count.
func pickPair(count int) (first, second int) {
	first = rand.IntN(count)
	return first, (first + 1 + rand.IntN(count-1)) % count
}

func measureTwoKeyLatency(h *harness, client node.Node, workload loadgen.Workload) {
	value := make([]byte, workload.ValueSize)
	toLatency := func(p *probe) *probe {
		measureRate := p.run
		p.run = func() sample {
			s := measureRate()
			s.value = 1000 / s.value
			return s
		}
		return p
	}
	put := h.newActionProbe("a put", 1, func(ctx context.Context, _ int) error {
		_, err := client.Put(ctx, workload.Key(rand.IntN(workload.Keys)), value)
		return err
	})
	txn := h.newActionProbe("Rondo", 1, func(ctx context.Context, _ int) error {
		first, second := pickPair(workload.Keys)
		return client.Txn(ctx, func(tx *node.Tx) error {
			_ = tx.Put(workload.Key(first), value) // Txn returns its error too
			return tx.Put(workload.Key(second), value)
		})
	})
	h.measure(row{"a transaction that writes two keys, 1 client", " ms", toLatency(txn), []*probe{toLatency(put)}, target{upperBound: 1.3}})
}

func formatAccount(index int) string { return "account/" + strconv.Itoa(index) }

func addToBalance(balance []byte, amount int) (string, error) {
	n, err := strconv.Atoi(string(balance))
	return strconv.Itoa(n + amount), err
}

type rondoBank struct {
	client   node.Node
	accounts int
}

func newRondoBank(h *harness, client node.Node, accounts int) rondoBank {
	ops := make([]node.Op, accounts)
	for i := range ops {
		ops[i] = node.Op{Kind: node.OpPut, Key: formatAccount(i), Value: []byte(strconv.Itoa(initialBalance))}
	}
	abortOnError(client.AtomicBatch(h.ctx, ops))
	return rondoBank{client, accounts}
}

func (b rondoBank) transfer(ctx context.Context, _ int) error {
	from, to := pickPair(b.accounts)
	keys := []string{formatAccount(from), formatAccount(to)}
	return b.client.Txn(ctx, func(tx *node.Tx) error {
		if err := tx.Prefetch(keys...); err != nil {
			return err
		}
		for i, key := range keys {
			item, err := tx.Get(key)
			if err != nil {
				return err
			}
			balance, err := addToBalance(item.Value, 2*i-1)
			if err != nil {
				return err
			}
			_ = tx.Put(key, []byte(balance)) // Txn returns its error too
		}
		return nil
	})
}

func (b rondoBank) verifyTotal(h *harness) {
	ops := make([]node.Op, b.accounts)
	for i := range ops {
		ops[i].Key = formatAccount(i)
	}
	abortOnError(b.client.AtomicBatch(h.ctx, ops))
	total := 0
	for i := range ops {
		total += must(strconv.Atoi(string(ops[i].Item.Value)))
	}
	if expected := b.accounts * initialBalance; total != expected {
		abortOnError(fmt.Errorf("the accounts have a total of %d, expected %d", total, expected))
	}
}

type etcdBank struct {
	client   *clientv3.Client
	accounts int
}

func newEtcdBank(h *harness, client *clientv3.Client, accounts int) etcdBank {
	const maxTxnOps = 100 // etcd allows 128
	for first := 0; first < accounts; first += maxTxnOps {
		var puts []clientv3.Op
		for i := first; i < min(first+maxTxnOps, accounts); i++ {
			puts = append(puts, clientv3.OpPut(formatAccount(i), strconv.Itoa(initialBalance)))
		}
		must(client.Txn(h.ctx).Then(puts...).Commit())
	}
	return etcdBank{client, accounts}
}

// transfer reads again in the request whose comparison fails, which is the cheapest way to retry.
func (b etcdBank) transfer(ctx context.Context, _ int) error {
	ctx, cancel := context.WithTimeout(ctx, node.DefaultTimeout)
	defer cancel()
	from, to := pickPair(b.accounts)
	gets := []clientv3.Op{clientv3.OpGet(formatAccount(from)), clientv3.OpGet(formatAccount(to))}
	response, err := b.client.Txn(ctx).Then(gets...).Commit()
	for isFirst := true; err == nil && (isFirst || !response.Succeeded); isFirst = false {
		var conditions []clientv3.Cmp
		var puts []clientv3.Op
		for i, read := range response.Responses {
			entry := read.GetResponseRange().Kvs[0]
			balance, err := addToBalance(entry.Value, 2*i-1)
			if err != nil {
				return err
			}
			conditions = append(conditions, clientv3.Compare(clientv3.ModRevision(string(entry.Key)), "=", entry.ModRevision))
			puts = append(puts, clientv3.OpPut(string(entry.Key), balance))
		}
		response, err = b.client.Txn(ctx).If(conditions...).Then(puts...).Else(gets...).Commit()
	}
	return err
}

const crashRowName = "transfers among 10 accounts, 50 clients, kill -9 of two of five peers"

// measureTransfersThroughCrashes kills the peers one measurement apart, as a ring of three copies
// survives only one failure at a time for certain.
func measureTransfersThroughCrashes(h *harness) {
	var rates, waits []float64
	var errorSummary string
	for range h.rounds {
		abortOnError(h.runScoped(func() {
			r := h.newRing(onDisk, 5, false)
			bank := newRondoBank(h, r.dial(r.listen), fewAccounts)
			longestWaits := make([]time.Duration, manyClients.clients)
			stores := newActionStores(len(longestWaits), func(ctx context.Context, index int) error {
				startTime := time.Now()
				err := bank.transfer(ctx, index)
				longestWaits[index] = max(longestWaits[index], time.Since(startTime))
				return err
			})
			var result *loadgen.Result
			var load sync.WaitGroup
			load.Go(func() {
				result = newStandardWorkload(1).Run(h.ctx, loadgen.Plan{Clients: len(stores), Duration: 3 * h.duration()}, stores...)
			})
			for _, victim := range r.peers[3:] {
				time.Sleep(h.duration())
				victim.stop(syscall.SIGKILL)
			}
			load.Wait()
			bank.verifyTotal(h)
			rates, waits = append(rates, result.PerSecond(result.All())), append(waits, slices.Max(longestWaits).Seconds())
			errorSummary = cmp.Or(errorSummary, summarizeErrors(result))
		}))
	}
	rate := newFixedProbe("Rondo", rates...)
	rate.samples[0].errorSummary = errorSummary
	h.measure(row{name: crashRowName, unit: "/s", rondo: rate},
		row{name: crashRowName + ", longest wait", unit: " s", rondo: newFixedProbe("Rondo", slices.Max(waits)), target: target{upperBound: 1.5}})
}

// measureHotKey gives each measurement a new key, so the value of APPEND grows from empty.
func measureHotKey(h *harness) {
	const clients = 51
	gateways := h.startGatewayRing("rondo")
	var conns []*respConn
	for index := range clients {
		conns = append(conns, h.dialRESP(gateways[index%len(gateways)]))
	}
	newProbe := func(name string, commands ...string) *probe {
		return &probe{name: name, run: func() sample {
			request := strings.ReplaceAll(strings.Join(commands, "\r\n")+"\r\n", keyPlaceholder, "hot/"+strconv.FormatUint(rand.Uint64(), 36))
			return h.newActionProbe(name, clients, func(_ context.Context, index int) error {
				return conns[index].runInline(request, len(commands))
			}).run()
		}}
	}
	increment := newProbe("INCR", "INCR KEY")
	h.measure(
		newComparisonRow("APPEND of 8 bytes, one hot key, all peers", newProbe("Rondo", "APPEND KEY 12345678"), increment, 0.5),
		newComparisonRow("GETSET, one hot key, all peers", newProbe("Rondo", "GETSET KEY 12345678"), increment, 0.5),
		newComparisonRow("MULTI of INCR and EXPIRE, one hot key, all peers", newProbe("Rondo", "MULTI", "INCR KEY", "EXPIRE KEY 60", "EXEC"), increment, 0.5))
}

// measurePipelines compares with the binary of -baseline, whose pipelines may be unordered.
func measurePipelines(h *harness, r *ring, workload loadgen.Workload) {
	if h.baseline == "" {
		return
	}
	baseline := h.startGatewayRing(h.baseline)[0]
	h.fillValkey(baseline, workload)
	for _, op := range operations {
		h.measure(newComparisonRow(op.command+", "+pipelined.name, h.newBenchmarkProbe("Rondo", r.resp, pipelined, workload, op.commandArgs()...),
			h.newBenchmarkProbe("baseline", baseline, pipelined, workload, op.commandArgs()...), 0.6))
	}
}
