package sim

import (
	"math/rand/v2"
	"slices"

	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// Start runs the machine's command line, unless it is running or gone.
func (m *Machine) Start() {
	if m.process != nil || m.gone {
		return
	}
	w := m.world
	w.tracef("%s starts", m.Name)
	p := &process{Machine: m, startedAt: w.now, nextTickAt: -1, incarnation: w.rand.Uint64()}
	m.process, m.unresponsive, m.StartErr = p, false, nil
	p.core = peer.NewCore(m.ID, rand.New(rand.NewPCG(w.rand.Uint64(), 0)), p, p.clock())
	if m.client {
		p.startClient()
		return
	}
	switch membership, err := peer.LoadMembership(p.store); {
	case err != nil:
		w.failf("%s cannot start: %w", m.Name, err)
	case membership.Peer != "":
		p.findDuplicate(func() { p.join(membership) })
	default:
		p.join(membership)
	}
}

func (m *Machine) isJoining() bool { return m.process != nil && m.process.client == nil }

func (p *process) startClient() {
	p.step(peer.Connect{})
	p.ring, p.client = p.world.ring, p.core.Client()
	p.step(peer.SetSeeds{Peers: p.known})
}

// findDuplicate calls onUnique outside the step, unless another process has the peer's ID.
func (p *process) findDuplicate(onUnique func()) {
	query := bootstrap.DuplicateQuery{Peer: p.ID, Incarnation: p.incarnation, Addresses: p.Addresses(p.ID)}
	for _, neighbor := range p.known[:min(len(p.known), 3)] {
		query.Neighbors = append(query.Neighbors, p.Addresses(neighbor)...)
	}
	p.step(peer.FindDuplicate{Query: query, Done: func(err error) {
		if err != nil {
			p.failStart(err)
		} else {
			p.world.After(0, onUnique)
		}
	}})
}

func (p *process) failStart(err error) {
	p.world.tracef("%s fails to start: %v", p.Name, err)
	p.exit(func() { p.StartErr = err })
}

func (p *process) join(membership peer.Membership) {
	w := p.world
	if p.process == p && w.byID[p.ID] != p.Machine {
		w.failf("%s runs with the identity of %s", p.Name, w.byID[p.ID].Name)
		return
	}
	p.listening = true
	p.step(peer.DiskSpace{Full: p.isFull()})
	p.step(peer.Join{Config: peer.Config{
		Store: p.store, Membership: membership, Known: slices.Clone(p.known),
		VNodes: w.Positions, Weight: p.weight, MaxLoad: w.MaxLoad, Chord: w.Chord, DisabledFeatures: p.DisabledFeatures, Log: p.logger(),
		Bootstrap: bootstrap.Config{
			Seeds: p.Seeds, Saved: membership.RingInfo(p.Memory), HasContacts: len(p.known) > 0,
			DefaultCopies: w.Copies, MinCopies: w.MinCopies, Memory: p.Memory, Log: p.logger(),
			// A single first peer acts as if on port 0, so that most tests skip bootstrap.ListenPeriod.
			FixedAddress: len(w.Machines) > 1,
		},
	}})
}

// Notify implements peer.Driver.
func (p *process) Notify(notification eventloop.Notification) {
	w := p.world
	switch n := notification.(type) {
	case peer.Started:
		p.onStarted(n)
	case peer.JoinFailed:
		p.failStart(n.Err)
	case peer.Halted:
		if n.Err != nil {
			w.failf("%s cannot start: %w", p.Name, n.Err)
		}
		p.exit(func() {})
	case recovery.ViewForced:
		w.checker.checkForced(n.ArcView)
	case recovery.CopyCompleted:
		if p.ring == w.ring {
			p.peer.Loop.Disk.Sync(func() { w.checker.checkCompleteCopy(p, n.ArcView) })
		}
	case view.Changed:
		w.checker.checkLearned(p, n.ArcView)
	}
}

func (p *process) onStarted(started peer.Started) {
	w := p.world
	p.peer, p.client = p.core.Peer(), p.core.Client()
	p.ring = p.peer.Membership.Ring
	p.addContacts(started.Known...)
	w.checker.checkJoinedRing(p, started.Founded)
	for _, arcView := range p.peer.Table.Local().Select(keyspace.Arc{}, view.Any) {
		w.checker.checkLearned(p, arcView)
	}
	for _, f := range p.early {
		if f.ring == p.ring {
			w.After(0, func() { p.receive(f) })
		}
	}
	p.early = nil
}
