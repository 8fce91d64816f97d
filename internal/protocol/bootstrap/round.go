package bootstrap

import (
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
)

const (
	// HelloTimeout bounds one exchange with the seeds, the resolution of their names included.
	HelloTimeout = 5 * time.Second
	// GracePeriod is how long a round waits for the other seeds once one has reported a ring.
	GracePeriod = 200 * time.Millisecond
)

// A round sends one Hello to every address of every seed.
type round struct {
	loop      *eventloop.Loop
	startedAt time.Duration
	seeds     []seedResult
	pending   int
	done      func(*round) // nil once it has ended
}

type seedResult struct {
	err       error // of the resolution
	endpoints []Endpoint
	responses []Response // of each endpoint
}

func startRound(l *eventloop.Loop, dialer Dialer, seeds []string, hello Hello, timeout time.Duration, done func(*round)) {
	r := &round{loop: l, startedAt: l.Now().Mono, seeds: make([]seedResult, len(seeds)), pending: len(seeds), done: done}
	if len(seeds) == 0 {
		r.finish()
		return
	}
	l.After(timeout, r.finish)
	for i, seed := range seeds {
		result := &r.seeds[i]
		result.err = fmt.Errorf("resolving %s timed out", seed)
		dialer.Resolve(seed, func(endpoints []Endpoint, err error) {
			if r.done != nil {
				result.endpoints, result.err = endpoints, err
				r.sendHellos(dialer, result, hello)
				r.countResponse()
			}
		})
	}
}

func (r *round) sendHellos(dialer Dialer, result *seedResult, hello Hello) {
	result.responses = make([]Response, len(result.endpoints))
	for i, endpoint := range result.endpoints {
		r.pending++
		result.responses[i] = Response{Address: endpoint.Address, Err: fmt.Errorf("%s did not reply in time", endpoint.Address)}
		dialer.SendHello(endpoint.Address, hello, func(response Response) {
			if r.done == nil {
				return
			}
			result.responses[i] = response
			if response.HasRing() {
				r.loop.After(GracePeriod, r.finish)
			}
			r.countResponse()
		})
	}
}

func (r *round) countResponse() {
	r.pending--
	if r.pending == 0 {
		r.finish()
	}
}

func (r *round) finish() {
	if done := r.done; done != nil {
		r.done = nil
		done(r)
	}
}

func (r *round) responses() (all []Response) {
	for _, seed := range r.seeds {
		all = append(all, seed.responses...)
	}
	return all
}

// findSilentSeed returns an error for a seed that has not reported whether it has a ring, or nil if all have.
func (r *round) findSilentSeed() error {
	for _, seed := range r.seeds {
		if seed.err != nil {
			return seed.err
		}
		// A name often has an IPv4 and an IPv6 address for each machine, whose peer listens on only one.
		err := seed.findSilentEndpoint(func(Endpoint) bool { return true })
		for _, ipv6 := range []bool{false, true} {
			inFamily := func(e Endpoint) bool { return e.IPv6 == ipv6 }
			if slices.ContainsFunc(seed.endpoints, inFamily) && seed.findSilentEndpoint(inFamily) == nil {
				err = nil
			}
		}
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(seed.responses, func(r Response) bool { return r.Starting }); i >= 0 {
			return fmt.Errorf("%s is still starting", seed.responses[i].Address)
		}
		if i := slices.IndexFunc(seed.responses, func(r Response) bool { return r.Indirect }); i >= 0 {
			return fmt.Errorf("%s led to a peer that has no ring and does not announce that address; if it is a load balancer, "+
				"a new ring needs the peers' own addresses as --bootstrap; if it is one peer's, add it to that peer's --announce", seed.responses[i].Address)
		}
	}
	return nil
}

func (s *seedResult) findSilentEndpoint(match func(Endpoint) bool) error {
	for i, endpoint := range s.endpoints {
		if match(endpoint) && s.responses[i].Err != nil {
			return s.responses[i].Err
		}
	}
	return nil
}
