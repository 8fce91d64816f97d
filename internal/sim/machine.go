package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/feature"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store/memstore"
)

// A Machine runs one peer or client across restarts. Its name is also its address.
type Machine struct {
	Name string
	ID   keyspace.PeerID
	// Seeds is the --bootstrap of its command line: names of machines, or from World.AddName.
	Seeds []string
	// Memory is the --memory of its command line.
	Memory bool
	// DisabledFeatures makes its next start act like a version that lacks them.
	DisabledFeatures feature.Set
	// SyncTime, if not zero, replaces the world's for this disk.
	SyncTime time.Duration
	// StartErr is the error with which its last start ended, if any.
	StartErr error

	world        *World
	process      *process // nil while it is down
	client       bool
	unresponsive bool // it is down, and drops connection attempts silently
	gone         bool // it has left, or is destroyed
	left         bool // its leave has succeeded
	full         bool // forces the disk to be full regardless of usage
	// capacity, if not zero, is the number of bytes above which the disk is full.
	capacity int64
	// mayFoundSecondRing says that it has lost its disk, has no seed but itself, and may start while no member can reach it.
	mayFoundSecondRing bool
	known              []keyspace.PeerID
	weight             float64

	store  *memstore.Store
	synced *memstore.Store // what a power cut would leave, while that differs
	rate   float64
	skew   time.Duration
}

// AddPeer starts a new peer that bootstraps from seeds. Without any it founds the ring.
func (w *World) AddPeer(seeds ...*Machine) *Machine { return w.AddWeighted(1, seeds...) }

// AddWeighted is AddPeer for a peer that should hold that many shares.
func (w *World) AddWeighted(weight float64, seeds ...*Machine) *Machine {
	m := w.AddMachine()
	m.weight, m.Seeds = weight, addressesOf(seeds)
	m.Start()
	return m
}

// AddMachine returns a machine for a peer, with an empty disk. It is not started.
func (w *World) AddMachine() *Machine { return w.addMachine("p") }

// AddClient starts a client that dials the seeds.
func (w *World) AddClient(seeds ...*Machine) *Machine {
	m := w.addMachine("c")
	m.client = true
	for _, seed := range seeds {
		m.addContacts(seed.ID)
	}
	m.Start()
	return m
}

func (w *World) addMachine(prefix string) *Machine {
	spread := func() float64 { return 2*w.rand.Float64() - 1 }
	m := &Machine{
		Name: fmt.Sprint(prefix, len(w.Machines)), ID: w.newID(), Memory: w.Memory, world: w, weight: 1,
		store: memstore.New(0), rate: 1 + w.Drift*spread(), skew: time.Duration(float64(w.Skew) * spread()),
	}
	w.Machines, w.byID[m.ID] = append(w.Machines, m), m
	return m
}

func addressesOf(machines []*Machine) (addresses []string) {
	for _, m := range machines {
		addresses = append(addresses, m.Name)
	}
	return addresses
}

// addContacts stands in for the saved address book.
func (m *Machine) addContacts(peers ...keyspace.PeerID) {
	for _, id := range peers {
		if id != m.ID && !slices.Contains(m.known, id) {
			m.known = append(m.known, id)
		}
	}
}

// Peer returns the running peer, or nil.
func (m *Machine) Peer() *peer.Peer {
	if m.process == nil {
		return nil
	}
	return m.process.peer
}

// exit ends the process once the present step is over.
func (p *process) exit(then func()) {
	p.world.After(0, func() {
		if p.process == p {
			p.Kill()
			then()
		}
	})
}

// Kill ends the process at once. Others see its connections break.
func (m *Machine) Kill() {
	if m.process == nil {
		return
	}
	m.world.tracef("%s exits", m.Name)
	id := m.ID
	m.halt()
	for _, other := range m.world.Machines {
		if m.world.links[[2]*Machine{other, m}] != nil {
			m.world.getLink(m, other).notifyBroken(id)
		}
	}
}

// CutPower ends the process without closing its connections.
func (m *Machine) CutPower() {
	if m.process != nil {
		m.world.tracef("%s loses power", m.Name)
		m.halt()
		m.unresponsive = true
	}
}

