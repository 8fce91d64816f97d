package balancer

import (
	"maps"
	"slices"
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

const (
	refreshDelay = 5 * time.Millisecond // coalesces the messages of one ring change
	loadTTL      = 30 * time.Second     // expiry of the load report of a non-neighbor
)

// A neighborState is a peer's knowledge of its neighbors. Chord keeps one predecessor,
// so positions send predecessor lists forward, as Chord sends successor lists backward.
type neighborState struct {
	predecessorLists map[keyspace.Point][]keyspace.Position // keyed by local position
	sentLists        map[keyspace.Point]sentList
	loads            map[keyspace.PeerID]receivedLoad
	localLoad        Load // its weight is zero until the load is known
	neighbors        []keyspace.PeerID
	refresh          *eventloop.Task
}

// A sentList is the predecessor list that a position last sent to its successor.
type sentList struct {
	to           keyspace.Position
	predecessors []keyspace.Position
}

type receivedLoad struct {
	Load
	at time.Duration
}

func (b *Balancer) initNeighborState() {
	b.neighborState = neighborState{predecessorLists: map[keyspace.Point][]keyspace.Position{}, loads: map[keyspace.PeerID]receivedLoad{}, refresh: b.Loop.NewTask(b.publishChanges)}
}

// HandleRingChanged reacts to a new predecessor or successor list.
func (b *Balancer) HandleRingChanged() {
	b.refresh.ScheduleAfter(refreshDelay + b.Health.SchedulingDelay())
	b.markDirty()
}

// nearestPeers keeps the first position of each of the first Copies+extraPeers peers.
// Placement needs Copies peers besides the requester (placementExtraPeers). One more
// (trackedExtraPeers) ensures that a peer tracks every peer that needs its load.
func (b *Balancer) nearestPeers(positions []keyspace.Position, extraPeers int) []keyspace.Position {
	return placement.Select(slices.Values(positions), b.Placement.Copies+extraPeers, nil)
}

const (
	placementExtraPeers = 1
	trackedExtraPeers   = 2
)

// predecessorsOf returns the predecessor list of at, and whether it agrees with Chord.
func (b *Balancer) predecessorsOf(at chord.Pointers) ([]keyspace.Position, bool) {
	if predecessors := b.predecessorLists[at.Point]; len(predecessors) > 0 && predecessors[0] == at.Predecessor {
		return predecessors, true
	}
	if at.Predecessor.Peer == "" {
		return nil, false
	}
	return []keyspace.Position{at.Predecessor}, false
}

// publishChanges sends the predecessor lists and the load report, if they have changed.
func (b *Balancer) publishChanges() {
	sentLists := map[keyspace.Point]sentList{}
	var recipients, neighbors []keyspace.PeerID
	for at := range b.Ring.Pointers() {
		before, _ := b.predecessorsOf(at)
		current := sentList{to: at.Successors[0], predecessors: []keyspace.Position{{Point: at.Point, Peer: b.Loop.Self}}}
		for _, p := range before {
			// Skip entries that wrap past the successor: they may belong to a failed peer.
			if p.Point.Between(current.to.Point, at.Point) && current.to.Point != at.Point {
				current.predecessors = append(current.predecessors, p)
			}
		}
		current.predecessors = b.nearestPeers(current.predecessors, trackedExtraPeers)
		previous := b.sentLists[at.Point]
		if current.to.Peer == b.Loop.Self {
			previous.predecessors = b.predecessorLists[current.to.Point] // gossip does not cover a lost send to self
		}
		if previous.to != current.to || !slices.Equal(previous.predecessors, current.predecessors) {
			recipients = append(recipients, current.to.Peer)
		}
		sentLists[at.Point] = current
		for _, p := range slices.Concat(before, b.nearestPeers(at.Successors, trackedExtraPeers)) {
			neighbors = append(neighbors, p.Peer)
		}
	}
	b.sentLists = sentLists
	maps.DeleteFunc(b.predecessorLists, func(p keyspace.Point, _ []keyspace.Position) bool { return sentLists[p].predecessors == nil })
	for _, peer := range sortUnique(recipients) {
		b.Loop.Send(peer, b.buildPredecessorLists(peer))
	}
	b.announceLoad(slices.DeleteFunc(sortUnique(neighbors), func(peer keyspace.PeerID) bool { return peer == b.Loop.Self }))
}

func sortUnique(peers []keyspace.PeerID) []keyspace.PeerID {
	slices.Sort(peers)
	return slices.Compact(peers)
}

func (b *Balancer) buildPredecessorLists(peer keyspace.PeerID) *PredecessorLists {
	m := new(PredecessorLists)
	for at := range b.Ring.Pointers() {
		if p := b.sentLists[at.Point]; p.to.Peer == peer {
			m.Neighbors = append(m.Neighbors, PointNeighbors{Point: p.to.Point, Before: p.predecessors})
		}
	}
	return m
}

// HandlePredecessorLists records the predecessor lists of local positions.
func (b *Balancer) HandlePredecessorLists(m *PredecessorLists) {
	for _, entry := range m.Neighbors {
		if !slices.Equal(b.predecessorLists[entry.Point], entry.Before) {
			b.predecessorLists[entry.Point] = entry.Before
			b.HandleRingChanged()
		}
	}
}

func (b *Balancer) announceLoad(neighbors []keyspace.PeerID) {
	localLoad := b.localLoad
	if held, known := b.heldNeighbors(); known {
		localLoad.Peer = placement.Peer{ID: b.Loop.Self, Weight: b.Weight, Load: b.Placement.Load(b.Loop.Self, held)}
	}
	localLoad.CoveringForPeer = len(b.graceDeadlines) > 0
	for _, peer := range neighbors {
		if _, wasNeighbor := slices.BinarySearch(b.neighbors, peer); localLoad.Weight > 0 && (!wasNeighbor || localLoad != b.localLoad) && !b.Health.IsSuspected(peer) {
			b.Loop.Send(peer, &localLoad)
		}
	}
	b.neighbors = neighbors
	if localLoad != b.localLoad {
		b.handleLoadChanged(b.localLoad, localLoad)
		b.localLoad = localLoad
	}
	maps.DeleteFunc(b.loads, func(peer keyspace.PeerID, l receivedLoad) bool {
		return b.Loop.Since(l.at) > loadTTL && !slices.Contains(neighbors, peer)
	})
}

// Gossip returns the predecessor lists and the load report to resend to a neighbor, which covers loss.
func (b *Balancer) Gossip(to keyspace.PeerID) (messages []any) {
	if _, neighbor := slices.BinarySearch(b.neighbors, to); !neighbor {
		return nil
	}
	if predecessorLists := b.buildPredecessorLists(to); len(predecessorLists.Neighbors) > 0 {
		messages = append(messages, predecessorLists)
	}
	if localLoad := b.localLoad; localLoad.Weight > 0 {
		messages = append(messages, &localLoad)
	}
	return messages
}

// HandleLoad records a neighbor's load report.
func (b *Balancer) HandleLoad(from keyspace.PeerID, m *Load) {
	if localLoad := b.localLoad; m.ReplyRequested && localLoad.Weight > 0 {
		b.Loop.Send(from, &localLoad)
	}
	received := *m
	received.ID, received.ReplyRequested = from, false
	if previous := b.loads[from].Load; previous != received {
		b.handleLoadChanged(previous, received)
	}
	b.loads[from] = receivedLoad{received, b.Loop.Now().Mono}
}

// heldNeighbors returns the neighbors of each local position. known is false until all
// their predecessor lists have arrived.
func (b *Balancer) heldNeighbors() (neighborLists []placement.CandidateNeighbors, known bool) {
	candidates := map[keyspace.Point]int{}
	for _, candidate := range b.Candidates {
		candidates[b.Loop.Self.Candidate(candidate)] = candidate
	}
	known = b.IsPlaced()
	for at := range b.Ring.Pointers() {
		before, fresh := b.predecessorsOf(at)
		known = known && fresh
		neighborLists = append(neighborLists, placement.CandidateNeighbors{Candidate: candidates[at.Point], Before: b.otherPeers(before), After: b.otherPeers(at.Successors)})
	}
	return neighborLists, known
}

// AssignedArcs returns the arcs of which the ring makes this peer a holder, one for each position. known is
// false until all their predecessor lists have arrived.
func (b *Balancer) AssignedArcs() (arcs []keyspace.Arc, known bool) {
	known = b.IsPlaced()
	for at := range b.Ring.Pointers() {
		before, fresh := b.predecessorsOf(at)
		known = known && (fresh || b.Ring.IsAlone())
		arc := keyspace.Arc{From: b.Ring.Preceding(at.Point).Point, To: at.Point}
		if others := b.otherPeers(before); len(others) == b.Placement.Copies && arc.Contains(others[len(others)-1].Point) {
			arc.From = others[len(others)-1].Point
		}
		arcs = append(arcs, arc)
	}
	return arcs, known
}

func (b *Balancer) otherPeers(positions []keyspace.Position) []keyspace.Position {
	others := slices.DeleteFunc(b.nearestPeers(positions, placementExtraPeers), func(p keyspace.Position) bool { return p.Peer == b.Loop.Self })
	return others[:min(len(others), b.Placement.Copies)]
}

// collectLoads returns the loads of the peers in neighborLists, and requests missing ones. covering says
// that this peer or one of those has Load.CoveringForPeer set, and received that no load is missing.
func (b *Balancer) collectLoads(neighborLists []placement.CandidateNeighbors) (peers []placement.Peer, covering, received bool) {
	var peerIDs []keyspace.PeerID
	for _, entry := range neighborLists {
		peerIDs = append(peerIDs, keyspace.DistinctPeers(slices.Concat(entry.Before, entry.After))...)
	}
	covering, received = b.localLoad.CoveringForPeer, true
	for _, peer := range sortUnique(peerIDs) {
		if l, ok := b.loads[peer]; ok {
			peers, covering = append(peers, l.Peer), covering || l.CoveringForPeer
		} else {
			received = false
			if b.localLoad.Weight > 0 {
				b.Loop.Send(peer, &Load{Peer: b.localLoad.Peer, CoveringForPeer: b.localLoad.CoveringForPeer, ReplyRequested: true})
			}
		}
	}
	return peers, covering, received
}
