package replica

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const (
	// A replica that grants a lease will not write as the owner of a later epoch for grantDuration. The
	// holder relies on it for leaseDuration from its request. The difference tolerates 8% clock drift.
	grantDuration = 250 * time.Millisecond
	leaseDuration = 230 * time.Millisecond
	// A read renews a lease of this age, so that a steady read load never blocks.
	renewAfter = leaseDuration / 2
	// Timeout of a lease round, in addition to the round-trip times.
	leaseRoundTimeout = 500 * time.Millisecond
)

// Leases are the read leases that this peer holds.
type Leases struct {
	*env
	byArc keyspace.Map[*lease]
}

// A lease is a holder's cached confirmation that all other data replicas are in its epoch.
type lease struct {
	view.ArcView
	others      []view.ReplicaID
	requestedAt eventloop.Time
	valid       bool
	round       *leaseRound
	queued      []func(bool) // reads that arrived after the current round started
}

type leaseRound struct {
	id          uint64
	requestedAt eventloop.Time
	missing     []view.ReplicaID
	waiters     []func(bool)
}

func (l *lease) isValidAt(now eventloop.Time) bool {
	return len(l.others) == 0 || l.valid && now.Before(l.requestedAt.Add(leaseDuration))
}

// check returns the epoch in which this peer may serve reads of p, or zero, and whether the
// caller should call Renew. It has no side effects.
func (ls *Leases) check(p keyspace.Point, now eventloop.Time) (epoch uint64, renew bool) {
	l := ls.byArc.At(p)
	if l == nil || !l.isValidAt(now) {
		return 0, false
	}
	return l.View.Epoch, len(l.others) > 0 && l.round == nil && !now.Before(l.requestedAt.Add(renewAfter))
}

// Renew starts a lease round for p if this peer is a holder and none is in progress.
func (ls *Leases) Renew(p keyspace.Point) {
	if l := ls.getOrCreate(p); l != nil && l.round == nil && len(l.others) > 0 {
		ls.startRound(l)
	}
}

func (ls *Leases) getOrCreate(p keyspace.Point) *lease {
	leaseArc, l := ls.byArc.Run(p)
	if l != nil {
		return l
	}
	arc, v := ls.table.Local().Run(p)
	if !v.IsHolder(ls.self) {
		return nil
	}
	if !leaseArc.Whole() {
		// Adjacent arcs with equal views may have merged since their leases were created.
		ls.dropArc(arc)
	}
	l = &lease{Arc: arc, View: v}
	l.others = slices.DeleteFunc(v.DataReplicas(), func(m view.ReplicaID) bool { return m == ls.self })
	ls.byArc.Set(arc, l)
	return l
}

// confirmEpoch calls done(true) once this holder's epoch at p is known to have been current at some
// time since the call, or done(false) if the lease round fails.
func (ls *Leases) confirmEpoch(p keyspace.Point, done func(confirmed bool)) {
	l := ls.getOrCreate(p)
	if epoch, renew := ls.check(p, ls.loop.Now()); epoch != 0 {
		if renew {
			ls.startRound(l)
		}
		done(true)
		return
	}
	l.queued = append(l.queued, done)
	if l.round == nil {
		ls.startRound(l)
	}
}

func (ls *Leases) startRound(l *lease) {
	round := &leaseRound{id: ls.loop.NewID(), requestedAt: ls.loop.Now(), missing: slices.Clone(l.others), waiters: l.queued}
	l.round, l.queued = round, nil
	if slices.ContainsFunc(l.others, ls.isDown) {
		ls.failRound(l)
		return
	}
	for _, m := range l.others {
		ls.loop.Send(m.Peer, &LeaseRequest{Round: round.id, Arc: l.Arc, Epoch: l.View.Epoch})
	}
	maxRoundTrip := ls.health.MaxRoundTrip(view.PeerIDs(l.others))
	ls.loop.After(tickInterval+maxRoundTrip, func() {
		if l.round != round {
			return
		}
		for _, m := range round.missing {
			ls.health.Probe(m.Peer)
		}
		ls.loop.After(leaseRoundTimeout+maxRoundTrip, func() {
			if l.round == round {
				ls.failRound(l)
			}
		})
	})
}

// HandleLeaseResponse completes or fails the round that m answers.
func (ls *Leases) HandleLeaseResponse(from view.ReplicaID, m *LeaseResponse) {
	l := ls.byArc.At(m.Point)
	if l == nil || l.round == nil || l.round.id != m.Round {
		return
	}
	if !m.Granted {
		ls.loop.Send(from.Peer, &view.Update{ArcViews: []view.ArcView{l.ArcView}, Compare: true})
		ls.failRound(l)
		return
	}
	round := l.round
	round.missing = slices.DeleteFunc(round.missing, func(m view.ReplicaID) bool { return m == from })
	if len(round.missing) > 0 {
		return
	}
	l.round, l.requestedAt, l.valid = nil, round.requestedAt, true
	if l.isValidAt(ls.loop.Now()) {
		round.waiters, l.queued = append(round.waiters, l.queued...), nil
	} else if len(l.queued) > 0 {
		ls.startRound(l)
	}
	for _, done := range round.waiters {
		done(true)
	}
}

func (ls *Leases) failRound(l *lease) {
	if l.round == nil {
		return
	}
	waiters := slices.Concat(l.round.waiters, l.queued)
	l.round, l.queued = nil, nil
	for _, done := range waiters {
		done(false)
	}
}

func (ls *Leases) failRoundsWith(peer keyspace.PeerID) {
	for _, l := range ls.byArc.All() {
		if l != nil && slices.Contains(view.PeerIDs(l.others), peer) {
			ls.failRound(l)
		}
	}
}

func (ls *Leases) drop(l *lease) {
	if l != nil {
		ls.byArc.Set(l.Arc, nil)
		ls.failRound(l)
	}
}

func (ls *Leases) dropArc(arc keyspace.Arc) {
	for _, l := range ls.byArc.In(arc) {
		ls.drop(l)
	}
}

// revoke learns the newer view, which drops the leases of its arc, and confirms that to the grantor.
func (ls *Leases) revoke(grantor view.ReplicaID, newer view.ArcView) {
	ls.table.Learn(newer)
	// Sync first. Otherwise a crash could return this peer to the old epoch, where it might acquire a new
	// lease whose grant a delayed reply would delete.
	ls.loop.Disk.Sync(func() { ls.loop.Send(grantor.Peer, &LeaseRevocation{ArcView: newer, Done: true}) })
}
