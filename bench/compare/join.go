//go:build linux

package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/cli/loadgen"
	"github.com/rondo/rondo/internal/testutil"
)

const (
	joinTarget     = 4 // seconds, for a million keys
	joinTailTarget = 3 // times the baseline p99

	moderateRate    = 2000 // requests a second
	moderateClients = 20
	// shareThreshold excludes the last small transfers of load balancing.
	shareThreshold    = 0.95
	idleCheckInterval = 2 * time.Second
	sharePollInterval = 100 * time.Millisecond
)

func (r *ring) measureJoins(workload loadgen.Workload) {
	workload.Reads = 0.9
	name := "fourth peer, " + string(r.mode)
	share := row{name: name + ", has its share", unit: " s", rondo: newFixedProbe("Rondo")}
	settled := row{name: name + ", ring settled", unit: " s", rondo: newFixedProbe("Rondo")}
	tail := row{name + ", p99 meanwhile", " ms", newFixedProbe("Rondo"), []*probe{newFixedProbe("before")}, target{upperBound: joinTailTarget}}
	if workload.Keys == million {
		share.target.upperBound = joinTarget
	}
	rows := []row{share, settled, tail}
	if !slices.ContainsFunc(rows, func(w row) bool { return r.only.MatchString(w.name) }) {
		return
	}
	r.logProgress("%s", name)
	for i := range r.joins {
		abortOnError(r.runScoped(func() {
			r.waitUntilIdle()
			clients := r.dialRESPClients(r.resp, moderateClients)
			before := workload.Run(r.ctx, loadgen.Plan{Clients: moderateClients, Rate: moderateRate, Duration: 2 * r.duration()}, clients...)
			tail.baselines[0].addSample(milliseconds(before.All().Quantile(0.99)), summarizeErrors(before))

			listen, traffic := testutil.FreeAddress(), r.startTraffic(workload, clients)
			start := time.Now()
			r.waitForAddress(r.startJoiner(listen))
			held := r.waitForShare(listen)
			settled.rondo.addSample(time.Since(start).Seconds(), "")
			share.rondo.addSample(held.Sub(start).Seconds(), "")
			errorSummary := summarizeErrors(traffic.stop())
			tail.rondo.addSample(milliseconds(traffic.p99Until(held)), errorSummary)

			if i+1 < r.joins || r.mode == onDisk { // what follows needs three peers again
				r.runCommand("rondo", "leave", "--peer", listen)
				r.waitForConvergence(len(r.peers))
			}
		}))
	}
	r.measure(rows...)
}

// waitUntilIdle keeps the remaining work of earlier steps out of the baseline p99, which would bias the ratio.
func (r *ring) waitUntilIdle() {
	for busy := true; busy; {
		before := readCPUTime(r.peers...)
		r.sleep(idleCheckInterval)
		busy = readCPUTime(r.peers...)-before > idleCheckInterval/20
	}
}

func (p *probe) addSample(value float64, errorSummary string) {
	p.samples = append(p.samples, sample{value: value, errorSummary: errorSummary})
}

// waitForShare waits for the ring to settle, and returns when the joiner had its share.
func (r *ring) waitForShare(listen string) time.Time {
	joiner, done := r.dial(listen), make(chan error, 1)
	go func() { done <- r.waitUntilSettled(joiner, len(r.peers)+1) }()
	var times []time.Time
	var shares []float64
	for settled := false; !settled; {
		select {
		case err := <-done:
			abortOnError(err)
			settled = true
		case <-time.After(sharePollInterval):
		}
		shares = append(shares, must(joiner.Status(r.ctx)).ShareHeld)
		times = append(times, time.Now())
	}
	return times[slices.IndexFunc(shares, func(share float64) bool { return share >= shareThreshold*shares[len(shares)-1] })]
}

// A traffic is moderate load in the background. It keeps every latency, as the
// measured interval is known only afterwards.
type traffic struct {
	stop       func() *loadgen.Result
	mu         sync.Mutex
	startTimes []time.Time
	latencies  []time.Duration
}

func (h *harness) startTraffic(workload loadgen.Workload, clients []loadgen.Store) *traffic {
	ctx, cancel := context.WithCancel(h.ctx)
	t, done := new(traffic), make(chan *loadgen.Result)
	plan := loadgen.Plan{Clients: len(clients), Rate: moderateRate, Observe: func(startedAt time.Time, latency time.Duration) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.startTimes, t.latencies = append(t.startTimes, startedAt), append(t.latencies, latency)
	}}
	go func() { done <- workload.Run(ctx, plan, clients...) }()
	t.stop = sync.OnceValue(func() *loadgen.Result {
		cancel()
		return <-done
	})
	h.addCleanup(func() { t.stop() })
	return t
}

// p99Until returns the p99 of the requests that started before end. Call it after stop.
func (t *traffic) p99Until(end time.Time) time.Duration {
	var histogram loadgen.Histogram
	for i, startedAt := range t.startTimes {
		if startedAt.Before(end) {
			histogram.Record(t.latencies[i])
		}
	}
	return histogram.Quantile(0.99)
}
