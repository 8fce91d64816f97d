package health

import (
	"slices"
	"time"

	"github.com/rondo/rondo/keyspace"
)

// A direct pong this recent takes precedence over a relayed message that was still in flight.
const directAckTTL = time.Second

// Send sends message directly, or through the peer's current relay.
func (m *Monitor) Send(to keyspace.PeerID, message any) {
	var via keyspace.PeerID
	if p := m.peers[to]; p != nil {
		via = p.via
	}
	m.sendVia(to, via, message)
}

func (m *Monitor) sendVia(to, via keyspace.PeerID, message any) {
	if via == "" {
		m.host.Transmit(to, message)
	} else {
		m.host.Transmit(via, &Relay{From: m.loop.Self, Store: m.self.Store, To: to, Message: message})
	}
}

// HandleRelay forwards relay, or consumes the ping in it. It returns any other message for this peer, or nil.
func (m *Monitor) HandleRelay(from keyspace.PeerID, relay *Relay) (message any) {
	switch ping, isPing := relay.Message.(*Ping); {
	case relay.To != m.loop.Self:
		m.forward(from, relay)
	case isPing:
		m.onPing(relay.From, from, ping)
	default:
		m.replyVia(relay.From, from)
		return relay.Message
	}
	return nil
}

func (m *Monitor) forward(from keyspace.PeerID, relay *Relay) {
	if relay.From != from {
		return // a relay has one hop, which prevents loops
	}
	m.host.Transmit(relay.To, relay)
	if ping, ok := relay.Message.(*Ping); !ok || ping.Pong {
		return
	}
	p := m.touchPeer(relay.To)
	if !slices.Contains(p.requesters, from) {
		p.requesters = append(p.requesters, from)
	}
	if p.suspected || p.via != "" || p.probe != nil && p.probe.directFailed {
		m.sendNacks(p)
	} else {
		m.startProbe(p)
	}
}

// replyVia routes messages to id through the relay via, which id used, while it probes the direct link.
func (m *Monitor) replyVia(id, via keyspace.PeerID) {
	if id == m.loop.Self {
		return
	}
	if p := m.touchPeer(id); p.via == "" && !p.suspected && (!p.answered || m.loop.Since(p.lastDirectAckAt) > directAckTTL) {
		p.via = via
		m.startProbe(p)
	}
}
