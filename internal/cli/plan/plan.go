// Package plan measures how evenly a hashing scheme distributes keys over servers, and
// how many keys move when servers are added or removed. It places and counts every key.
package plan

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/protocol/placement"
)

// A Params holds a simulation's parameters: a scheme, its servers, and a change to them.
// A zero field selects the scheme's default. A field that the scheme does not support is rejected.
type Params struct {
	Scheme  string
	Hash    string
	VNodes  int
	Copies  int
	MaxLoad float64

	Servers []hashring.Server // as returned by ParseServers
	Remove  int               // number of servers to remove from the end of Servers
	Add     int               // number of servers of weight 1 to add

	// Progress, if set, is called periodically with the completed fraction of the current stage.
	Progress func(done float64, stage string)
}

// A Result is a simulation's result. It counts each copy of a key as a key.
type Result struct {
	Scheme string `json:"scheme"`
	Hash   string `json:"hash"`
	Keys   int    `json:"keys"`
	Copies int    `json:"copies"`
	// Moved is the number of keys on a server that did not hold them before the change.
	Moved int `json:"moved"`
	// MovedFraction is Moved divided by all keys after the change. IdealFraction is its
	// minimum if every server held exactly its share.
	MovedFraction float64 `json:"moved_fraction"`
	IdealFraction float64 `json:"ideal_fraction"`
	// MaxOverMean is the highest OverMean after the change.
	MaxOverMean       float64 `json:"max_over_mean"`
	MaxOverMeanBefore float64 `json:"max_over_mean_before"`
	Servers           []Load  `json:"servers"`
	// Unsettled means that balancing stopped at maxTicks, so a real ring would balance further.
	Unsettled bool `json:"unsettled,omitempty"`
}

// A Load is one server's key count before and after the change.
type Load struct {
	hashring.Server
	Before int `json:"before"`
	After  int `json:"after"`
	// OverMean is After divided by the server's weighted share of the keys.
	OverMean float64 `json:"over_mean"`
	Removed  bool    `json:"removed,omitempty"`
}

// keysPerProgressReport makes the cost of progress reports negligible.
const keysPerProgressReport = 1 << 16

// Simulate places the keys before and after the change. It returns ctx.Err() if ctx is canceled first.
func (params Params) Simulate(ctx context.Context, keys Keys) (Result, error) {
	s, err := params.buildSimulation(ctx, keys.count)
	if err != nil {
		return Result{}, err
	}
	return s.placeKeys(ctx, keys, func(string, string, bool) {})
}

// buildSimulation validates q, and builds the layouts before and after the change.
func (params Params) buildSimulation(ctx context.Context, keyCount int) (*simulation, error) {
	s, err := params.newSimulation(keyCount)
	if err == nil {
		s.oldLayout, s.newLayout, err = s.build(ctx, s)
	}
	return s, err
}

// placeKeys counts each server's keys, and calls onPlaced for each key.
func (s *simulation) placeKeys(ctx context.Context, keys Keys, onPlaced func(key, owner string, moved bool)) (Result, error) {
	result := Result{Scheme: s.Scheme, Hash: s.Hash, Keys: keys.count, Copies: s.Copies, Unsettled: s.oldLayout.unsettled || s.newLayout.unsettled}
	for _, server := range s.allServers() {
		result.Servers = append(result.Servers, Load{Server: server})
	}
	var oldHolders, newHolders []string
	for i := range keys.count {
		if i%keysPerProgressReport == 0 {
			if err := s.reportProgress(ctx, float64(i)/float64(keys.count), "placing keys"); err != nil {
				return Result{}, err
			}
		}
		key, moved := keys.keyAt(i), 0
		oldHolders, newHolders = s.oldLayout.appendHolders(oldHolders[:0], key), s.newLayout.appendHolders(newHolders[:0], key)
		for _, name := range oldHolders {
			result.Servers[s.serverIndex[name]].Before++
		}
		for _, name := range newHolders {
			result.Servers[s.serverIndex[name]].After++
			if !slices.Contains(oldHolders, name) {
				moved++
			}
		}
		result.Moved += moved
		onPlaced(key, newHolders[0], moved > 0)
	}
	result.summarize(s)
	return result, nil
}

// reportProgress calls Progress, if set, and returns ctx.Err().
func (s *simulation) reportProgress(ctx context.Context, done float64, stage string) error {
	if s.Progress != nil {
		s.Progress(done, stage)
	}
	return ctx.Err()
}

func (result *Result) summarize(s *simulation) {
	before, after := s.computeShares(s.Servers), s.computeShares(s.serversAfterChange())
	total := 0
	for i := range result.Servers {
		load := &result.Servers[i]
		if share, ok := before[load.Name]; ok {
			result.MaxOverMeanBefore = max(result.MaxOverMeanBefore, float64(load.Before)/share)
		}
		if share, ok := after[load.Name]; ok {
			load.OverMean = float64(load.After) / share
			result.MaxOverMean = max(result.MaxOverMean, load.OverMean)
			result.IdealFraction += max(0, share-before[load.Name])
		} else {
			load.Removed = true
		}
		total += load.After
	}
	result.MovedFraction = float64(result.Moved) / float64(total)
	result.IdealFraction /= float64(total)
}

// computeShares returns each server's weighted share, as a number of keys.
func (s *simulation) computeShares(servers []hashring.Server) map[string]float64 {
	weights := make([]float64, len(servers))
	for i, server := range servers {
		weights[i] = server.Weight
	}
	shares := make(map[string]float64, len(servers))
	for i, share := range placement.Shares(weights, float64(s.Copies)) {
		shares[servers[i].Name] = share * float64(s.keyCount)
	}
	return shares
}

// ListPoints returns the ring's points after the change, in ascending order.
func (params Params) ListPoints(ctx context.Context) (iter.Seq[Point], error) {
	s, err := params.buildSimulation(ctx, 0)
	if err != nil {
		return nil, err
	}
	if s.newLayout.points == nil {
		return nil, fmt.Errorf("the %s scheme has no ring, and so no points", s.Scheme)
	}
	return s.newLayout.points, nil
}
