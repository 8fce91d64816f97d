package health

import (
	"slices"
	"time"

	"github.com/rondo/rondo/keyspace"
)

const (
	// Probe sends no ping if the last pong is at most this old.
	pongTTL = 100 * time.Millisecond
	// The timeouts for a direct pong and then for a relayed one, on top of the round trips. Together they
	// exceed the stalls of a busy machine, and still let a frozen peer be replaced within a second.
	directTimeout   = 200 * time.Millisecond
	indirectTimeout = 300 * time.Millisecond
	// The first ping also needs a dial and a handshake.
	firstContactTimeout = 2 * time.Second
	// A timer this late shows a local stall, so a pong may be waiting unread.
	lateTimerThreshold = 50 * time.Millisecond
	// Delays have a long tail, so a pong's timeout grows by this multiple of the scheduling delay.
	delayFactor        = 3
	indirectProbeCount = 3

	// A suspected peer is tried again after a quarter of the time that it has been suspected.
	minRetryDelay    = 50 * time.Millisecond
	activeRetryDelay = 500 * time.Millisecond // while Probe is called for it
	maxRetryDelay    = 5 * time.Second
	// TCP backs off for minutes on a cut link, so a silent one is redialed. Scheduling delay extends this,
	// or redials would keep aborting handshakes that are only slow.
	redialAfter = 4 * time.Second
)

// A probe is an attempt to get a pong.
type probe struct {
	directFailed bool
	relays       []keyspace.PeerID // that have not sent a Nack yet
}

// Probe checks the liveness of a peer whose response is outstanding. It is cheap to call often.
func (m *Monitor) Probe(id keyspace.PeerID) {
	if id == m.loop.Self || id == "" {
		return
	}
	if p := m.touchPeer(id); p.suspected {
		p.retry.ScheduleAfter(activeRetryDelay)
	} else if !p.answered || m.loop.Since(p.lastAckAt) > pongTTL+p.roundTrip() {
		m.startProbe(p)
	}
}

// HandleLinkFailure records that the connection to a peer broke or could not be made. dialError is
// empty in the first case.
func (m *Monitor) HandleLinkFailure(id keyspace.PeerID, dialError string) {
	p := m.peers[id]
	if p != nil && dialError != "" {
		p.cause = dialError
	} else if p != nil && p.cause == "" && !p.suspected { // Redial closes the connections of a suspected peer
		p.cause = CauseClosed
	}
	switch {
	case p == nil || p.suspected:
	case p.via != "":
		m.sendNacks(p)
	case p.broken:
		m.onDirectFailure(p)
	default:
		p.broken, p.lastFailureAt, p.probe = true, m.loop.Now().Mono, nil
		m.startProbe(p)
	}
	for _, routed := range m.order {
		if routed.via == id && !routed.suspected {
			m.startProbe(routed)
		}
	}
}

func (m *Monitor) startProbe(p *peer) {
	if p.probe != nil {
		return
	}
	p.probe = new(probe)
	m.pingDirect(p)
	timeout := directTimeout + 2*p.roundTrip()
	if !p.answered {
		timeout += firstContactTimeout
	}
	if p.via != "" {
		m.ping(p, p.via)
	}
	m.awaitPong(p, timeout, m.onDirectFailure)
}

// awaitPong calls onTimeout if the probe is still unanswered after timeout, extended by the scheduling delay.
func (m *Monitor) awaitPong(p *peer, timeout time.Duration, onTimeout func(*peer)) {
	pr, startedAt := p.probe, m.loop.Now().Mono
	var wait func(time.Duration)
	wait = func(d time.Duration) {
		due := m.loop.Now().Mono + d
		// Cap extensions at timeout + delayFactor*maxDelay. Otherwise a peer whose timers always fire late
		// never suspects another.
		canExtendTimeout := m.loop.Since(startedAt) < timeout+delayFactor*maxDelay
		m.loop.After(d, func() {
			late := m.loop.Since(due)
			m.recordDelay(m.loop.Self, late)
			switch remaining := timeout + delayFactor*m.SchedulingDelayWith(p.id) - m.loop.Since(startedAt); {
			case p.probe != pr || m.peers[p.id] != p:
			case late > lateTimerThreshold && canExtendTimeout:
				wait(directTimeout)
			case remaining > 0:
				wait(min(remaining, directTimeout))
			default:
				onTimeout(p)
			}
		})
	}
	wait(timeout)
}

func (m *Monitor) onDirectFailure(p *peer) {
	pr := p.probe
	if pr == nil || pr.directFailed {
		return
	}
	pr.directFailed = true
	m.sendNacks(p)
	pr.relays = m.chooseRelays(p, indirectProbeCount)
	if len(pr.relays) == 0 && p.broken {
		m.suspect(p)
		return
	}
	m.pingDirect(p)
	timeout := indirectTimeout + 2*p.roundTrip()
	for _, relay := range pr.relays {
		m.ping(p, relay)
		timeout = max(timeout, indirectTimeout+4*m.peers[relay].roundTrip())
	}
	m.awaitPong(p, timeout, m.suspect)
}

// sendNacks reports a failed indirect probe of p to its requesters.
func (m *Monitor) sendNacks(p *peer) {
	for _, requester := range p.requesters {
		m.host.Transmit(requester, &Nack{p.id})
	}
	p.requesters = nil
}

