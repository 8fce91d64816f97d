package node_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func TestCallerOwnedLoggerAndMetrics(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	var log strings.Builder
	registry := prometheus.NewPedanticRegistry()
	keysHeld := func() (series []float64) {
		families, err := registry.Gather()
		r.AssertNoError(err)
		for _, family := range families {
			if family.GetName() == "rondo_keys_held" {
				series = append(series, family.GetMetric()[0].GetGauge().GetValue())
			}
		}
		return series
	}
	// Debug lines may come from libp2p in other tests, also after Close.
	n := r.StartPeer(node.Config{Logger: zerolog.New(zerolog.SyncWriter(&log)).Level(zerolog.InfoLevel), Metrics: registry})
	r.PreloadKeys(n, "key", 7)
	if got := keysHeld(); len(got) != 1 || got[0] != 7 {
		t.Errorf("rondo_keys_held is %v, expected 7", got)
	}
	r.AssertErrorIs(nodetest.ExtractError(node.Start(r.Ctx, node.Config{Memory: true, Listen: []string{nodetest.AnyPort}, Metrics: registry})), node.ErrInvalid)
	r.AssertNoError(n.Close())
	if got := keysHeld(); got != nil {
		t.Errorf("the metrics outlive the peer: %v", got)
	}
	if !strings.Contains(log.String(), "founded a new, empty ring") {
		t.Errorf("the log is %s", log.String())
	}
}

func TestArcChangesMatchOwnedArcs(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 0)
	var mu sync.Mutex
	var reported keyspace.Map[bool]
	n := r.StartPeer(node.Config{OnArcChange: func(change node.ArcChange) {
		mu.Lock()
		defer mu.Unlock()
		for arc, wasOwned := range reported.In(change.Arc) {
			if wasOwned == change.Owned {
				t.Errorf("%v is no change for %v", change, arc)
			}
		}
		reported.Set(change.Arc, change.Owned)
	}})
	id := r.GetStatus(n).Peer
	checkReported := func(arc keyspace.Arc, expected bool) error {
		mu.Lock()
		defer mu.Unlock()
		for part, owned := range reported.In(arc) {
			if owned != expected {
				return fmt.Errorf("OnArcChange reported %v with Owned=%t", part, owned)
			}
		}
		return nil
	}
	testutil.WaitUntil(r, func() error { return checkReported(keyspace.Arc{}, true) })
	r.StartPeer(node.Config{})
	r.WaitUntilSettled()
	testutil.WaitUntil(r, func() error {
		ringReport, err := n.Ring(r.Ctx)
		for _, arc := range ringReport.Arcs {
			err = errors.Join(err, checkReported(arc.Arc, arc.Holders[0] == id))
		}
		return err
	})
	r.AssertNoError(nodetest.Crash(n))
	r.AssertNoError(checkReported(keyspace.Arc{}, false))
}

func TestIDMatchesStatusPeer(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 1).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, _ string) {
		if got, expected := n.ID(), r.GetStatus(n).Peer; got != expected {
			r.Errorf("the ID is %v, expected %v", got, expected)
		}
	})
}
