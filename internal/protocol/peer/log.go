package peer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/keyspace"
)

// The view changes of one event make one line in the log.
const logDelay = time.Second

// A loggedState is the last logged summary of this peer's views.
type loggedState struct {
	replicaPeers []keyspace.PeerID
	held         string
	blocked      string // empty while every arc is available
	faultCount   int
	degraded     bool
	recovering   bool // the faults have ended, but the copies are not yet restored
	readOnly     bool
	copying      bool
	copied       int64
}

// logPeerState logs a change in the health of peer, and counts Peer.Suspicions.
func (p *Peer) logPeerState(peer keyspace.PeerID, previous, state health.State) {
	log, inMemory := p.config.Log, p.config.Bootstrap.Memory
	status := p.Health.PeerStatus(peer)
	// status.Neighbor lags a join by up to one probe round.
	hasRole := slices.Contains(p.Table.ReplicaPeers(), peer)
	switch {
	case peer == p.Loop.Self && state.IsDiskFault():
		log.Warn().Str("state", state.Describe(inMemory)).Msg("moving this peer's copies to other peers")
	case peer == p.Loop.Self && state == health.StateUp && !previous.IsDeparting():
		log.Info().Msg("this peer can store copies again")
	case peer == p.Loop.Self, previous == health.StateUnknown, !status.Neighbor && !hasRole && previous != health.StateSuspected:
	case state == health.StateSuspected && status.Reported == health.StateLeaving && !hasRole:
		p.addRedundancy(p.addPeer(log.Info(), peer)).Msg("a peer has left")
	case state == health.StateSuspected && status.Reported.IsDeparting():
		p.addRedundancy(p.addPeer(log.Info(), peer).Str("cause", status.Cause)).Msg("a peer has stopped")
	case state == health.StateSuspected:
		p.Suspicions++
		p.addRedundancy(p.addPeer(log.Warn(), peer).Str("cause", status.Cause)).Msg("suspecting a peer")
	case previous == health.StateSuspected:
		event := p.addPeer(log.Info(), peer)
		if missing, found := p.Missing.Find(peer); found {
			event.Str("missing_since", formatUnixMilli(missing.Since))
		}
		event.Msg("a peer is back")
	case state.IsDiskFault():
		p.addPeer(log.Warn(), peer).Str("cause", state.Describe(inMemory)).Msg("serving without a peer")
	case previous.IsDiskFault() && state == health.StateUp:
		p.addPeer(log.Info(), peer).Msg("a peer can store copies again")
	}
}

func (p *Peer) addPeer(event *zerolog.Event, peer keyspace.PeerID) *zerolog.Event {
	return event.Stringer("peer", peer).Str("addrs", p.formatAddresses(peer))
}

// addRedundancy adds the state of the arcs that this peer monitors.
func (p *Peer) addRedundancy(event *zerolog.Event) *zerolog.Event {
	redundancy := p.MeasureRedundancy()
	event.Str("live_copies", fmt.Sprintf("%d of %d", redundancy.FewestCopies, p.Membership.Copies))
	if redundancy.UnderReplicated > 0 {
		event.Str("under_replicated", formatPercent(redundancy.UnderReplicated))
	}
	if redundancy.Unavailable > 0 {
		event.Str("unavailable", formatPercent(redundancy.Unavailable))
	}
	return event
}

func (p *Peer) formatAddresses(peer keyspace.PeerID) string {
	return strings.Join(p.dialer.Addresses(peer), ",")
}

// describeFaults returns the sorted descriptions of the missing, full and slow members.
func (p *Peer) describeFaults() (faults []string) {
	for _, missing := range p.Missing.List() {
		faults = append(faults, fmt.Sprintf("%v at %s: %s", missing.ID, p.formatAddresses(missing.ID), missing.Cause))
	}
	for _, peer := range p.listDiskFaults() {
		faults = append(faults, fmt.Sprintf("%v at %s: %s", peer, p.formatAddresses(peer), p.Health.State(peer).Describe(p.config.Bootstrap.Memory)))
	}
	slices.Sort(faults)
	return faults
}

func formatUnixMilli(unixMilli int64) string {
	return time.UnixMilli(unixMilli).UTC().Format(time.RFC3339)
}

func formatPercent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func (p *Peer) logViewSummary() {
	previous, now := p.loggedState, loggedState{replicaPeers: p.Table.ReplicaPeers(), copied: p.loggedState.copied}
	var held, blocked float64
	for _, arcView := range p.Table.MonitoredArcs() {
		if arcView.View.IsHolder(p.Table.Self) {
			held += arcView.Arc.Share()
		}
		if p.isUnavailable(arcView.View) {
			blocked += arcView.Arc.Share()
			now.blocked = formatPercent(blocked)
		}
		now.copying = now.copying || len(arcView.View.Learners) > 0
	}
	descriptions := p.describeFaults()
	faults := strings.Join(descriptions, "; ")
	now.held, now.faultCount, now.degraded = formatPercent(held), len(descriptions), p.IsDegraded()
	if (previous.degraded || previous.recovering) && !now.degraded {
		// A ring with fewer peers than copies stays under-replicated.
		attainableCopies := min(p.Membership.Copies, len(now.replicaPeers)+1)
		redundancy := p.MeasureRedundancy()
		now.recovering = redundancy.UnderReplicated > 0 && (now.copying || redundancy.FewestCopies < attainableCopies)
		if !now.recovering {
			p.addRedundancy(p.config.Log.Info()).Int("faulty_peers", now.faultCount).Msg("the ring is no longer degraded")
		}
	}
	if previous.blocked != "" && now.blocked == "" {
		p.config.Log.Info().Msg("keys are available again")
	}
	awaited := p.Replica.Owner.AwaitedForWrites()
	now.readOnly = len(awaited) > 0 && !p.Reconciler.IsDraining()
	if previous.readOnly && len(awaited) == 0 {
		p.config.Log.Info().Msg("accepting writes again")
	}
	switch {
	case now.readOnly && now.blocked == "":
		if !previous.readOnly {
			p.config.Log.Warn().Interface("awaited", awaited).Str("faults", faults).Msg("rejecting writes, which would reach fewer disks than --min-copies")
		}
	case now.blocked != "":
		if now.blocked != previous.blocked {
			p.config.Log.Warn().Str("share", now.blocked).Interface("awaited", p.MeasureRedundancy().Awaited).Str("faults", faults).
				Msg("keys are unavailable; rondo ring shows the next step")
		}
	case now.degraded:
		if !previous.degraded || previous.blocked != "" || previous.readOnly || now.faultCount != previous.faultCount {
			p.addRedundancy(p.config.Log.Warn()).Str("faults", faults).Bool("copying", now.copying).Msg("the ring is degraded")
		}
	case now.copying && !previous.copying:
		p.config.Log.Info().Msg("copying keys")
	case now.copying, len(p.Table.MonitoredArcs()) == 0:
	case previous.copying || now.held != previous.held || !slices.Equal(now.replicaPeers, previous.replicaPeers):
		now.copied = p.Replica.Follower.KeysCopied
		p.config.Log.Info().Str("holds", now.held).Int("neighbours", len(now.replicaPeers)).
			Int64("keys_received", now.copied-previous.copied).Msg("all copies are in place")
	}
	p.loggedState = now
}
