//go:build linux

package main

import (
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/rondo/rondo/internal/cli/loadgen"
)

// sizeBudget bounds the stored bytes of each value size.
const sizeBudget = 64 << 20

// A pair is a ring and a Valkey that hold the same keys.
type pair struct {
	*ring
	valkey   string
	workload loadgen.Workload
}

func measureWide(h *harness) {
	h.seconds = max(1, h.seconds/2) // there are many rows
	m, workload := inMemory, newStandardWorkload(h.keys)
	if h.wideDisk {
		m = onDisk
	}
	_, valkey := h.startValkey(workload)
	p := pair{h.newRing(m, 3, false).fill(workload), valkey, workload}
	h.addSetting("Three peers (%s), %d s a measurement. Unless a row says otherwise: valkey-benchmark, 50 clients, "+
		"%d keys of 100 bytes. HTTP and Go rows use the load loop, as does the Valkey beside them.", m, h.seconds, workload.Keys)
	// The order keeps the number of keys known for the first, and the ring small.
	p.measureCommands()
	p.measureInterfaces()
	p.measurePatterns()
	p.measureSizes()
	p.measureEmbedded()
}

func (p pair) measureBoth(name string, concurrency concurrency, workload loadgen.Workload, command ...string) {
	p.measure(newComparisonRow(name, p.newBenchmarkProbe("Rondo", p.resp, concurrency, workload, command...),
		p.newBenchmarkProbe("Valkey", p.valkey, concurrency, workload, command...), 0))
}

// newRESPProbe is the load loop on connections that last for one measurement.
func (p pair) newRESPProbe(name, address string, workload loadgen.Workload) *probe {
	return &probe{name: name, run: func() sample {
		clients := min(manyClients.clients, workload.Keys)
		return p.newLoadProbe(name, workload, clients, p.dialRESPClients(address, clients)...).run()
	}}
}

func (p pair) measurePatterns() {
	missing, expiring, skewed := p.workload, p.workload, p.workload
	missing.Prefix, expiring.Prefix = "missing:", "expiring:"
	skewed.Reads, skewed.Zipf = 0.9, 0.99
	p.measureBoth("GET, missing keys", manyClients, missing, "GET", keyPlaceholder)
	p.measureBoth("INCR, one hot counter", manyClients, p.workload, "INCR", "counter")
	p.measure(newComparisonRow("Zipf 0.99, 90% reads, load loop", p.newRESPProbe("Rondo", p.resp, skewed), p.newRESPProbe("Valkey", p.valkey, skewed), 0))
	for _, op := range operations {
		p.measureBoth(op.command+", 1,000 connections", concurrency{clients: 1000, pipeline: 1}, p.workload, op.commandArgs()...)
	}
	p.measureBoth("SET, TTL of 500 ms", manyClients, expiring, "SET", keyPlaceholder, "__data__", "PX", "500")
}

func (p pair) measureSizes() {
	for _, size := range []int{10, 4 << 10, 256 << 10, 16 << 20} {
		workload := loadgen.Workload{Prefix: fmt.Sprint("size", size, ":"), Keys: min(p.keys, sizeBudget/size), ValueSize: size}
		clients := min(manyClients.clients, workload.Keys)
		fill := sync.OnceFunc(func() {
			p.fill(workload)
			p.fillValkey(p.valkey, workload)
		})
		for _, op := range operations {
			name := fmt.Sprintf("%s, %s, %d clients", op.command, humanize.IBytes(uint64(size)), clients)
			if size > largestBenchmarkValue {
				name += ", load loop"
			}
			if !p.only.MatchString(name) {
				continue
			}
			fill()
			if size > largestBenchmarkValue {
				p.measure(newComparisonRow(name, p.newRESPProbe("Rondo", p.resp, op.applyTo(workload)), p.newRESPProbe("Valkey", p.valkey, op.applyTo(workload)), 0))
			} else {
				p.measureBoth(name, concurrency{clients: clients, pipeline: 1}, workload, op.commandArgs()...)
			}
		}
	}
}
