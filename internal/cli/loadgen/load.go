// Package loadgen generates load on a key-value store, and measures throughput and latency.
// "rondo bench" and the comparison benchmarks both use it.
package loadgen

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// A Kind is a request's type.
type Kind int

// The kinds of request.
const (
	Read Kind = iota
	Write
)

// A RequestFunc sends one request. Each client has its own.
type RequestFunc func(ctx context.Context) (Kind, error)

// A Plan sets the concurrency, rate and duration of a run.
type Plan struct {
	Clients int
	// Duration is how long new requests are started. Zero means until the context is canceled.
	Duration time.Duration
	// Rate is the total requests per second of all clients. Zero means no limit.
	Rate float64
	// Timeout bounds each request. Zero leaves the timeout to the store.
	Timeout time.Duration
	// Observe, if not nil, is called after every request, concurrently by all clients.
	Observe func(startedAt time.Time, latency time.Duration)
}

// A Result holds a run's measurements. A failed request counts only in Errors.
type Result struct {
	Elapsed    time.Duration
	Latency    [2]Histogram // by Kind
	Errors     int64
	FirstError error
}

// All returns the latencies of reads and writes together.
func (r *Result) All() *Histogram {
	all := r.Latency[Read]
	all.Merge(&r.Latency[Write])
	return &all
}

// PerSecond returns the rate of the requests in h.
func (r *Result) PerSecond(h *Histogram) float64 { return float64(h.Count()) / r.Elapsed.Seconds() }

// Run runs plan.Clients clients, each sending requests sequentially. When ctx is canceled,
// in-flight requests still finish, so that no write is applied after the caller's cleanup.
func Run(ctx context.Context, plan Plan, newRequestFunc func(client int) RequestFunc) *Result {
	requests := make([]RequestFunc, plan.Clients)
	for i := range requests {
		requests[i] = newRequestFunc(i)
	}
	results, start := make([]Result, plan.Clients), time.Now()
	if plan.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, plan.Duration)
		defer cancel()
	}
	var clients sync.WaitGroup
	for i, request := range requests {
		clients.Go(func() { plan.runClient(ctx, plan.newSchedule(start, i), request, &results[i]) })
	}
	clients.Wait()

	total := &Result{Elapsed: time.Since(start)}
	for i := range results {
		r := &results[i]
		total.Latency[Read].Merge(&r.Latency[Read])
		total.Latency[Write].Merge(&r.Latency[Write])
		total.Errors, total.FirstError = total.Errors+r.Errors, cmp.Or(total.FirstError, r.FirstError)
	}
	return total
}

func (p Plan) runClient(ctx context.Context, s schedule, request RequestFunc, result *Result) {
	detachedCtx := context.WithoutCancel(ctx)
	for startedAt := s.waitUntilDue(ctx); ctx.Err() == nil; startedAt = s.waitUntilDue(ctx) {
		kind, err := p.sendRequest(detachedCtx, request)
		latency := time.Since(startedAt)
		if err == nil {
			result.Latency[kind].Record(latency)
		} else {
			result.Errors, result.FirstError = result.Errors+1, cmp.Or(result.FirstError, err)
		}
		if p.Observe != nil {
			p.Observe(startedAt, latency)
		}
	}
}

func (p Plan) sendRequest(ctx context.Context, request RequestFunc) (Kind, error) {
	if p.Timeout == 0 {
		return request(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	return request(ctx)
}