// halt ends the process, and discards an unsynced commit with probability 0.5.
func (m *Machine) halt() {
	p := m.process
	if p.peer != nil {
		m.addContacts(p.peer.Neighbors()...)
	}
	if m.synced != nil && m.world.chance(0.5) {
		m.store = m.synced
	}
	m.process, m.synced = nil, nil
	if p.client != nil {
		p.client.CancelCalls()
	}
	if m.Memory && !m.client {
		m.Wipe()
	}
}

// Stop is Ctrl-C. It calls stopped once the process has ended.
func (m *Machine) Stop(stopped func()) {
	if p := m.beginDrain("stopping", m.Memory); p != nil {
		p.step(peer.Stop{Done: func(error) { p.exit(stopped) }})
	}
}

// Leave hands over the peer's copies and ends it permanently, unless no peer can take them.
func (m *Machine) Leave() {
	if p := m.beginDrain("leaving", true); p != nil {
		p.step(peer.Leave{Done: func(err error) {
			if err == nil {
				p.exit(func() { m.gone, m.left = true, true })
			}
		}})
	}
}

// beginDrain returns the process, or nil unless it runs a peer that is not draining yet.
func (m *Machine) beginDrain(action string, permanent bool) *process {
	if m.Peer() == nil || m.Peer().Reconciler.IsDraining() {
		return nil
	}
	m.world.tracef("%s is %s", m.Name, action)
	if permanent {
		m.world.checker.leaving[m.ID] = true
	}
	return m.process
}

// Replace gives the machine, which must be down, another disk. It keeps its peer ID.
func (m *Machine) Replace(disk *memstore.Store) {
	m.world.tracef("%s gets another disk", m.Name)
	m.world.checker.lost[m.storeID()] = true
	m.store = disk
}

// Wipe deletes the data directory of a machine that is down, and with it the peer ID and the address book.
func (m *Machine) Wipe() {
	m.Replace(memstore.New(0))
	m.ID, m.known = m.world.newID(), nil
	m.world.byID[m.ID] = m
}

// Destroy ends the machine, and its disk, permanently.
func (m *Machine) Destroy() {
	m.Kill()
	m.Replace(memstore.New(0))
	m.gone = true
}

func (m *Machine) storeID() uint64 {
	if p := m.Peer(); p != nil {
		return p.Table.Self.Store
	}
	membership, _ := peer.LoadMembership(m.store) // it was readable before
	return membership.Store
}

// Snapshot returns a copy of what is safely on the disk.
func (m *Machine) Snapshot() *memstore.Store { return m.durable().Clone() }

// newClone returns another machine with a copy of this one's data directory. It is not in World.Machines, so it can only dial.
func (m *Machine) newClone() *Machine {
	return &Machine{Name: "clone", ID: m.ID, Seeds: m.Seeds, world: m.world, store: m.Snapshot(), known: m.known, rate: 1}
}

func (m *Machine) durable() *memstore.Store {
	if m.synced != nil {
		return m.synced
	}
	return m.store
}

// SetFull fills the disk, or frees it.
func (m *Machine) SetFull(full bool) {
	m.world.tracef("%s has a full disk: %v", m.Name, full)
	m.full = full
	m.reportSpace()
}

// SetCapacity makes the disk full whenever it holds more than that many bytes of keys and values.
func (m *Machine) SetCapacity(bytes int64) {
	m.world.tracef("%s has space for %d bytes", m.Name, bytes)
	m.capacity = bytes
	m.reportSpace()
}

func (m *Machine) isFull() bool {
	if m.full || m.capacity == 0 {
		return m.full
	}
	usage, _ := m.store.Usage(keyspace.Arc{}) // it cannot fail
	return usage.Bytes > m.capacity
}

func (m *Machine) reportSpace() {
	if p := m.process; p != nil {
		p.step(peer.DiskSpace{Full: m.isFull()})
	}
}

// Pause freezes the process for a while. In a suspend its monotonic clock stops too.
func (m *Machine) Pause(d time.Duration, suspend bool) {
	p := m.process
	if p == nil || p.paused {
		return
	}
	m.world.tracef("%s pauses for %v (suspend: %v)", m.Name, d, suspend)
	p.paused = true
	m.world.After(d, func() {
		p.paused = false
		if suspend {
			p.startedAt += d
		}
		// Timers and messages wake in no particular order.
		timersFirst := m.world.chance(0.5)
		if timersFirst {
			p.tick()
		}
		for len(p.backlog) > 0 && p.process == p {
			event := p.backlog[0]
			p.backlog = p.backlog[1:]
			p.step(event)
		}
		p.tick()
	})
}
