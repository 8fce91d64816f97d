//go:build linux

package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/cli/loadgen"
	"github.com/rondo/rondo/internal/testutil"
)

// A concurrency is a client count and a pipeline depth for valkey-benchmark.
type concurrency struct {
	name              string
	clients, pipeline int
}

var (
	singleClient = concurrency{"1 client", 1, 1}
	manyClients  = concurrency{"50 clients", 50, 1}
	pipelined    = concurrency{"50 clients, pipeline 16", 50, 16}
)

// valkeyTargets are shares of Valkey's throughput, for GET and SET.
var valkeyTargets = map[mode]map[concurrency][2]float64{
	inMemory: {singleClient: {0.7, 0.2}, manyClients: {0.7, 0.35}, pipelined: {0.7, 0.25}},
	onDisk:   {singleClient: {0.6, 0.06}, manyClients: {0.55, 0.16}, pipelined: {0.4, 0.15}},
}

const (
	fivePeersTarget = 0.6
	ringKeyTarget   = 0.85
)

func compareWithValkey(h *harness) {
	workload := newStandardWorkload(h.keys)
	_, valkey := h.startValkey(workload)
	h.addSetting("Rondo has default settings and three peers unless a row says five. valkey-benchmark sends everything "+
		"to one of them, on %d stored keys of 100 bytes.", workload.Keys)
	three, five := map[mode]*ring{}, map[mode]*ring{}
	for _, m := range modes {
		three[m], five[m] = h.newRing(m, 3, false).fill(workload), h.newRing(m, 5, false).fill(workload)
	}
	keyed := h.newRing(inMemory, 3, true).fill(workload)

	for i, op := range operations {
		for _, concurrency := range []concurrency{singleClient, manyClients, pipelined} {
			newProbe := func(name, address string) *probe {
				return h.newBenchmarkProbe(name, address, concurrency, workload, op.commandArgs()...)
			}
			name, valkeyProbe := op.command+", "+concurrency.name+", ", newProbe("Valkey", valkey)
			var rows []row
			for _, m := range modes {
				threePeerProbe := newProbe("3 peers", three[m].resp)
				rows = append(rows, newComparisonRow(name+string(m), threePeerProbe, valkeyProbe, valkeyTargets[m][concurrency][i]))
				if concurrency == manyClients {
					rows = append(rows, newComparisonRow(name+string(m)+", 5 peers", newProbe("5 peers", five[m].resp), threePeerProbe, fivePeersTarget))
				}
				// In memory no sync hides the cipher, and reads at a holder never use it.
				if m == inMemory && op.reads == 0 {
					rows = append(rows, newComparisonRow(name+"memory, ring key", newProbe("ring key", keyed.resp), threePeerProbe, ringKeyTarget))
				}
			}
			h.measure(rows...)
		}
	}
}

func (h *harness) startValkey(workload loadgen.Workload) (p *process, address string) {
	address = testutil.FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	p = h.startProcess("valkey-server", "--bind", host, "--port", port, "--save", "", "--appendonly", "no")
	h.waitUntil(p, func() bool { return h.runScoped(func() { h.dialRESP(address) }) == nil })
	h.addSetting(`Valkey %s is one process with --save "" --appendonly no: no copies and no disk.`,
		strings.TrimPrefix(strings.Fields(string(h.runCommand("valkey-server", "--version")))[2], "v="))
	h.fillValkey(address, workload)
	return p, address
}

// largestBenchmarkValue is known to work: valkey-benchmark 9.1 crashes on a command with 16 MiB of __data__.
const largestBenchmarkValue = 256 << 10

func (h *harness) fillValkey(address string, workload loadgen.Workload) {
	if workload.ValueSize > largestBenchmarkValue {
		abortOnError(workload.Fill(h.ctx, h.dialRESP(address), 1))
		return
	}
	h.runValkeyBenchmark(address, concurrency{clients: 1, pipeline: max(1, min(100, workload.Keys/100))}, workload,
		"--sequential", "-n", strconv.Itoa(workload.Keys), "SET", workload.Prefix+"__rand_int__", "__data__")
	abortOnError(h.runScoped(func() { abortOnError(h.dialRESP(address).Get(h.ctx, workload.Key(workload.Keys-1))) }))
}

// keyPlaceholder is replaced in a command by a random key of the workload.
const keyPlaceholder = "KEY"

func (o operation) commandArgs() []string {
	if o.reads == 0 {
		return []string{"SET", keyPlaceholder, "__data__"}
	}
	return []string{"GET", keyPlaceholder}
}

// newBenchmarkProbe returns a probe that has valkey-benchmark repeat a command.
func (h *harness) newBenchmarkProbe(name, address string, concurrency concurrency, workload loadgen.Workload, command ...string) *probe {
	args := append([]string{"--duration", strconv.Itoa(h.seconds)}, command...)
	if i := slices.Index(args, keyPlaceholder); i >= 0 {
		args[i] = workload.Prefix + "__rand_int__"
	}
	return &probe{name: name, run: func() sample {
		out := h.runValkeyBenchmark(address, concurrency, workload, args...)
		lines, err := csv.NewReader(bytes.NewReader(out)).ReadAll()
		if err != nil || len(lines) != 2 || !slices.Contains(lines[0], "rps") || !slices.Contains(lines[0], "p99_latency_ms") {
			abortOnError(fmt.Errorf("cannot parse the output of valkey-benchmark: %.200q", out))
		}
		column := func(title string) float64 {
			return must(strconv.ParseFloat(lines[1][slices.Index(lines[0], title)], 64))
		}
		return sample{value: column("rps"), p99: time.Duration(column("p99_latency_ms") * float64(time.Millisecond))}
	}}
}

func (h *harness) runValkeyBenchmark(address string, concurrency concurrency, workload loadgen.Workload, args ...string) []byte {
	host, port, _ := net.SplitHostPort(address)
	flags := fmt.Sprintf("-h %s -p %s -c %d -P %d -r %d -d %d --csv", host, port, concurrency.clients, concurrency.pipeline, workload.Keys, workload.ValueSize)
	return h.runCommand("valkey-benchmark", append(strings.Fields(flags), args...)...)
}
