package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/keyspace"
)

// Forget runs forget through the machine's peer, and the world until that ends or the peer exits.
func (m *Machine) Forget(peers ...keyspace.PeerID) recovery.Outcome {
	w, p, startedAt := m.world, m.process, m.world.now
	w.tracef("forget %v through %s", peers, m.Name)
	w.checker.forgetting = true
	outcome, ended := recovery.Outcome{Started: true, Err: errors.New("the coordinator exited")}, false
	p.step(peer.Forget{Peers: peers, Done: func(o recovery.Outcome) { outcome, ended = o, true }})
	w.RunUntil(time.Hour, func() bool { return ended || m.process != p })
	w.tracef("forget ends with %+v", outcome)
	if outcome.Err != nil && outcome.Started {
		w.Run(3 * time.Second) // its requests may still arrive
		w.checker.recordPossibleWriteLoss(keyspace.Arc{}, startedAt)
	}
	for _, recovered := range outcome.Recovered {
		if recovered.MayLoseWrites {
			w.checker.recordPossibleWriteLoss(recovered.Arc, startedAt)
		}
	}
	return outcome
}

// forgetStopped stops peers one by one, loses the disks of the last, and starts the others.
func (o *operator) forgetStopped() {
	o.waitForReplacedDisk()
	stopped := o.stopSome()
	o.destroyAndForget(stopped[max(0, len(stopped)-pick(o.rand, 1, 1, 2)):])
}

// forgetCrashed loses any number of running peers at once.
func (o *operator) forgetCrashed() {
	o.waitForReplacedDisk()
	o.changeColdKeys()
	o.destroyAndForget(slices.DeleteFunc(o.Peers(), func(*Machine) bool { return o.chance(0.5) }))
}

// waitForReplacedDisk lets the ring detect a replaced disk before the peers with its checkpoints are destroyed.
func (o *operator) waitForReplacedDisk() {
	if o.diskReplaced {
		o.withoutFaults(func() {})
	}
}

func (o *operator) destroyAndForget(targets []*Machine) {
	survives := func(m *Machine) bool {
		return !m.client && !m.gone && !slices.Contains(targets, m) && !o.checker.leaving[m.ID] && m.storeID() != 0
	}
	if len(targets) == 0 || !slices.ContainsFunc(o.Machines, survives) {
		o.startInAnyOrder(targets)
		return
	}
	var forgotten []keyspace.PeerID
	for _, m := range targets {
		forgotten = append(forgotten, m.ID)
		m.Destroy()
	}
	o.checker.forgetting = true
	o.load.pause()
	for attempt := 0; o.failure == nil; attempt++ {
		if attempt == 2 {
			o.nemesis.stop()
		}
		o.startAll()
		o.Run(o.sampleDuration(time.Millisecond, time.Second))
		if o.tryForget(&forgotten) {
			break
		}
		if attempt == 20 {
			o.failf("forget never succeeded")
		}
	}
	o.load.useNewKeys()
	o.load.resume()
	o.nemesis.start()
}

// tryForget reports whether forget succeeded. It adds the peers that forget asks for, if they are gone permanently.
func (o *operator) tryForget(forgotten *[]keyspace.PeerID) bool {
	peers := o.Peers()
	if len(peers) == 0 {
		return false
	}
	// Forget cannot find a survivor that no reachable peer knows, so give the coordinator every survivor.
	coordinator := pick(o.rand, peers...)
	for _, m := range o.Machines {
		if p := coordinator.process; !m.gone && m.storeID() != 0 {
			p.step(peer.JoinVia{Peer: m.ID})
		}
	}
	outcome := coordinator.Forget(*forgotten...)
	if unreachable, ok := errors.AsType[*recovery.UnreachableError](outcome.Err); ok {
		*forgotten = append(*forgotten, o.selectGone(unreachable.Peers)...)
	}
	if outcome.Err == nil {
		o.forgotten = append(o.forgotten, *forgotten...)
	}
	return outcome.Err == nil
}

// unblockIntents forgets the lost members that keep a settled ring below --min-copies, as its errors advise, if
// that ring has intents. It cannot resolve them otherwise.
func (o *operator) unblockIntents() {
	const maxAttempts = 3
	for range maxAttempts {
		var awaited []keyspace.PeerID
		intentCount := 0
		for _, m := range o.Peers() {
			awaited = append(awaited, m.Peer().Replica.Owner.AwaitedForWrites()...)
			intentCount += m.Peer().Replica.Backlog().Intents
		}
		gone := o.selectGone(slices.Compact(slices.Sorted(slices.Values(awaited))))
		if intentCount == 0 || len(gone) == 0 {
			return
		}
		o.tryForget(&gone)
		o.repair()
	}
}

// selectGone returns those of peers that have left, or whose disk was destroyed or wiped.
func (o *operator) selectGone(peers []keyspace.PeerID) []keyspace.PeerID {
	return slices.DeleteFunc(slices.Clone(peers), func(id keyspace.PeerID) bool { return !o.byID[id].gone && o.byID[id].ID == id })
}
