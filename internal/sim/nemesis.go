package sim

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/peer"
)

const maxMachines = 10

// A nemesis injects faults of random duration. Each trial enables only some fault
// kinds, because a subset exposes bugs that the full set masks.
type nemesis struct {
	*World
	kinds        []func()
	meanInterval time.Duration
	faults       int
	recoveries   []*func() // each ends one fault, and is idempotent
	stopped      bool
	suspends     bool // enables suspends, and disables backward clock jumps: leases tolerate either, but not both
	generation   int  // counts the starts, so that a timer from before a stop does nothing
}

func newNemesis(w *World) *nemesis {
	n := &nemesis{World: w, meanInterval: w.sampleDuration(40*time.Millisecond, 700*time.Millisecond), suspends: w.chance(0.5)}
	kinds := []func(){n.pause, n.split, n.isolate, n.cutLink, n.reset, n.jumpClock, n.slowDisk, n.fillDisk, n.join, n.leave}
	if !w.Memory {
		// In memory each of these loses a copy, which only the operator does, where the promises cover it.
		kinds = append(kinds, n.crash, n.crash, n.crashMany, n.restart)
	}
	for len(n.kinds) == 0 {
		for _, kind := range kinds {
			if w.chance(0.35) {
				n.kinds = append(n.kinds, kind)
			}
		}
	}
	return n
}

func (n *nemesis) start() {
	n.stopped = false
	n.generation++
	n.scheduleFault(n.generation)
}

func (n *nemesis) scheduleFault(generation int) {
	n.After(time.Duration(n.rand.ExpFloat64()*float64(n.meanInterval)), func() {
		if n.stopped || n.generation != generation {
			return
		}
		if len(n.Peers()) > 0 {
			n.faults++
			pick(n.rand, n.kinds...)()
		}
		n.scheduleFault(generation)
	})
}

func (n *nemesis) stop() {
	n.stopped = true
	for _, end := range n.recoveries {
		(*end)()
	}
	n.recoveries = nil
}

func (n *nemesis) sampleFaultDuration() time.Duration {
	return n.sampleDuration(2*time.Millisecond, 3*time.Second)
}

func (n *nemesis) scheduleRecovery(end func()) {
	if n.stopped {
		end()
		return
	}
	once := new(func())
	*once = func() {
		*once = func() {}
		end()
	}
	n.recoveries = append(n.recoveries, once)
	n.After(n.sampleFaultDuration(), func() { (*once)() })
}

// pickTarget picks a peer, biased toward the holders of the workload key k0.
func (n *nemesis) pickTarget() *Machine {
	if m := pick(n.rand, n.Holders("k0")...); slices.Contains(n.Peers(), m) && n.chance(0.5) {
		return m
	}
	return pick(n.rand, n.Peers()...)
}

func (n *nemesis) machinesExcept(some ...*Machine) []*Machine {
	return slices.DeleteFunc(slices.Clone(n.Machines), func(m *Machine) bool { return slices.Contains(some, m) })
}

func (n *nemesis) crash() { n.crashMachine(n.pickTarget()) }

func (n *nemesis) crashMachine(m *Machine) {
	pick(n.rand, m.Kill, m.CutPower)()
	n.scheduleRecovery(m.Start)
}

func (n *nemesis) crashMany() {
	share := pick(n.rand, 0.4, 1)
	for _, m := range n.Peers() {
		if n.chance(share) {
			n.crashMachine(m)
		}
	}
}

func (n *nemesis) pause() { n.pickTarget().Pause(n.sampleFaultDuration(), n.suspends && n.chance(0.5)) }

func (n *nemesis) split() {
	side := slices.DeleteFunc(slices.Clone(n.Machines), func(*Machine) bool { return n.chance(0.5) })
	n.partition(side, n.machinesExcept(side...))
}

func (n *nemesis) isolate() {
	m := n.pickTarget()
	n.partition([]*Machine{m}, n.machinesExcept(m))
}

func (n *nemesis) cutLink() {
	m := n.pickTarget()
	n.partition([]*Machine{m}, []*Machine{pick(n.rand, n.machinesExcept(m)...)})
}

func (n *nemesis) partition(a, b []*Machine) {
	switch n.rand.IntN(4) {
	case 0:
		n.scheduleRecovery(n.Cut(a, b))
	case 1:
		n.scheduleRecovery(n.Cut(b, a))
	default:
		n.scheduleRecovery(n.Split(a, b))
	}
	// A firewall may reject packets instead of dropping them, which speeds up failure detection.
	if n.chance(0.4) {
		n.tracef("the connections across the cut break")
		for _, x := range a {
			for _, y := range b {
				n.failConnection(x, y)
				n.failConnection(y, x)
			}
		}
	}
}

// failConnection has a machine see its connection to another break, and the next dial fail.
func (n *nemesis) failConnection(m, other *Machine) {
	if p := m.process; p != nil && p.client != nil {
		for range 2 {
			n.After(n.sampleLatency(n.Delay), func() { p.step(peer.LinkFailure{Peer: other.ID}) })
		}
	}
}

func (n *nemesis) reset() {
	m := n.pickTarget()
	n.Reset(m, pick(n.rand, n.machinesExcept(m)...))
}

func (n *nemesis) jumpClock() {
	m, by := n.pickTarget(), n.sampleDuration(time.Millisecond, time.Hour)
	if !n.suspends && n.chance(0.5) {
		by = -by
	}
	n.tracef("the clock of %s jumps by %v", m.Name, by)
	m.skew += by
}

func (n *nemesis) slowDisk() {
	m := n.pickTarget()
	m.SyncTime = n.sampleDuration(50*time.Millisecond, 4*time.Second)
	n.tracef("%s takes %v to sync", m.Name, m.SyncTime)
	n.scheduleRecovery(func() { m.SyncTime = 0 })
}

func (n *nemesis) fillDisk() {
	m := n.pickTarget()
	m.SetFull(true)
	n.scheduleRecovery(func() { m.SetFull(false) })
}

func (n *nemesis) join() {
	if len(n.Machines) < maxMachines {
		m := n.AddPeer(n.Peers()...)
		for _, other := range n.Machines {
			if other.client {
				other.addContacts(m.ID)
				other.process.step(peer.SetSeeds{Peers: other.known})
			}
		}
	}
}

func (n *nemesis) restart() {
	m := n.pickTarget()
	m.Stop(func() { n.scheduleRecovery(m.Start) })
}

// leave makes a random peer leave. After a forget it skips the last ring member, which may have no role in any
// view, so that its leave would succeed and end the ring.
func (n *nemesis) leave() {
	target := n.pickTarget()
	isStaying := func(m *Machine) bool {
		return !m.client && !m.gone && m.storeID() != 0 && (m.Peer() == nil || !m.Peer().Reconciler.IsDraining())
	}
	if !n.checker.forgetting || slices.ContainsFunc(n.machinesExcept(target), isStaying) {
		target.Leave()
	}
}
