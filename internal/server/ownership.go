package server

import (
	"github.com/rondo/rondo/keyspace"
)

// Owned returns the arcs that the peer owns now.
func (s *Server) Owned() (arcs []keyspace.Arc) {
	ownership := s.buildOwnershipMap()
	for arc, owned := range ownership.All() {
		if owned {
			arcs = append(arcs, arc)
		}
	}
	return arcs
}

func (s *Server) buildOwnershipMap() (owned keyspace.Map[bool]) {
	s.driver.withLock(func() {
		table := s.peer.Table
		for _, arcView := range table.LocalArcs() {
			owned.Set(arcView.Arc, arcView.View.Owner() == table.Self)
		}
	})
	return owned
}

// watchOwnership calls OnArcChange until shutdown. A slow callback always sees the
// final state, and misses only changes that canceled each other out.
func (s *Server) watchOwnership(changed <-chan struct{}) {
	var reported keyspace.Map[bool]
	for running := true; running; {
		var owned keyspace.Map[bool]
		select {
		case <-changed:
			owned = s.buildOwnershipMap()
		case <-s.running.Done():
			running = false
		}
		for ownedArc, isOwned := range owned.All() {
			for arc, wasOwned := range reported.In(ownedArc) {
				if wasOwned != isOwned {
					s.config.OnArcChange(arc, isOwned)
				}
			}
		}
		reported = owned
	}
}
