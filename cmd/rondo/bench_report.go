package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rondo/rondo/internal/cli/loadgen"
)

// benchStats holds throughput, and latencies in milliseconds.
type benchStats struct {
	Requests  int64   `json:"requests"`
	PerSecond float64 `json:"per_second"`
	P50       float64 `json:"p50_ms"`
	P90       float64 `json:"p90_ms"`
	P99       float64 `json:"p99_ms"`
	P999      float64 `json:"p999_ms"`
	Max       float64 `json:"max_ms"`
}

func computeBenchStats(result *loadgen.Result, h *loadgen.Histogram) benchStats {
	ms := func(q float64) float64 { return float64(h.Quantile(q)) / float64(time.Millisecond) }
	return benchStats{h.Count(), result.PerSecond(h), ms(0.5), ms(0.9), ms(0.99), ms(0.999), ms(1)}
}

func newBenchJSON(plan loadgen.Plan, workload loadgen.Workload, result *loadgen.Result) map[string]any {
	return map[string]any{
		"clients": plan.Clients, "keys": workload.Keys, "value_size": workload.ValueSize, "reads": workload.Reads, "zipf": workload.Zipf,
		"prefix": workload.Prefix, "seconds": result.Elapsed.Seconds(), "errors": result.Errors,
		"get": computeBenchStats(result, &result.Latency[loadgen.Read]),
		"put": computeBenchStats(result, &result.Latency[loadgen.Write]),
		"all": computeBenchStats(result, result.All()),
	}
}

func describeBench(r *report, plan loadgen.Plan, workload loadgen.Workload, result *loadgen.Result) {
	r.writeLine("%s for %.1f s, on %s of %s.", formatCount(plan.Clients, "client"), result.Elapsed.Seconds(),
		formatCount(workload.Keys, "key"), formatBytes(int64(workload.ValueSize)))
	var rows []row
	add := func(name string, h *loadgen.Histogram) {
		if f := computeBenchStats(result, h); f.Requests > 0 {
			cells := row{name, humanize.Comma(f.Requests), humanize.Comma(int64(f.PerSecond + 0.5))}
			for _, ms := range []float64{f.P50, f.P90, f.P99, f.P999, f.Max} {
				cells = append(cells, fmt.Sprintf("%.3f ms", ms))
			}
			rows = append(rows, cells)
		}
	}
	add("get", &result.Latency[loadgen.Read])
	add("put", &result.Latency[loadgen.Write])
	if len(rows) > 1 {
		add("all", result.All())
	}
	r.startParagraph()
	r.writeTable(row{"", "REQUESTS", "PER SECOND", "P50", "P90", "P99", "P99.9", "MAX"}, rows)
}