// HandleNack records that the relay from could not reach nack.Peer.
func (m *Monitor) HandleNack(from keyspace.PeerID, nack *Nack) {
	p := m.peers[nack.Peer]
	if p == nil || p.probe == nil || !slices.Contains(p.probe.relays, from) {
		return
	}
	p.probe.relays = slices.DeleteFunc(p.probe.relays, func(id keyspace.PeerID) bool { return id == from })
	// A peer that is only unresponsive may be stalled, so it gets the full timeout. If p.broken, suspect it now.
	if len(p.probe.relays) == 0 && p.broken {
		m.suspect(p)
	}
}

func (m *Monitor) chooseRelays(p *peer, count int) (chosen []keyspace.PeerID) {
	start := m.loop.Rand.IntN(len(m.order))
	for i := 0; i < len(m.order) && len(chosen) < count; i++ {
		h := m.order[(start+i)%len(m.order)]
		if h != p && h.answered && !h.suspected && !h.broken && h.via == "" && h.report.Store != 0 {
			chosen = append(chosen, h.id)
		}
	}
	return chosen
}

func (m *Monitor) suspect(p *peer) {
	previous := m.State(p.id)
	p.probe, p.via, p.suspected, p.suspectedAt = nil, "", true, m.loop.Now().Mono
	p.retry.ScheduleAfter(minRetryDelay)
	m.publishChange(p.id, previous)
}

func (m *Monitor) retry(p *peer) {
	if !p.suspected || m.peers[p.id] != p {
		return
	}
	m.pingDirect(p)
	for _, relay := range m.chooseRelays(p, 1) {
		m.ping(p, relay)
	}
	p.retry.ScheduleAfter(m.loop.Jitter(min(max(m.loop.Since(p.suspectedAt)/4, minRetryDelay), maxRetryDelay)))
}

func (m *Monitor) pingDirect(p *peer) {
	if (p.suspected || p.via != "") && m.loop.Since(max(p.lastDirectAckAt, p.redialedAt)) > redialAfter+WorkDelayFactor*m.SchedulingDelayWith(p.id) {
		p.redialedAt = m.loop.Now().Mono
		m.host.Redial(p.id)
	}
	m.ping(p, "")
}

func (m *Monitor) ping(p *peer, via keyspace.PeerID) {
	m.sendPing(p.id, via, &Ping{Report: m.self, RequesterBootID: m.self.BootID, Sent: m.loop.Now().Mono})
}

func (m *Monitor) sendPing(to, via keyspace.PeerID, ping *Ping) {
	ping.SchedulingDelay = max(m.SchedulingDelay(), m.overloadWarning.at(m.loop.Now().Mono))
	for _, message := range append(m.host.Gossip(to, ping.Pong), ping) {
		m.sendVia(to, via, message)
	}
}

// HandlePing handles a ping or a pong that arrived over the direct link.
func (m *Monitor) HandlePing(from keyspace.PeerID, ping *Ping) { m.onPing(from, "", ping) }

// onPing handles a ping or a pong that was relayed by via, or direct if via is empty.
func (m *Monitor) onPing(from, via keyspace.PeerID, ping *Ping) {
	if !ping.Pong {
		m.sendPing(from, via, &Ping{Pong: true, Report: m.self, RequesterBootID: ping.RequesterBootID, Sent: ping.Sent})
	}
	p := m.peers[from]
	if p == nil && ping.Report.Store == 0 {
		return // clients are not monitored
	}
	if p == nil {
		p = m.touchPeer(from)
	}
	p.reportedDelay = delayEstimate{level: min(ping.SchedulingDelay, maxDelay), raisedAt: m.loop.Now().Mono}
	previous, wasBroken := m.State(from), p.broken
	restarted := p.report.BootID != 0 && p.report.BootID != ping.Report.BootID
	if p.report.BootID != ping.Report.BootID || p.report.Sequence < ping.Report.Sequence {
		p.report = ping.Report
	}
	switch {
	case ping.Pong && ping.RequesterBootID == m.self.BootID && ping.Sent >= p.lastFailureAt && ping.Sent <= m.loop.Now().Mono:
		m.onPong(p, via, ping.Sent)
	case ping.Pong:
	case p.suspected:
		m.ping(p, via)
	case !p.answered:
		m.startProbe(p)
	}
	if restarted {
		m.loop.Publish(PeerRestarted{from})
	}
	if restarted || previous != m.State(from) || wasBroken != p.broken {
		m.publishChange(from, previous)
	}
}

func (m *Monitor) onPong(p *peer, via keyspace.PeerID, sent time.Duration) {
	if via == "" {
		p.via, p.lastDirectAckAt, p.requesters = "", max(p.lastDirectAckAt, sent), nil
	} else if sent > p.lastDirectAckAt || !p.answered {
		p.via = via
	}
	if sample := m.loop.Since(sent); !p.answered {
		p.roundTrips = [2]time.Duration{sample, sample}
	} else if sent > p.lastAckAt {
		baseline := p.roundTrip()
		m.recordDelay(p.id, sample-baseline)
		// Scheduling delay is transient, so it is excluded from the round-trip sample.
		p.roundTrips = [2]time.Duration{min(sample, max(baseline, sample-delayFactor*m.SchedulingDelay())), p.roundTrips[0]}
	}
	p.roundTrips[0] = min(p.roundTrips[0], firstContactTimeout)
	p.cause = ""
	p.answered, p.suspected, p.broken, p.probe, p.lastAckAt = true, false, false, nil, max(p.lastAckAt, sent)
}
