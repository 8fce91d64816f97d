package fakepeer

import (
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/protocol/feature"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/keyspace"
)

// SetPeerState makes p see peer in state, until the next call. No time passes.
func (p *Peer) SetPeerState(peer keyspace.PeerID, state health.State) {
	p.t.Helper()
	p.updateReport(peer, func(report *health.Report) { report.State = state })
	if actual := p.Health.State(peer); actual != state {
		p.t.Fatalf("state of %s = %v, expected %v", string(peer), actual, state)
	}
}

// SetPeerFeatures makes peer advertise features to p.
func (p *Peer) SetPeerFeatures(peer keyspace.PeerID, features feature.Set) {
	p.updateReport(peer, func(report *health.Report) { report.Features = features })
}

func (p *Peer) updateReport(peer keyspace.PeerID, update func(*health.Report)) {
	report := p.reports[peer]
	update(&report)
	report.Sequence++
	p.reports[peer] = report
	if report.State == health.StateSuspected {
		p.Health.HandleLinkFailure(peer, "") // the connection breaks
		p.Health.HandleLinkFailure(peer, "connection refused")
	} else {
		p.Health.HandlePing(peer, &health.Ping{Report: report})
	}
	p.EndStep()
}

// A healthHost answers pings within the step, so they never appear in Host.Sent.
type healthHost struct{ *Peer }

func (h healthHost) Transmit(to keyspace.PeerID, message any) {
	switch m := message.(type) {
	case *health.Relay:
		h.Loop.Defer(func() { h.Health.HandleNack(to, &health.Nack{Peer: m.To}) })
	case *health.Ping:
		if report, exists := h.reports[to]; exists && !m.Pong && report.State != health.StateSuspected {
			pong := &health.Ping{Pong: true, Report: report, RequesterBootID: m.RequesterBootID, Sent: m.Sent}
			h.Loop.Defer(func() { h.Health.HandlePing(to, pong) })
		}
	}
}

func (h healthHost) Neighbors() []keyspace.PeerID     { return slices.Sorted(maps.Keys(h.reports)) }
func (healthHost) Redial(keyspace.PeerID)             {}
func (healthHost) Gossip(keyspace.PeerID, bool) []any { return nil }
