package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
)

// An operator deploys a ring, and then runs procedures on it while the nemesis causes faults.
// Its methods run the world until they are done.
type operator struct {
	*World
	nemesis    *nemesis
	load       *Workload
	procedures int
	// diskReplaced says that a disk was wiped or restored, and that the ring may not have noticed yet.
	diskReplaced bool
	filled       bool
	forgotten    []keyspace.PeerID
}

func coldKey(i int) string { return fmt.Sprint("cold", i) }

// deploy starts the peers as the README does, or with one full bootstrap list, and then the clients.
func (o *operator) deploy() error {
	peers := pick(o.rand, 1, 2, 3, 3, 3, 4, 5, 5, 6, 7)
	if o.chance(0.6) {
		o.deployFromFirstPeer(peers)
	} else {
		o.deployWithFullList(peers)
	}
	if o.chance(0.7) {
		_ = o.WaitForConvergence(convergenceTimeout) // it fails the world
	}
	o.AddClient(o.Peers()...)
	o.load = &Workload{
		Clients: 2 + o.rand.IntN(4), Keys: 1 + o.rand.IntN(4), Pause: o.sampleDuration(10*time.Millisecond, 60*time.Millisecond),
		TxnClients: 2 + o.rand.IntN(3), TxnKeys: 2 + o.rand.IntN(5), CancelChance: pick(o.rand, 0, 0.05, 0.3),
		PickMachine: func() *Machine { return pick(o.rand, o.Machines...) },
	}
	o.load.Start(o.World)
	return o.failure
}

func (o *operator) deployFromFirstPeer(peers int) {
	first := o.AddPeer()
	o.writeColdKeys(first, 1)
	for range peers - 1 {
		o.AddPeer(first)
	}
}

// deployWithFullList gives each peer all addresses in an order of its own, or one name that
// resolves late. Some peers restart before the ring exists, with their disk or without.
func (o *operator) deployWithFullList(peers int) {
	const name = "ring.example"
	machines, useName := make([]*Machine, peers), o.chance(0.5)
	for i := range machines {
		machines[i] = o.AddMachine()
	}
	o.After(o.sampleDuration(time.Millisecond, 2*time.Second), func() { o.AddName(name, machines...) })
	for _, m := range machines {
		order := slices.Clone(machines)
		o.shuffle(order)
		m.Seeds = addressesOf(order)
		if useName {
			m.Seeds = []string{name}
		}
		o.After(o.sampleDuration(time.Millisecond, time.Second), m.Start)
	}
	for range o.rand.IntN(3) {
		o.Run(o.sampleDuration(100*time.Millisecond, 1500*time.Millisecond))
		if m := pick(o.rand, machines...); m.process != nil && (!o.Memory || o.ring == 0) {
			m.Kill()
			if o.ring == 0 && o.chance(0.5) {
				m.Wipe()
			}
			o.After(o.sampleDuration(time.Millisecond, time.Second), m.Start)
		}
	}
	if o.waitUntil("one ring to form", func() bool { return len(o.Peers()) == peers }) {
		o.writeColdKeys(machines[0], 1)
	}
}

func (o *operator) waitUntil(what string, done func() bool) bool {
	if !o.RunUntil(convergenceTimeout, done) {
		o.failf("the operator timed out waiting for %s", what)
	}
	return o.failure == nil
}

// writeColdKeys puts or deletes that share of the cold keys, and waits briefly for the replies.
func (o *operator) writeColdKeys(through *Machine, share float64) {
	pending := 0
	for i := range coldKeys {
		if !o.chance(share) {
			continue
		}
		op := history.Op{Kind: history.Put, Key: coldKey(i), Value: fmt.Sprint("written at ", o.now)}
		if i%2 == 1 && share < 1 && o.chance(0.7) {
			op.Kind, op.Value = history.Delete, ""
		}
		pending++
		through.Do(op, func(history.Op) { pending-- })
	}
	o.RunUntil(100*time.Millisecond+4*(o.Delay+o.Sync), func() bool { return pending == 0 })
}

