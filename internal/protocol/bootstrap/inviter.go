package bootstrap

import (
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

const (
	// inviteInterval cannot back off: whenever a peer starts at a lost member's address, it listens only for ListenPeriod.
	inviteInterval = 400 * time.Millisecond
	// An address at which something else answers is probed this rarely, as each probe costs it two handshakes.
	occupiedInterval = 5 * time.Second
	// These keep the probes far below the 160 dials that libp2p runs at once, also if no address answers.
	// The oldest lost address is evicted, and only the newest lost addresses have overlapping probes.
	maxLostTargets       = 24
	maxSeedTargets       = 16
	maxOverlappingProbed = 6
)

// A Member is the peer that an Inviter works for.
type Member interface {
	// IsAlone reports whether the peer is connected to no other ring member.
	IsAlone() bool
	// JoinVia merges the peer's ring with that of another member.
	JoinVia(keyspace.PeerID)
}

// An Inviter probes the seeds, and the addresses of lost members, while no member of the ring is there.
// A peer that starts there without a ring is invited by the probe, and so founds no second one.
type Inviter struct {
	loop   *eventloop.Loop
	dialer Dialer
	member Member
	ring   RingInfo
	seeds  []string

	started       bool
	targets       []*target // the most recently lost last
	tick          *eventloop.Task
	seedsResolved bool
	resolveAt     time.Duration
}

type target struct {
	address  string
	isSeed   bool
	lost     keyspace.PeerID // the member that was lost at the address, if any
	occupant keyspace.PeerID // the member that runs there, if any
	probeAt  time.Duration
}

// NewInviter returns an inviter that sends nothing until Start.
func NewInviter(l *eventloop.Loop, dialer Dialer, member Member, ring RingInfo, seeds []string) *Inviter {
	i := &Inviter{loop: l, dialer: dialer, member: member, ring: ring, seeds: seeds}
	i.tick = l.NewTask(i.probeTargets)
	return i
}

// Start begins the probes. Call it once the ring is on disk.
func (i *Inviter) Start() {
	i.started = true
	i.tick.Schedule()
}

// HandlePeerDown reacts to a peer that no longer answers. Lost says that it has not left the ring.
func (i *Inviter) HandlePeerDown(peer keyspace.PeerID, lost bool) {
	for _, t := range i.targets {
		if t.occupant == peer {
			t.occupant, t.probeAt = "", 0
		}
	}
	if lost {
		for _, address := range i.dialer.Addresses(peer) {
			i.addLostTarget(address, peer)
		}
	}
	i.tick.ScheduleAfter(inviteInterval / 4)
}

// HandlePeerUp reacts to a peer that answers again.
func (i *Inviter) HandlePeerUp(peer keyspace.PeerID) {
	for _, t := range i.targets {
		if t.lost == peer {
			t.lost = ""
		}
	}
	i.targets = slices.DeleteFunc(i.targets, func(t *target) bool { return !t.isSeed && t.lost == "" })
}

// HasLostMembers reports whether the ring has lost a member that has not returned.
func (i *Inviter) HasLostMembers() bool {
	return slices.ContainsFunc(i.targets, func(t *target) bool { return t.lost != "" })
}

func (i *Inviter) findTarget(address string) int {
	return slices.IndexFunc(i.targets, func(t *target) bool { return t.address == address })
}

func (i *Inviter) countSeedTargets() (count int) {
	for _, t := range i.targets {
		if t.isSeed {
			count++
		}
	}
	return count
}

// addLostTarget makes address the newest target.
func (i *Inviter) addLostTarget(address string, peer keyspace.PeerID) {
	t := &target{address: address}
	if index := i.findTarget(address); index >= 0 {
		t = i.targets[index]
		i.targets = slices.Delete(i.targets, index, index+1)
	}
	t.lost = peer
	i.targets = append(i.targets, t)
	if len(i.targets)-i.countSeedTargets() > maxLostTargets {
		oldest := slices.IndexFunc(i.targets, func(t *target) bool { return !t.isSeed })
		i.targets = slices.Delete(i.targets, oldest, oldest+1)
	}
}

// addSeedTarget probes a new address at once. At the limit, it replaces one that is idle and has no member.
func (i *Inviter) addSeedTarget(address string) {
	t := &target{address: address}
	index := i.findTarget(address)
	if index >= 0 {
		t = i.targets[index]
	}
	if t.isSeed {
		return
	}
	if i.countSeedTargets() == maxSeedTargets {
		idle := slices.IndexFunc(i.targets, func(t *target) bool {
			return t.isSeed && t.lost == "" && t.occupant == "" && t.probeAt <= i.loop.Now().Mono
		})
		if idle < 0 {
			return
		}
		i.targets = slices.Delete(i.targets, idle, idle+1)
	}
	if index < 0 {
		i.targets = slices.Insert(i.targets, 0, t)
	}
	t.isSeed = true
	i.probe(t, false)
}

func (i *Inviter) probeTargets() {
	if !i.started {
		return
	}
	now := i.loop.Now().Mono
	// The seeds' DNS records may have changed, and an isolated peer has no other way to rejoin.
	resolving := len(i.seeds) > 0 && (!i.seedsResolved || i.member.IsAlone())
	if resolving && now >= i.resolveAt {
		i.resolveSeeds()
	}
	vacant := false
	for index, t := range i.targets {
		vacant = vacant || t.occupant == ""
		if t.occupant == "" && now >= t.probeAt {
			i.probe(t, index >= len(i.targets)-maxOverlappingProbed)
		}
	}
	if resolving || vacant {
		i.tick.ScheduleAfter(inviteInterval)
	}
}

func (i *Inviter) resolveSeeds() {
	i.resolveAt = i.loop.Now().Mono + HelloTimeout
	for _, seed := range i.seeds {
		i.dialer.Resolve(seed, func(endpoints []Endpoint, err error) {
			i.resolveAt, i.seedsResolved = 0, i.seedsResolved || err == nil
			for _, endpoint := range endpoints {
				i.addSeedTarget(endpoint.Address)
			}
		})
	}
}

// probe sends one Hello to t. A dial to a powered-off machine hangs, and could span the whole
// ListenPeriod after its boot, so with mayOverlap the next probe starts before this one times out.
func (i *Inviter) probe(t *target, mayOverlap bool) {
	t.probeAt = i.loop.Now().Mono + HelloTimeout
	if mayOverlap {
		t.probeAt = i.loop.Now().Mono + 2*inviteInterval
	}
	i.dialer.SendHello(t.address, Hello{Ring: i.ring, LostMember: t.lost != ""}, func(response Response) {
		t.probeAt = 0
		switch {
		case response.Self && !response.Indirect:
			t.occupant = i.loop.Self
		case response.Ring.ID == i.ring.ID:
			t.occupant = response.Peer
			i.member.JoinVia(response.Peer)
		case response.HasRing(), response.Permanent, response.Self:
			t.probeAt = i.loop.Now().Mono + occupiedInterval
		}
	})
}
