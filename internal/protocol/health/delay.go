package health

import (
	"math"
	"time"

	"github.com/rondo/rondo/keyspace"
)

const (
	// The estimate at most doubles, plus delayStep, in each delayStep. So one long pause adds little, and
	// sustained overload is tracked within a second.
	delayStep = 50 * time.Millisecond
	// At maxDelay a frozen peer is still suspected, after about twenty seconds.
	maxDelay      = 3 * time.Second
	delayHalfLife = 2 * time.Second
	// A peer that has more requests than it can start may stall for about a second.
	overloadDelay = 500 * time.Millisecond
)

// WorkDelayFactor is the multiple of SchedulingDelay that is added to the timeout of a commit or an
// acknowledgement. They take more event loop steps than a pong does.
const WorkDelayFactor = 8

// A delayEstimate is a decaying estimate of scheduling delay, from late local timers and late pongs.
// It extends timeouts: on overloaded machines every peer is late, and replacing one would only add
// load.
type delayEstimate struct {
	level    time.Duration
	raisedAt time.Duration
	source   keyspace.PeerID // whose delay raised it
}

func (l *delayEstimate) at(now time.Duration) time.Duration {
	if l.level == 0 {
		return 0
	}
	return time.Duration(float64(l.level) * math.Exp2(-float64(now-l.raisedAt)/float64(delayHalfLife)))
}

// SchedulingDelay returns the recent excess latency of local timers and of pongs.
func (m *Monitor) SchedulingDelay() time.Duration { return m.delay.at(m.loop.Now().Mono) }

// SchedulingDelayWith returns the greater of SchedulingDelay and the delay that peer id reported.
func (m *Monitor) SchedulingDelayWith(id keyspace.PeerID) time.Duration {
	if p := m.peers[id]; p != nil {
		return max(m.SchedulingDelay(), p.reportedDelay.at(m.loop.Now().Mono))
	}
	return m.SchedulingDelay()
}

// AnnounceOverload reports overloadDelay to other peers, so that they extend their timeouts before delays occur.
func (m *Monitor) AnnounceOverload() {
	if now := m.loop.Now().Mono; m.self.Store != 0 && m.overloadWarning.at(now) < overloadDelay/2 {
		m.overloadWarning = delayEstimate{level: overloadDelay, raisedAt: now}
		m.Announce()
	}
}

// recordDelay updates the estimate with a delay of source, which may be this peer.
func (m *Monitor) recordDelay(source keyspace.PeerID, delay time.Duration) {
	level := m.SchedulingDelay()
	switch {
	case delay <= max(level, lateTimerThreshold):
		if level < time.Millisecond {
			m.delay = delayEstimate{}
		}
	case m.delay.level > 0 && m.loop.Since(m.delay.raisedAt) < delayStep:
	case source == m.delay.source && source != m.loop.Self:
		// One slow peer must not delay failure detection for all others.
	default:
		m.delay = delayEstimate{min(delay, 2*level+delayStep, maxDelay), m.loop.Now().Mono, source}
	}
}
