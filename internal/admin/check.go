package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/missing"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
	"github.com/rondo/rondo/store"
)

const (
	// Copies differ while a write is in flight. A mismatch is reported only if the
	// key's state at every holder is unchanged after recheckDelay.
	recheckDelay   = 500 * time.Millisecond
	maxDifferences = 1000
)

// A mismatch is a key whose copies differed in the first pass.
type mismatch struct {
	arcView view.ArcView
	key     string   // in its stored form
	states  []string // indexed like the view's holders
}

type checker struct {
	network    rpc.Network
	result     report.Check
	mismatches []mismatch
}

// Check implements node.Admin.
func (s *Service) Check(ctx context.Context) (report.Check, error) {
	crawl, err := s.crawlPeers(ctx, false)
	if err != nil {
		return report.Check{}, err
	}
	c := &checker{network: s.server.Network(), result: report.Check{Differences: []report.Difference{}}}
	for arc, v := range convergence.LatestViews(crawl.reports).All() {
		c.result.Arcs++
		if v == nil {
			c.addDifference(arc, nil, "no reachable peer has a view of this arc")
		} else if err := c.checkArcView(ctx, view.ArcView{Arc: arc, View: v}); err != nil {
			c.addDifference(arc, nil, "a copy could not be read: "+err.Error())
		}
	}
	if len(c.mismatches) > 0 {
		if err := wake.Sleep(ctx, recheckDelay); err != nil {
			return report.Check{}, newCheckCanceledError(ctx)
		}
		crawl, err := s.crawlPeers(ctx, false)
		if err != nil {
			return report.Check{}, err
		}
		c.confirmMismatches(ctx, convergence.LatestViews(crawl.reports))
	}
	if ctx.Err() != nil {
		return report.Check{}, newCheckCanceledError(ctx)
	}
	// Only a difference in a key shows that copies differ. The others are arcs that could not be read.
	if len(c.result.Differences) > 0 && !slices.ContainsFunc(c.result.Differences, func(d report.Difference) bool { return d.Key != nil }) {
		return report.Check{}, s.newUnreadableArcsError(&crawl, c.result)
	}
	return c.result, nil
}

func (s *Service) newUnreadableArcsError(crawl *crawlResult, result report.Check) error {
	cause := result.Differences[0].Problem
	if faults := convergence.CheckHealth(crawl.reports, s.server.RingInfo().Copies); len(faults.Missing) > 0 {
		cause = "the ring is missing " + s.server.DescribePeers(missing.ListIDs(faults.Missing)...)
	}
	return apierror.Unavailablef("the check found no difference, but could not read every copy of %d of %d arcs: %s", len(result.Differences), result.Arcs, cause)
}

func newCheckCanceledError(ctx context.Context) error {
	return apierror.Unavailablef("the check did not finish: %w", context.Cause(ctx))
}

func (c *checker) addDifference(arc keyspace.Arc, key []byte, problem string) {
	c.result.Differences = append(c.result.Differences, report.Difference{Arc: arc, Key: key, Problem: problem})
}

// checkArcView compares each page of the owner's copy with the other holders' copies.
func (c *checker) checkArcView(ctx context.Context, arcView view.ArcView) error {
	holders := view.PeerIDs(arcView.View.Holders)
	return forEachChecksum(ctx, c.network, holders[0], checksumArgs{Arc: arcView.Arc}, func(page keyspace.Arc, expected rangeChecksum) error {
		allEqual := true
		for _, holder := range holders[1:] {
			actual, err := checksumMethod.Call(ctx, c.network, holder, checksumArgs{Arc: page})
			if err != nil {
				return err
			}
			allEqual = allEqual && actual.Through == expected.Through && actual.KeyCount == expected.KeyCount && actual.Sum == expected.Sum
		}
		c.result.Keys += expected.KeyCount
		if allEqual || len(c.mismatches) >= maxDifferences {
			return nil
		}
		return c.findMismatches(ctx, arcView, page)
	})
}

func (c *checker) findMismatches(ctx context.Context, arcView view.ArcView, page keyspace.Arc) error {
	states, err := c.fetchKeyStates(ctx, arcView.View, page)
	for _, key := range slices.Sorted(maps.Keys(states)) {
		if len(slices.Compact(slices.Clone(states[key]))) > 1 && len(c.mismatches) < maxDifferences {
			c.mismatches = append(c.mismatches, mismatch{arcView, key, states[key]})
		}
	}
	return err
}

// fetchKeyStates returns the state of each key of arc at each holder of v.
func (c *checker) fetchKeyStates(ctx context.Context, v *view.View, arc keyspace.Arc) (map[string][]string, error) {
	states := map[string][]string{}
	for i, holder := range v.Holders {
		err := forEachChecksum(ctx, c.network, holder.Peer, checksumArgs{Arc: arc, ListKeys: true}, func(_ keyspace.Arc, checksum rangeChecksum) error {
			for _, entry := range checksum.Keys {
				key := string(entry.Key)
				if states[key] == nil {
					states[key] = slices.Repeat([]string{"nothing"}, len(v.Holders))
				}
				states[key][i] = entry.State
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return states, nil
}

func (c *checker) confirmMismatches(ctx context.Context, latest *view.Map) {
	for _, m := range c.mismatches {
		point := store.PointOf(m.key)
		if !latest.At(point).Equal(m.arcView.View) {
			continue // the view changed after the first pass
		}
		states, err := c.fetchKeyStates(ctx, m.arcView.View, keyspace.ArcAt(point))
		if err == nil && !slices.Equal(states[m.key], m.states) {
			continue
		}
		var parts []string
		for i, holder := range m.arcView.View.Holders {
			parts = append(parts, fmt.Sprintf("%v has %s", holder.Peer, m.states[i]))
		}
		problem := strings.Join(parts, ", ")
		namespace, key := store.SplitKey(m.key)
		if namespace != 0 {
			problem = fmt.Sprintf("in namespace %d, %s", namespace, problem)
		}
		c.addDifference(m.arcView.Arc, []byte(key), problem)
	}
}
