// Package health is a SWIM-style failure detector that also routes around broken links.
//
// Only a round trip proves that a peer is alive. An idle ring pings rarely, and code that awaits a
// response calls [Monitor.Probe], which pings at once. If the ping fails, other peers are asked to
// relay one. If that succeeds, messages go through that relay. If not, the peer is suspected. A false
// suspicion only costs a view change: no safety guarantee depends on it.
package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/collections"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/feature"
	"github.com/rondo/rondo/keyspace"
)

const (
	probeInterval = time.Second
	// A probe round pings this many neighbors, however many there are.
	pingsPerRound = 4
	// After quiescentAfter without events, only one in quiescentRounds probe rounds runs.
	quiescentAfter  = 10 * time.Second
	quiescentRounds = 4
	// The state of a peer that is not a neighbor is dropped after this long unused.
	peerStateTTL = 30 * time.Second
	// How many failed neighbors are retried indefinitely. One that answers heals a partition.
	maxReconnectTargets = 32
	// How long a peer that stopped acknowledging writes is kept out of views.
	slowDuration = 10 * time.Second
)

// A Host is the rest of the peer, as a Monitor sees it.
type Host interface {
	// Transmit sends over the direct link.
	Transmit(to keyspace.PeerID, message any)
	// Redial drops a direct link that is unresponsive.
	Redial(keyspace.PeerID)
	// Neighbors lists the peers to probe periodically. It may repeat them.
	Neighbors() []keyspace.PeerID
	// Gossip returns the messages to piggyback on a ping or a pong.
	Gossip(to keyspace.PeerID, pong bool) []any
}

// PeerChanged is published when the State or the reachability of a peer may have changed.
type PeerChanged struct {
	Peer            keyspace.PeerID
	Previous, State State
}

// PeerRestarted is published when a peer reports a new boot ID.
type PeerRestarted struct{ Peer keyspace.PeerID }

// A Monitor watches other peers for one peer.
type Monitor struct {
	loop             *eventloop.Loop
	host             Host
	self             Report
	peers            map[keyspace.PeerID]*peer
	order            []*peer // map iteration order would not be deterministic
	reconnectTargets []keyspace.PeerID
	delay            delayEstimate
	overloadWarning  delayEstimate // reported to others if it exceeds delay

	roundCount               int
	nextRoundAt, lastEventAt time.Duration
	nextIndex                int // round-robin index into order
}

type peer struct {
	id         keyspace.PeerID
	report     Report
	answered   bool // it has sent at least one pong
	suspected  bool
	broken     bool // the connection broke, and no pong has come since
	neighbor   bool
	cause      string            // of the link failures since the last pong
	via        keyspace.PeerID   // the relay, or empty for the direct link
	requesters []keyspace.PeerID // peers that await the result of an indirect probe
	probe      *probe
	retry      *eventloop.Task

	reportedDelay delayEstimate // as last reported by the peer
	roundTrips    [2]time.Duration
	// Readings of the monotonic clock.
	lastUsedAt, lastFailureAt, lastAckAt, lastDirectAckAt, redialedAt, suspectedAt, slowUntil time.Duration
}

// New returns a monitor for the peer with that store ID, which is zero for a client.
func New(l *eventloop.Loop, store uint64, features feature.Set, host Host) *Monitor {
	m := &Monitor{loop: l, host: host, self: Report{Store: store, Features: features, BootID: l.NewID(), State: StateUp}, peers: map[keyspace.PeerID]*peer{}}
	m.lastEventAt, m.nextRoundAt = l.Now().Mono, l.Now().Mono+probeInterval
	l.Every(probeInterval, m.runProbeRound)
	return m
}

// State returns what is known of a peer, which may be this one.
func (m *Monitor) State(id keyspace.PeerID) State {
	if id == m.loop.Self {
		return m.self.State
	}
	switch p := m.peers[id]; {
	case p == nil:
		return StateUnknown
	case p.suspected:
		return StateSuspected
	case !p.answered:
		return StateUnknown
	case p.report.State == StateUp && m.loop.Now().Mono < p.slowUntil:
		return StateSlow
	default:
		return p.report.State
	}
}

