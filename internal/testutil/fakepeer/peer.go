// Package fakepeer provides the components that replica, reconciler, balancer and router depend on, on a
// fakehost.Host. The test sets the health of other peers directly.
package fakepeer

import (
	"testing"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/feature"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
)

// A Peer is a host with a failure detector, a view table and a copy history.
type Peer struct {
	*fakehost.Host
	Health  *health.Monitor
	Table   *view.Table
	History *recovery.History
	Ring    *chord.Ring // nil until StartRing

	// OnInvalidate, if not nil, is called when arc has a new local view.
	OnInvalidate func(arc keyspace.Arc)

	t       testing.TB
	reports map[keyspace.PeerID]health.Report // what the other peers answer to pings
}

// New returns a peer that sees each of others, a letter per peer, in StateUp.
func New(t testing.TB, host *fakehost.Host, others string) *Peer {
	p := &Peer{Host: host, t: t, reports: map[keyspace.PeerID]health.Report{}}
	for _, m := range ParseReplicas(others) {
		if m.Peer != host.Loop.Self {
			p.reports[m.Peer] = health.Report{Store: m.Store, BootID: 1, State: health.StateUp, Features: feature.All}
		}
	}
	p.Restart()
	return p
}

// Restart crashes the host, and loads the components from its store.
func (p *Peer) Restart() {
	p.Crash()
	p.OnReceive, p.OnNotify, p.OnInvalidate, p.Ring = nil, nil, nil, nil
	self := ReplicaID(p.Loop.Self)
	p.Table = view.NewTable(p.Loop, self, p)
	err := p.Table.Load(p.Records(view.RecordPrefix))
	if err == nil {
		p.History, err = recovery.LoadHistory(p.Loop, p.Table, p.Store)
	}
	if err != nil {
		p.t.Fatal(err)
	}
	p.Health = health.New(p.Loop, self.Store, feature.All, healthHost{p})
	for _, peer := range (healthHost{p}).Neighbors() {
		p.Health.Probe(peer)
	}
	p.EndStep()
}

// Invalidate implements view.Invalidator.
func (p *Peer) Invalidate(arc keyspace.Arc, previous *view.View) {
	p.History.RecordViewChange(arc, previous)
	if p.OnInvalidate != nil {
		p.OnInvalidate(arc)
	}
}
