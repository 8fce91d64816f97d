package sim

import (
	"strings"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/keyspace"
)

func (m *Machine) String() string { return m.Name }

// withNames replaces peer IDs with the names of their machines.
func (w *World) withNames(text string) string {
	for id, m := range w.byID {
		name := m.Name
		if id != m.ID {
			name = "former-" + name
		}
		text = strings.ReplaceAll(text, id.String(), name)
	}
	return text
}

// logger returns a logger that writes to the trace.
func (p *process) logger() zerolog.Logger {
	if p.world.Trace == nil {
		return zerolog.Nop()
	}
	return zerolog.New(zerolog.ConsoleWriter{Out: traceWriter{p.Machine}, NoColor: true, PartsOrder: []string{zerolog.MessageFieldName}})
}

type traceWriter struct{ *Machine }

func (s traceWriter) Write(line []byte) (int, error) {
	s.world.tracef("%s: %s", s.Name, strings.TrimSpace(string(line)))
	return len(line), nil
}

// traceState appends each peer's state to the trace of a failure.
func (w *World) traceState() {
	if w.Trace == nil {
		return
	}
	for _, m := range w.Peers() {
		p := m.Peer()
		for _, other := range p.Health.Peers() {
			if s := p.Health.PeerStatus(other); s.State != health.StateUp || s.Via != "" {
				w.tracef("%s sees %+v", m.Name, s)
			}
		}
		report := p.Report()
		for _, at := range report.Pointers {
			w.tracef("%s at %x follows %v, and precedes %v", m.Name, at.Point[:4], at.Predecessor.Peer, keyspace.DistinctPeers(at.Successors))
		}
		for _, arcView := range report.ArcViews {
			w.tracef("%s has for %v %v", m.Name, arcView.Arc, arcView.View)
		}
	}
}

func (w *World) traceOptions() {
	w.tracef("%d copies, %d positions a peer; messages take %v and syncs %v", w.Copies, w.Positions, w.Delay, w.Sync)
	w.tracef("min-copies %d, memory mode %v", w.MinCopies, w.Memory)
	w.tracef("loss %g, duplication %g, reordering %g; clocks drift by %g and differ by %v", w.Loss, w.Duplication, w.Reordering, w.Drift, w.Skew)
}