// IsSuspected reports whether the peer is thought to have failed.
func (m *Monitor) IsSuspected(id keyspace.PeerID) bool {
	p := m.peers[id]
	return p != nil && p.suspected
}

// IsReachable reports whether a message to the peer is likely to arrive. Probe may change that.
func (m *Monitor) IsReachable(id keyspace.PeerID) bool {
	p := m.peers[id]
	return id == m.loop.Self || p != nil && p.answered && !p.suspected && !p.broken
}

// Track keeps the state of a peer that is in use, and probes it unless it is reachable.
func (m *Monitor) Track(id keyspace.PeerID) {
	if !m.IsReachable(id) {
		m.Probe(id)
	} else if id != m.loop.Self {
		m.touchPeer(id)
	}
}

func (m *Monitor) publishChange(id keyspace.PeerID, previous State) {
	m.loop.Publish(PeerChanged{Peer: id, Previous: previous, State: m.State(id)})
}

// Features returns the features that a peer last advertised. They are unknown in StateUnknown.
func (m *Monitor) Features(id keyspace.PeerID) feature.Set { return m.report(id).Features }

// StoreID returns the store ID that a peer last reported, or zero.
func (m *Monitor) StoreID(id keyspace.PeerID) uint64 { return m.report(id).Store }

// BootID returns the random ID of the peer's last known start, or zero.
func (m *Monitor) BootID(id keyspace.PeerID) uint64 { return m.report(id).BootID }

func (m *Monitor) report(id keyspace.PeerID) Report {
	if id == m.loop.Self {
		return m.self
	}
	if p := m.peers[id]; p != nil {
		return p.report
	}
	return Report{}
}

// RoundTrip returns the expected round-trip time to the peer, including SchedulingDelay.
func (m *Monitor) RoundTrip(id keyspace.PeerID) time.Duration {
	return m.MaxRoundTrip([]keyspace.PeerID{id})
}

// MaxRoundTrip returns the longest RoundTrip among some peers.
func (m *Monitor) MaxRoundTrip(peers []keyspace.PeerID) time.Duration {
	var longest time.Duration
	for _, id := range peers {
		if p := m.peers[id]; p != nil {
			longest = max(longest, p.roundTrip())
		}
	}
	return longest + m.SchedulingDelay()
}

// roundTrip is the minimum of two samples, so one pause does not affect it.
func (p *peer) roundTrip() time.Duration { return min(p.roundTrips[0], p.roundTrips[1]) }

// SetState sets the state that this peer reports in its next pings.
func (m *Monitor) SetState(state State) {
	if previous := m.self.State; previous != state {
		m.self.State = state
		m.self.Sequence++
		m.publishChange(m.loop.Self, previous)
	}
}

// Announce pings every live peer now.
func (m *Monitor) Announce() {
	for _, p := range m.order {
		if !p.suspected {
			m.ping(p, p.via)
		}
	}
}

// MarkSlow treats a peer that answers pings but not writes as StateSlow for slowDuration.
func (m *Monitor) MarkSlow(id keyspace.PeerID) {
	if p := m.peers[id]; p != nil {
		previous := m.State(id)
		p.slowUntil = m.loop.Now().Mono + slowDuration
		m.publishChange(id, previous)
		m.loop.After(slowDuration, func() { m.publishChange(id, StateSlow) })
	}
}

// AddReconnectTarget retries a peer indefinitely, until it answers.
func (m *Monitor) AddReconnectTarget(id keyspace.PeerID) {
	if id != m.loop.Self && !slices.Contains(m.reconnectTargets, id) {
		m.reconnectTargets = collections.AppendBounded(m.reconnectTargets, id, maxReconnectTargets)
		m.Probe(id)
	}
}

// RemoveReconnectTarget undoes AddReconnectTarget, and reports whether the peer was a target.
func (m *Monitor) RemoveReconnectTarget(id keyspace.PeerID) bool {
	before := len(m.reconnectTargets)
	m.reconnectTargets = slices.DeleteFunc(m.reconnectTargets, func(lost keyspace.PeerID) bool { return lost == id })
	return len(m.reconnectTargets) < before
}

