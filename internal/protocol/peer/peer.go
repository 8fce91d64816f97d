package peer

import (
	"cmp"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/balancer"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/feature"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/locator"
	"github.com/rondo/rondo/internal/protocol/missing"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/internal/protocol/reconciler"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/rollback"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// ChordConfig returns the parameters of Chord for a ring with that many copies.
// Changes are pushed at once, so the periodic round can be slow.
func ChordConfig(copies int) chord.Config {
	return chord.Config{Successors: max(9, 2*copies), Interval: 2 * time.Second, Timeout: 500 * time.Millisecond, Fingers: 1, IdleRounds: quiescentRounds}
}

// DefaultMinCopies keeps an acknowledged write from being on one disk only.
const DefaultMinCopies = 2

// A Config describes a Peer.
type Config struct {
	// Store has the peer's saved state. The core reads it directly only while it starts a peer.
	Store store.Reader
	// Membership is what LoadMembership returns for Store.
	Membership Membership
	// Known lists the ring's peers whose addresses the driver has saved.
	Known []keyspace.PeerID
	// VNodes, Weight and MaxLoad decide the peer's positions: see package placement.
	VNodes    int
	Weight    float64
	MaxLoad   float64
	Bootstrap bootstrap.Config
	Chord     chord.Config
	// DisabledFeatures makes the peer act like a version that lacks them.
	DisabledFeatures feature.Set
	Log              zerolog.Logger
}

// A Peer is a member of a ring.
type Peer struct {
	Client
	Membership Membership
	Ring       *chord.Ring
	Replica    *replica.Replica
	Reconciler *reconciler.Reconciler
	Balancer   *balancer.Balancer
	Inviter    *bootstrap.Inviter
	Recovery   *recovery.Coordinator
	Missing    *missing.Tracker
	// Suspicions counts the neighbors that failed without announcing a stop.
	Suspicions int64

	config      Config
	dialer      bootstrap.Dialer
	known       []keyspace.PeerID // see Started.Known
	acceptor    *view.Acceptor
	proposer    *view.Proposer
	gossip      *view.Gossip
	history     *recovery.History
	participant *recovery.Participant
	detector    *rollback.Detector

	record          *eventloop.Record // of Membership
	membershipSaved bool
	readiness       readinessState
	barrier         startupBarrier
	joining         []keyspace.PeerID // peers to join through; the first is in use
	logTask         *eventloop.Task
	loggedState     loggedState
	toSelf          []any
	loopback        *eventloop.Task
}

// newPeer loads a peer from config.Store. It sends nothing until start.
func newPeer(l *eventloop.Loop, driver Driver, config Config, membership Membership, known []keyspace.PeerID) (*Peer, error) {
	p := &Peer{Loop: l, Membership: membership, config: config, dialer: loopDialer{driver, l}, known: known}
	p.logTask, p.loopback = l.NewTask(p.logViewSummary), l.NewTask(p.deliverToSelf)
	saved, err := p.loadViews()
	if err != nil {
		return nil, err
	}
	p.Health = health.New(l, p.Membership.Store, feature.All&^config.DisabledFeatures, healthHost{driver, p})
	p.detector, err = rollback.New(l, p.Membership.Store, saved.checkpoints, config.Bootstrap.Memory)
	if err != nil {
		return nil, err
	}
	p.Replica, err = replica.New(replica.Dependencies{
		Loop: l, Table: p.Table, Health: p.Health, History: p.history,
		Copies: p.Membership.Copies, MinCopies: p.minCopies(), Volatile: config.Bootstrap.Memory, HasNewStoreID: !p.membershipSaved,
	}, saved.pages)
	if err != nil {
		return nil, err
	}
	p.Missing, err = missing.Load(missing.Dependencies{
		Loop: l, Table: p.Table, Health: p.Health, Addresses: p.dialer.Addresses, Volatile: config.Bootstrap.Memory,
	}, config.Store)
	if err != nil {
		return nil, err
	}
	p.assembleRouting()
	p.assembleViewChanges()
	return p, nil
}

func (p *Peer) minCopies() int {
	return min(cmp.Or(p.config.Bootstrap.MinCopies, DefaultMinCopies), p.Membership.Copies)
}

func (p *Peer) assembleRouting() {
	l := p.Loop
	rules := placement.Config{Copies: p.Membership.Copies, VNodes: p.config.VNodes, MaxLoad: p.config.MaxLoad}
	if positions := rules.Positions(p.config.Weight); positions != p.Membership.Positions {
		p.Membership.Positions, p.Membership.Candidates = positions, nil
	}
	points := []keyspace.Point{l.Self.Candidate(0)}
	for _, candidate := range p.Membership.Candidates {
		if candidate != 0 {
			points = append(points, l.Self.Candidate(candidate))
		}
	}
	p.Ring = chord.New(chordEnv{p}, cmp.Or(p.config.Chord, ChordConfig(p.Membership.Copies)), l.Self, points, l.NewID()>>1)
	p.Locator = locator.New(l, p.Table, p.Health, p.Ring)
	p.Router = router.New(l, p.Table, p.Health, p.Locator)
	p.Txns = txn.New(l, p.Table, p.Health, p.Router)
	p.Inviter = bootstrap.NewInviter(l, p.dialer, p, p.RingInfo(), p.config.Bootstrap.Seeds)
	p.Balancer = balancer.New(balancer.Dependencies{
		Loop: l, Ring: p.Ring, Health: p.Health, Log: p.config.Log, Placement: rules, Weight: p.config.Weight,
		Candidates: p.Membership.Candidates, Host: balancerHost{p},
	})
}

func (p *Peer) assembleViewChanges() {
	l, log := p.Loop, p.config.Log
	p.acceptor, p.proposer, p.gossip = view.NewAcceptor(l, p.Table), view.NewProposer(l, p.Table), view.NewGossip(l, p.Table)
	p.Reconciler = reconciler.New(reconciler.Dependencies{
		Loop: l, Table: p.Table, Proposer: p.proposer, Gossip: p.gossip, Health: p.Health, Ring: p.Ring, Locator: p.Locator,
		Replication: replicationState{p.Replica}, History: p.history, Log: log,
		Copies: p.Membership.Copies, MinCopies: p.minCopies(), Volatile: p.config.Bootstrap.Memory,
	})
	p.Recovery = &recovery.Coordinator{Loop: l, Proposer: p.proposer, Health: p.Health, MinCopies: p.minCopies(), Log: log}
	p.participant = &recovery.Participant{Loop: l, Table: p.Table, Acceptor: p.acceptor, History: p.history, Topology: p, Log: log}
}

// start joins the ring. A founder first gives itself the ring's first view.
func (p *Peer) start(founded bool) {
	l := p.Loop
	if founded {
		self := []view.ReplicaID{p.Table.Self}
		p.Table.Learn(view.ArcView{View: &view.View{Epoch: view.ClockEpoch(l.Now()), Holders: self, Voters: self}})
	}
	l.Disk.Sync(func() {
		p.membershipSaved = true
		p.Inviter.Start()
	})
	known := slices.Concat(p.known, p.Table.ReplicaPeers())
	if len(known) == 0 && !p.Balancer.IsPlaced() {
		p.Balancer.Place("", func() {})
	}
	p.initBarrier(known)
	l.Every(mergeCheckInterval, p.checkRingMerge)
	for _, peer := range known {
		p.JoinVia(peer)
	}
}

// cancelOperations ends the peer's calls, and its forget with err.
func (p *Peer) cancelOperations(err error) {
	p.CancelCalls()
	p.Recovery.Abort(err)
}

// IsReady reports whether the peer is in its ring and can take requests.
func (p *Peer) IsReady() bool {
	return p.barrier.open && (!p.Ring.IsAlone() && p.Balancer.IsPlaced() || p.Replica.Owner.IsServing(keyspace.Arc{}))
}

// CanServe reports whether IsReady is true, and some arc that includes the peer is available.
func (p *Peer) CanServe() bool {
	return p.IsReady() && slices.ContainsFunc(p.Table.LocalArcs(), func(arcView view.ArcView) bool { return !p.isUnavailable(arcView.View) })
}

func (p *Peer) isUnavailable(v *view.View) bool {
	return len(p.Reconciler.PlanInput(v).MissingForService()) > 0
}
