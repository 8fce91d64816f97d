package balancer

import (
	"maps"
	"slices"
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

const (
	maxConcurrentLookups = 64
	// After probeTimeout, a probe continues without the owners that have not responded.
	probeTimeout = time.Second
)

// A candidateProbe requests the neighbors of each unoccupied candidate from its owner.
// It tries the owners cached from the last probe first, and looks up only the rest.
type candidateProbe struct {
	id              uint64 // ID of the current round of requests
	lookUp          func(keyspace.Point, func(chord.Result))
	done            func(placement.Neighborhood)
	candidates      map[keyspace.Point]int // candidates without a response yet
	cachedPoints    []keyspace.Point       // points sent to a cached owner, without a lookup
	pendingLookups  []keyspace.Point
	lookupsInFlight int
	owners          map[keyspace.PeerID][]keyspace.Point // owners with a response outstanding
	neighborLists   []placement.CandidateNeighbors
	loads           map[keyspace.PeerID]placement.Peer
}

func (b *Balancer) startProbe(lookUp func(keyspace.Point, func(chord.Result)), done func(placement.Neighborhood)) {
	s := &candidateProbe{
		lookUp: lookUp, done: done,
		candidates: map[keyspace.Point]int{}, owners: map[keyspace.PeerID][]keyspace.Point{}, loads: map[keyspace.PeerID]placement.Peer{},
	}
	for candidate := range b.Placement.Candidates(b.Weight) {
		if slices.Contains(b.Candidates, candidate) {
			continue
		}
		p := b.Loop.Self.Candidate(candidate)
		s.candidates[p] = candidate
		if owner := b.lastOwners[p]; owner != "" && !b.Health.IsSuspected(owner) {
			s.cachedPoints, s.owners[owner] = append(s.cachedPoints, p), append(s.owners[owner], p)
		} else {
			s.pendingLookups = append(s.pendingLookups, p)
		}
	}
	clear(b.lastOwners)
	b.probe = s
	b.startLookups(s)
}

func (b *Balancer) startLookups(s *candidateProbe) {
	if s.lookupsInFlight == 0 && len(s.pendingLookups) == 0 {
		b.queryOwners(s)
	}
	for s.lookupsInFlight < maxConcurrentLookups && len(s.pendingLookups) > 0 {
		p := s.pendingLookups[0]
		s.pendingLookups, s.lookupsInFlight = s.pendingLookups[1:], s.lookupsInFlight+1
		s.lookUp(p, func(result chord.Result) {
			if len(result.Successors) > 0 {
				owner := result.Successors[0].Peer
				s.owners[owner] = append(s.owners[owner], p)
			}
			b.Loop.Defer(func() {
				s.lookupsInFlight--
				b.startLookups(s)
			})
		})
	}
}

func (b *Balancer) queryOwners(s *candidateProbe) {
	id := b.Loop.NewID()
	s.id = id
	for _, owner := range slices.Sorted(maps.Keys(s.owners)) {
		b.Loop.Send(owner, &NeighborhoodRequest{ProbeID: id, Points: s.owners[owner]})
	}
	if len(s.owners) == 0 {
		b.finishRound(s)
		return
	}
	b.Loop.After(probeTimeout+b.Health.SchedulingDelay(), func() {
		if s.id == id {
			b.finishRound(s)
		}
	})
}

// HandleNeighborhoodRequest reports the neighbors of the requested points that this peer owns.
func (b *Balancer) HandleNeighborhoodRequest(from keyspace.PeerID, m *NeighborhoodRequest) {
	reply := &NeighborhoodResponse{ProbeID: m.ProbeID}
	pointers := map[keyspace.Point]chord.Pointers{}
	for at := range b.Ring.Pointers() {
		pointers[at.Point] = at
	}
	for _, p := range m.Points {
		following, owned := b.Ring.Local(p)
		if before, fresh := b.predecessorsOf(pointers[following[0].Point]); owned && fresh {
			reply.Neighbors = append(reply.Neighbors, PointNeighbors{p, b.nearestPeers(before, placementExtraPeers), b.nearestPeers(following, placementExtraPeers)})
		}
	}
	for _, peer := range b.neighbors {
		if l, ok := b.loads[peer]; ok {
			reply.Loads = append(reply.Loads, l.Load)
		}
	}
	if b.localLoad.Weight > 0 {
		reply.Loads = append(reply.Loads, b.localLoad)
	}
	b.Loop.Send(from, reply)
}

// HandleNeighborhoodResponse adds m to the running probe.
func (b *Balancer) HandleNeighborhoodResponse(from keyspace.PeerID, m *NeighborhoodResponse) {
	s := b.probe
	if s == nil || s.id != m.ProbeID || s.owners[from] == nil {
		return
	}
	for _, entry := range m.Neighbors {
		if candidate, requested := s.candidates[entry.Point]; requested {
			delete(s.candidates, entry.Point)
			b.lastOwners[entry.Point] = from
			s.neighborLists = append(s.neighborLists, placement.CandidateNeighbors{Candidate: candidate, Before: entry.Before, After: entry.After})
		}
	}
	for _, l := range m.Loads {
		// Prefer a peer's own report: it is newer than one relayed by a neighbor.
		if _, received := s.loads[l.ID]; l.ID != b.Loop.Self && (!received || l.ID == from) {
			s.loads[l.ID] = l.Peer
		}
	}
	delete(s.owners, from)
	if len(s.owners) == 0 {
		b.finishRound(s)
	}
}

func (b *Balancer) finishRound(s *candidateProbe) {
	if b.probe != s {
		return
	}
	s.pendingLookups = slices.DeleteFunc(s.cachedPoints, func(p keyspace.Point) bool { return b.lastOwners[p] != "" })
	s.id, s.cachedPoints = 0, nil
	if len(s.pendingLookups) > 0 {
		clear(s.owners)
		b.startLookups(s)
		return
	}
	b.probe = nil
	result := placement.Neighborhood{Self: b.Loop.Self, Weight: b.Weight, Free: s.neighborLists}
	for _, peer := range slices.Sorted(maps.Keys(s.loads)) {
		result.Peers = append(result.Peers, s.loads[peer])
	}
	s.done(result)
}