// Forget drops the state of a suspected peer, and stops reconnecting to it.
func (m *Monitor) Forget(id keyspace.PeerID) {
	if m.IsSuspected(id) {
		m.RemoveReconnectTarget(id)
		delete(m.peers, id)
		m.order = slices.DeleteFunc(m.order, func(p *peer) bool { return p.id == id })
	}
}

// ReconnectTargets returns the peers passed to AddReconnectTarget that have not answered since.
func (m *Monitor) ReconnectTargets() []keyspace.PeerID { return slices.Clone(m.reconnectTargets) }

// A PeerStatus is what a Monitor knows of one peer.
type PeerStatus struct {
	Peer     keyspace.PeerID
	State    State
	Reported State // its last self-reported state
	Via      keyspace.PeerID
	Neighbor bool
	// Answered says that it has sent a pong, last for the ping at LastAckAt.
	Answered  bool
	LastAckAt time.Duration
	// SuspectedAt and Cause are valid in StateSuspected.
	SuspectedAt time.Duration
	Cause       string
}

// PeerStatus returns what is known of another peer.
func (m *Monitor) PeerStatus(id keyspace.PeerID) PeerStatus {
	s := PeerStatus{Peer: id, State: m.State(id)}
	if p := m.peers[id]; p != nil {
		s.Reported, s.Via, s.Neighbor = p.report.State, p.via, p.neighbor
		s.Answered, s.LastAckAt, s.SuspectedAt, s.Cause = p.answered, p.lastAckAt, p.suspectedAt, cmp.Or(p.cause, CauseNoResponse)
		if p.report.State.IsDeparting() {
			s.Cause = CauseStopped
		}
	}
	return s
}

// Peers returns every other peer that the monitor knows of.
func (m *Monitor) Peers() []keyspace.PeerID {
	ids := make([]keyspace.PeerID, len(m.order))
	for i, p := range m.order {
		ids[i] = p.id
	}
	return ids
}

func (m *Monitor) touchPeer(id keyspace.PeerID) *peer {
	p := m.peers[id]
	now := m.loop.Now().Mono
	if p == nil {
		p = &peer{id: id, lastFailureAt: now, redialedAt: now}
		p.retry = m.loop.NewTask(func() { m.retry(p) })
		m.peers[id] = p
		m.order = append(m.order, p)
	}
	p.lastUsedAt = now
	return p
}

// IsQuiescent reports whether quiescentAfter has passed since the last ResetBackoff.
func (m *Monitor) IsQuiescent() bool { return m.loop.Since(m.lastEventAt) > quiescentAfter }

// ResetBackoff restores the full rate of pings and gossip after an event.
func (m *Monitor) ResetBackoff() { m.lastEventAt = m.loop.Now().Mono }

func (m *Monitor) runProbeRound() {
	now := m.loop.Now().Mono
	m.recordDelay(m.loop.Self, now-m.nextRoundAt)
	m.nextRoundAt = now.Truncate(probeInterval) + probeInterval
	m.roundCount++
	if m.IsQuiescent() && m.roundCount%quiescentRounds != 0 {
		return
	}
	for _, p := range m.order {
		p.neighbor = false
	}
	for _, id := range m.host.Neighbors() {
		if id != m.loop.Self {
			m.touchPeer(id).neighbor = true
		}
	}
	m.order = slices.DeleteFunc(m.order, func(p *peer) bool {
		unused := m.loop.Since(p.lastUsedAt) > peerStateTTL && !slices.Contains(m.reconnectTargets, p.id)
		if unused {
			delete(m.peers, p.id)
		}
		return unused
	})
	for pings, remaining := 0, len(m.order); pings < pingsPerRound && remaining > 0; remaining-- {
		m.nextIndex++
		if p := m.order[m.nextIndex%len(m.order)]; !p.suspected && (p.neighbor || p.via != "") {
			m.startProbe(p)
			pings++
		}
	}
}
