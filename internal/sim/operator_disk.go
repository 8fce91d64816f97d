package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
)

const (
	// Fillers are keys that only use space. Together they exceed smallDiskBytes, which is several times the
	// size of all other keys of a trial.
	smallDiskBytes = 64 << 10
	fillerCount    = 12
	fillerBytes    = 32 << 10
)

// toleratesLoss reports whether the converged ring is guaranteed to survive the loss of one disk.
func (o *operator) toleratesLoss() bool {
	peers := o.Peers()
	return o.Copies >= 3 && len(peers) >= 3 && !slices.ContainsFunc(peers, func(m *Machine) bool { return m.Peer().Health.State(m.ID) != health.StateUp })
}

// powerOffOthers sometimes kills all peers but m, and returns them.
func (o *operator) powerOffOthers(m *Machine) (others []*Machine) {
	if o.Memory || o.chance(0.6) {
		return nil
	}
	others = slices.DeleteFunc(o.Peers(), func(other *Machine) bool { return other == m })
	for _, other := range others {
		other.Kill()
	}
	return others
}

// wipe deletes a data directory, most often that of the first peer, and repeats its command line.
func (o *operator) wipe() {
	var others []*Machine
	o.withoutFaults(func() {
		if !o.toleratesLoss() {
			return
		}
		m := pick(o.rand, o.Peers()[0], pick(o.rand, o.Peers()...))
		others = o.powerOffOthers(m)
		if others == nil && o.chance(0.5) {
			m.Stop(func() {})
			o.waitUntil("a peer to stop", func() bool { return m.process == nil })
		}
		m.Kill()
		m.Wipe()
		hasOtherSeed := slices.ContainsFunc(o.Machines, func(other *Machine) bool { return other != m && m.hasSeed(other) })
		m.mayFoundSecondRing, o.diskReplaced = !hasOtherSeed && others != nil, true
		o.Run(o.sampleDuration(time.Millisecond, 2*time.Second))
		m.Start()
		if !hasOtherSeed || others != nil {
			o.RunUntil(2*bootstrap.ListenPeriod, func() bool { return !m.isJoining() })
		}
	})
	o.startInAnyOrder(others)
}

// restore starts a peer on an older copy of its data directory, sometimes before its neighbors.
func (o *operator) restore() {
	var down []*Machine
	o.withoutFaults(func() {
		if !o.toleratesLoss() {
			return
		}
		m := pick(o.rand, o.Peers()...)
		p, backup := m.process, m.Snapshot()
		o.writeColdKeys(m, 0.5)
		// backup must lack a commit whose checkpoint other peers have. In production, the rollback heartbeat ensures that.
		p.complete(func() {
			p.peer.Loop.Disk.Batch().DeleteRecord("nothing")
			p.peer.Loop.Disk.Sync(p.peer.Health.Announce)
		})
		o.Run(700 * time.Millisecond)
		down = append(o.powerOffOthers(m), m)
		m.Kill()
		m.Replace(backup)
		o.diskReplaced = true
	})
	o.startInAnyOrder(down)
}

// clone starts a copy of a data directory beside its original. The checker fails if it gets as far as listening.
func (o *operator) clone() {
	o.withoutFaults(func() {
		original := pick(o.rand, o.Peers()...)
		clone := original.newClone()
		clone.Start()
		o.waitUntil("the clone to exit", func() bool { return clone.process == nil })
		if _, named := errors.AsType[*bootstrap.DuplicateError](clone.StartErr); !named {
			o.failf("the clone of %s exited with %v", original.Name, clone.StartErr)
		}
	})
}

// joinInWrongMode starts a memory peer for a disk ring, or the reverse. The checker fails if it joins.
func (o *operator) joinInWrongMode() {
	m := o.AddMachine()
	m.Memory, m.Seeds = !o.Memory, addressesOf(o.Peers())
	if len(m.Seeds) > 0 {
		m.Start()
		o.RunUntil(time.Second, func() bool { return m.process == nil })
	}
	m.Destroy()
	m.StartErr = nil
}

func fillerKey(i int) string { return fmt.Sprint("filler", i) }

// fillDisk gives one peer a small disk, and writes more than fits it. The disk stays small.
func (o *operator) fillDisk() {
	peers := o.Peers()
	if len(peers) == 0 {
		return
	}
	o.filled = true
	pick(o.rand, peers...).SetCapacity(smallDiskBytes)
	pending := fillerCount
	for i := range fillerCount {
		pick(o.rand, peers...).Send(newRequest(fillerKey(i), newPut(make([]byte, fillerBytes))), func(*replica.Reply) { pending-- })
	}
	o.waitUntil("the fillers' replies", func() bool { return pending == 0 })
	o.Run(o.sampleDuration(100*time.Millisecond, 2*time.Second))
}

// freeSpace deletes the fillers, after which no peer may stay full.
func (o *operator) freeSpace() {
	deadline := o.now + convergenceTimeout
	for deleted := 0; o.failure == nil && (deleted < fillerCount || slices.ContainsFunc(o.Peers(), (*Machine).isFull)); {
		if o.now > deadline {
			o.failf("the ring does not return to full replication: %d fillers were deleted, and a peer is still full", deleted)
		}
		o.startAll()
		if o.tryDelete(fillerKey(deleted % fillerCount)) {
			deleted++
		}
		if deleted < fillerCount {
			o.Run(time.Millisecond)
		} else {
			o.Run(300 * time.Millisecond)
		}
	}
}

// tryDelete reports whether key was deleted. If --min-copies counts a member that was wiped, the
// operator forgets that one, as the error advises, but only once.
func (o *operator) tryDelete(key string) bool {
	peers := o.Peers()
	if len(peers) == 0 {
		return false
	}
	reply := pick(o.rand, peers...).Call(newRequest(key, command.Command{Kind: command.KindDelete}))
	gone := slices.DeleteFunc(o.selectGone(reply.Awaited), func(id keyspace.PeerID) bool { return slices.Contains(o.forgotten, id) })
	if reply.MinCopies > 0 && len(gone) > 0 {
		o.tryForget(&gone)
	}
	return reply.Status.IsFinal()
}
