//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/cli/loadgen"
)

// A sample is one measurement.
type sample struct {
	value        float64
	p99          time.Duration // or zero
	errorSummary string        // describes the failed requests
}

// A probe measures one thing of one store. Rows may share it.
type probe struct {
	name    string
	run     func() sample
	samples []sample
	err     error
}

// A row compares Rondo with the fastest of its baselines, if it has any.
type row struct {
	name, unit string
	rondo      *probe
	baselines  []*probe
	target     target
}

// A target bounds a row's ratio, or its figure if it has no baseline. Zero is no bound.
type target struct{ lowerBound, upperBound float64 }

func newComparisonRow(name string, rondo, baseline *probe, lowerBound float64) row {
	return row{name, "/s", rondo, []*probe{baseline}, target{lowerBound: lowerBound}}
}

// measure runs the rows' probes interleaved, so that background load on the machine
// affects all equally, and in reverse every other round, so that none always follows another.
func (h *harness) measure(rows ...row) {
	rows = slices.DeleteFunc(rows, func(r row) bool { return !h.only.MatchString(r.name) })
	var probes []*probe
	for _, r := range rows {
		for _, p := range append([]*probe{r.rondo}, r.baselines...) {
			if p.run != nil && !slices.Contains(probes, p) {
				probes = append(probes, p)
			}
		}
	}
	if len(probes) > 0 {
		h.logProgress("%s", rows[0].name)
	}
	for range h.rounds {
		for _, p := range probes {
			if p.err == nil {
				p.err = h.runScoped(func() { p.samples = append(p.samples, p.run()) })
			}
			abortOnError(context.Cause(h.ctx))
		}
		slices.Reverse(probes)
	}
	for _, r := range rows {
		r.name = h.section + ": " + r.name
		h.table.rows = append(h.table.rows, r)
	}
}

// newFixedProbe returns a probe with already measured values.
func newFixedProbe(name string, values ...float64) *probe {
	p := &probe{name: name}
	for _, value := range values {
		p.samples = append(p.samples, sample{value: value})
	}
	return p
}

// newLoadProbe returns a probe of throughput under Rondo's own load loop.
func (h *harness) newLoadProbe(name string, workload loadgen.Workload, clients int, stores ...loadgen.Store) *probe {
	return &probe{name: name, run: func() sample {
		result := workload.Run(h.ctx, loadgen.Plan{Clients: clients, Duration: h.duration()}, stores...)
		all := result.All()
		if all.Count() == 0 {
			abortOnError(result.FirstError)
		}
		return sample{result.PerSecond(all), all.Quantile(0.99), summarizeErrors(result)}
	}}
}

func summarizeErrors(r *loadgen.Result) string {
	if r.Errors == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d requests failed, such as: %v", r.Errors, r.Errors+r.All().Count(), r.FirstError)
}

// newStandardWorkload has the keys and value size of "valkey-benchmark -d 100 -r KEYS".
func newStandardWorkload(keys int) loadgen.Workload {
	return loadgen.Workload{Prefix: "key:", Keys: keys, ValueSize: 100}
}

// An operation is a workload of only gets, or only puts.
type operation struct {
	name, command string
	reads         float64
}

var operations = [2]operation{{"get", "GET", 1}, {"put", "SET", 0}}

func (o operation) applyTo(workload loadgen.Workload) loadgen.Workload {
	workload.Reads = o.reads
	return workload
}