func (o *operator) changeColdKeys() {
	if peers := o.Peers(); len(peers) > 0 {
		o.writeColdKeys(pick(o.rand, peers...), 0.3)
	}
}

func (o *operator) run() {
	procedures := []func(){o.wipe, o.forgetCrashed, o.fillDisk, o.joinInWrongMode}
	if !o.Memory {
		procedures = append(procedures, o.stopInTurn, o.stopInTurn, o.stopTogether, o.forgetStopped, o.forgetStopped, o.stopAndCrash, o.restore, o.clone)
	}
	for range pick(o.rand, 1, 1, 1, 2) {
		o.Run(o.sampleDuration(20*time.Millisecond, time.Second))
		if o.failure == nil {
			o.procedures++
			pick(o.rand, procedures...)()
		}
	}
}

// repair starts every machine that is down, and waits for the ring to settle. The nemesis must be stopped.
func (o *operator) repair() {
	deadline := o.now + 3*convergenceTimeout
	for down := true; down && o.failure == nil; {
		if o.now > deadline {
			o.failf("some peer is still down, full or without a seed")
		}
		o.startAll()
		if o.filled {
			o.freeSpace()
		}
		// A peer may have been stopping, and an unacknowledged filler may have arrived late.
		needsRepair := func(m *Machine) bool { return !m.gone && (m.process == nil || m.isFull() || o.lacksSeeds(m)) }
		o.waitForConvergenceUnless(convergenceTimeout, func() bool { return slices.ContainsFunc(o.Machines, needsRepair) })
		down = slices.ContainsFunc(o.Machines, needsRepair)
	}
	o.diskReplaced = false
}

// startAll starts every machine that is down. It corrects the seeds of one that has yet to
// join, and introduces those that have no view, as all the peers that they knew may be gone.
func (o *operator) startAll() {
	for _, m := range o.Machines {
		m.Start()
	}
	o.RunUntil(callTimeout, func() bool {
		return !slices.ContainsFunc(o.Machines, func(m *Machine) bool { return m.isJoining() && m.storeID() != 0 })
	})
	members := o.Peers()
	for _, m := range o.Machines {
		if m.StartErr != nil {
			o.failf("%s cannot start: %w", m.Name, m.StartErr)
		}
		if o.lacksSeeds(m) && len(members) > 0 {
			m.Kill()
			m.Seeds = addressesOf(members)
			m.Start()
		}
	}
	for _, m := range members {
		if p := m.process; len(p.peer.Table.LocalArcs()) == 0 || o.checker.forgetting {
			for _, member := range members {
				p.step(peer.JoinVia{Peer: member.ID})
			}
		}
	}
}

// lacksSeeds reports whether m is waiting to join, and none of its seeds is a running member.
func (o *operator) lacksSeeds(m *Machine) bool {
	return m.isJoining() && m.storeID() == 0 && len(m.Seeds) > 0 && !slices.ContainsFunc(o.Peers(), m.hasSeed)
}

func (m *Machine) hasSeed(other *Machine) bool {
	return slices.ContainsFunc(m.Seeds, func(seed string) bool { return seed == other.Name || slices.Contains(m.world.names[seed], other) })
}

// withoutFaults runs f in a settled ring, with the nemesis and the loss of messages suspended.
func (o *operator) withoutFaults(f func()) {
	loss := o.Loss
	o.Loss = 0
	o.nemesis.stop()
	o.load.pause()
	o.repair()
	o.load.resume()
	if o.failure == nil {
		f()
	}
	o.Loss = loss
	o.nemesis.start()
}

// startInAnyOrder starts machines one by one. In between, any subset of them is running.
func (o *operator) startInAnyOrder(machines []*Machine) {
	machines = slices.Clone(machines)
	o.shuffle(machines)
	for _, m := range machines {
		m.Start()
		o.Run(o.sampleDuration(time.Millisecond, 700*time.Millisecond))
	}
}
