package peer

import (
	"slices"
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// These types give each component the part of a Peer that it depends on.

type chordEnv struct{ *Peer }

func (e chordEnv) Send(to keyspace.PeerID, message chord.Message) { e.send(to, message) }
func (e chordEnv) After(d time.Duration, f func())                { e.Loop.After(d, f) }
func (e chordEnv) Jitter(d time.Duration) time.Duration           { return e.Loop.Jitter(d) }
func (e chordEnv) IsSuspected(peer keyspace.PeerID) bool          { return e.Health.IsSuspected(peer) }
func (e chordEnv) Probe(peer keyspace.PeerID)                     { e.Health.Probe(peer) }
func (e chordEnv) Changed()                                       { e.Loop.Publish(ringChanged{}) }

type healthHost struct {
	Driver
	peer *Peer
}

func (h healthHost) Neighbors() []keyspace.PeerID { return h.peer.Neighbors() }
func (h healthHost) Gossip(to keyspace.PeerID, pong bool) []any {
	return h.peer.collectGossip(to, pong)
}

type balancerHost struct{ *Peer }

func (h balancerHost) SaveCandidates(candidates []int) {
	h.Membership.Candidates = candidates
	h.record.Save()
}

func (h balancerHost) IsTransferring() bool {
	return slices.ContainsFunc(h.Table.LocalArcs(), func(arcView view.ArcView) bool { return len(arcView.View.Learners) > 0 })
}

type replicationState struct{ *replica.Replica }

func (s replicationState) NeedsEpoch(arcView view.ArcView) bool { return s.Owner.NeedsEpoch(arcView) }
func (s replicationState) IsCopied(arcView view.ArcView) bool   { return s.Transfers.IsCopied(arcView) }
