// Package ideal runs package placement on a ring without a network: lookups are
// instant and correct. Each peer still gets only the inputs that a real one could collect.
package ideal

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
)

// A Ring is a set of peers and their positions.
type Ring struct {
	config    placement.Config
	positions []keyspace.Position // in ring order
	members   []*member           // in order of joining
	byID      map[keyspace.PeerID]*member
	visits    int // incremented by referencedMembers, which stamps members with it to deduplicate
}

type member struct {
	placement.Peer
	held  []int // candidates
	pacer placement.Pacer

	neighbors []*member
	stale     bool // a position nearby changed since Load and neighbors were set
	visited   int
}

// New returns an empty ring.
func New(config placement.Config) *Ring {
	return &Ring{config: config, byID: map[keyspace.PeerID]*member{}}
}

// Positions returns every position, in ring order.
func (r *Ring) Positions() []keyspace.Position { return slices.Clone(r.positions) }

// Join adds peers concurrently: all choose their positions before any is inserted.
func (r *Ring) Join(peers ...placement.Peer) {
	chosen := make([][]int, len(peers))
	for i, peer := range peers {
		chosen[i] = r.config.Choose(r.buildNeighborhood(&member{Peer: peer}))
	}
	for i, peer := range peers {
		m := &member{Peer: peer}
		r.members, r.byID[m.ID] = append(r.members, m), m
		for _, candidate := range chosen[i] {
			r.apply(m, placement.Step{Candidate: candidate})
		}
	}
}

// Leave removes a peer of the ring.
func (r *Ring) Leave(id keyspace.PeerID) {
	m := r.byID[id]
	for len(m.held) > 0 {
		r.apply(m, placement.Step{Candidate: m.held[0], Drop: true})
	}
	r.members = slices.DeleteFunc(r.members, func(other *member) bool { return other == m })
	delete(r.byID, id)
}

// Step runs Balance for ids concurrently, bypassing their pacers: all decide before
// any step is applied. It returns the number of steps.
func (r *Ring) Step(ids ...keyspace.PeerID) int {
	steps := map[*member]placement.Step{}
	for _, id := range ids {
		if step, ok := r.config.Balance(r.buildNeighborhood(r.byID[id])); ok {
			steps[r.byID[id]] = step
		}
	}
	for m, step := range steps {
		r.apply(m, step)
	}
	return len(steps)
}

// Tick ticks every peer's pacer and steps the peers that are due. It returns false
// once the ring is quiescent.
func (r *Ring) Tick() (busy bool) {
	var due []keyspace.PeerID
	var neighbors []placement.Peer
	for _, m := range r.members {
		neighbors = r.appendReports(neighbors[:0], r.refresh(m).neighbors)
		isDue := m.pacer.Tick(r.config, m.Peer, neighbors)
		if isDue {
			due = append(due, m.ID)
		}
		busy = busy || m.pacer.Waiting()
	}
	return r.Step(due...) > 0 || busy
}

func (r *Ring) apply(m *member, step placement.Step) {
	point := m.ID.Candidate(step.Candidate)
	if i := keyspace.Search(r.positions, point); step.Drop {
		r.positions = slices.Delete(r.positions, i, i+1)
		m.held = slices.DeleteFunc(m.held, func(held int) bool { return held == step.Candidate })
	} else {
		r.positions = slices.Insert(r.positions, i, keyspace.Position{Point: point, Peer: m.ID})
		m.held = append(m.held, step.Candidate)
	}
	m.stale = true
	// Copies+1 peers, because a neighbor's own neighbor list excludes that neighbor.
	for _, other := range r.referencedMembers([]placement.CandidateNeighbors{r.neighborsOf(m.ID, step.Candidate, r.config.Copies+1)}) {
		other.stale = true
	}
}

// Holders returns a function that gives the peers that hold a point, the owner
// first. Later changes to the ring do not affect it.
func (r *Ring) Holders() func(keyspace.Point) []keyspace.PeerID {
	holders := make([][]keyspace.PeerID, len(r.positions))
	for i := range holders {
		holders[i] = keyspace.DistinctPeers(placement.Select(placement.Iterate(r.positions, i, placement.Clockwise), min(r.config.Copies, len(r.members)), nil))
	}
	snapshot := r.Positions()
	return func(p keyspace.Point) []keyspace.PeerID { return holders[keyspace.Search(snapshot, p)%len(holders)] }
}
