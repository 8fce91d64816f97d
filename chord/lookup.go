package chord

import (
	"maps"
	"slices"

	"github.com/rondo/rondo/keyspace"
)

// maxHops aborts a lookup that does not converge while the ring is changing. A
// stable ring of any size needs far fewer hops.
const maxHops = 64

// A Result is the outcome of a lookup.
type Result struct {
	// Successors starts with the first live position at or after the point, which
	// has just answered. It is empty if the lookup failed.
	Successors  []keyspace.Position
	Predecessor keyspace.Position   // of Successors[0]
	Path        []keyspace.Position // the other peers that answered, in order
	Timeouts    int                 // number of queried peers that did not respond
}

// A lookup narrows the interval around point from both sides. It is iterative: this
// peer queries each hop itself, so a failed hop costs one timeout and no restart.
type lookup struct {
	id               uint64
	point            keyspace.Point
	done             func(Result)
	result           Result
	nearest          *keyspace.Point // the closest position before the point that has answered
	nextHops         []keyspace.Position
	nextHopsComplete bool // whether any response had Complete set
	queried          []keyspace.PeerID
	hop              keyspace.Position // the position being queried
}

// Lookup finds the successor of p. It may call done before it returns.
func (r *Ring) Lookup(p keyspace.Point, done func(Result)) {
	l := r.newLookup(p, done)
	r.advance(l, r.buildResponse(&FindSuccessorRequest{Point: p}), false)
}

// LookupThrough finds the successor of p in the ring of via, excluding this peer.
func (r *Ring) LookupThrough(via keyspace.PeerID, p keyspace.Point, done func(Result)) {
	r.sendRequest(r.newLookup(p, done), keyspace.Position{Point: p.Previous(), Peer: via})
}

func (r *Ring) newLookup(p keyspace.Point, done func(Result)) *lookup {
	r.lastLookup++
	l := &lookup{id: r.lastLookup, point: p, done: done, queried: []keyspace.PeerID{r.self}}
	r.lookups[l.id] = l
	return l
}

func (r *Ring) buildResponse(m *FindSuccessorRequest) *FindSuccessorResponse {
	following, owned := r.Local(m.Point)
	n := r.before(m.Point)
	response := &FindSuccessorResponse{Lookup: m.Lookup, Following: following, Predecessor: r.after(m.Point).predecessor, Preceding: n.point}
	if !owned {
		response.NextHops = r.closestPreceding(n, m.Point)
		response.Complete = m.Point.Between(n.point, r.successorListEnd(n))
	}
	return response
}

// successorListEnd returns the point up to which n.successors omits no position.
func (r *Ring) successorListEnd(n *node) keyspace.Point {
	return n.successors[min(len(n.successors), r.config.Successors)-1].Point
}

// closestPreceding returns n's next-hop candidates for p: its fingers before p, and
// its successors, which may extend past p.
func (r *Ring) closestPreceding(n *node, p keyspace.Point) []keyspace.Position {
	return append(slices.AppendSeq(slices.Collect(n.fingers.Preceding(p)), n.backupFingers.Preceding(p)), n.successors...)
}

func (r *Ring) onResponse(from keyspace.PeerID, m *FindSuccessorResponse) {
	l := r.lookups[m.Lookup]
	if l == nil || l.hop.Peer != from || len(m.Following) == 0 {
		return
	}
	queriedOwner := l.nearest != nil && l.follows(l.hop)
	if len(l.result.Path) == 0 && l.nearest == nil {
		l.hop.Point = m.Preceding
	}
	l.result.Path = append(l.result.Path, l.hop)
	r.advance(l, m, queriedOwner)
}

// advance processes the response m. queriedOwner is true if its sender was queried
// as the presumed owner of l.point.
func (r *Ring) advance(l *lookup, m *FindSuccessorResponse, queriedOwner bool) {
	owner := m.Following[0]
	owned := keyspace.Arc{From: m.Predecessor.Point, To: owner.Point}.Contains(l.point)
	if found := l.result.Successors; len(found) == 0 || l.isCloserSuccessor(owner.Point, found[0].Point) {
		l.result.Successors, l.result.Predecessor = m.Following, m.Predecessor
		if owned {
			r.finish(l)
			return
		}
	}
	if l.nearest == nil || m.Preceding.Between(*l.nearest, l.point) {
		l.nearest = &m.Preceding
	}
	l.nextHops = append(l.nextHops, m.NextHops...)
	l.nextHopsComplete = l.nextHopsComplete || m.Complete
	if l.nextHopsComplete && queriedOwner {
		// l.nextHops has every position between l.point and the responder, so the
		// positions before l.point need not be queried.
		l.nextHops = slices.DeleteFunc(l.nextHops, func(nextHop keyspace.Position) bool { return !l.follows(nextHop) })
	}
	if queriedOwner && m.Predecessor.Peer != "" {
		l.nextHops = append(l.nextHops, m.Predecessor)
	}
	r.queryNextHop(l)
}

// queryNextHop queries the best of l.nextHops between the nearest responders on either
// side: the presumed owner if there is one, otherwise the closest preceding position.
func (r *Ring) queryNextHop(l *lookup) {
	var best *keyspace.Position
	for i, nextHop := range l.nextHops {
		if !nextHop.Point.Between(*l.nearest, l.result.Successors[0].Point) ||
			slices.Contains(l.queried, nextHop.Peer) || r.env.IsSuspected(nextHop.Peer) {
			continue
		}
		if best == nil || l.isBetterHop(nextHop, *best) {
			best = &l.nextHops[i]
		}
	}
	if len(l.queried) > maxHops {
		l.result.Successors, best = nil, nil
	}
	if best == nil {
		r.finish(l)
		return
	}
	r.sendRequest(l, *best)
}

// follows reports whether a position beyond l.nearest is at or after the point.
func (l *lookup) follows(p keyspace.Position) bool { return !p.Point.Between(*l.nearest, l.point) }

func (l *lookup) isCloserSuccessor(a, b keyspace.Point) bool {
	return a.Sub(l.point).Compare(b.Sub(l.point)) < 0
}

func (l *lookup) isBetterHop(a, b keyspace.Position) bool {
	switch {
	case l.follows(a) != l.follows(b):
		return l.follows(a)
	case l.follows(a):
		return l.isCloserSuccessor(a.Point, b.Point)
	default:
		return a.Point.Between(b.Point, l.point)
	}
}

func (r *Ring) sendRequest(l *lookup, hop keyspace.Position) {
	l.hop, l.queried = hop, append(l.queried, hop.Peer)
	r.env.Send(hop.Peer, &FindSuccessorRequest{Lookup: l.id, Point: l.point})
	id, peer := l.id, hop.Peer // capture these, not l, so that the timer does not retain a finished lookup
	r.env.After(r.config.Timeout, func() {
		if l := r.lookups[id]; l != nil && l.hop.Peer == peer {
			r.env.Probe(peer)
			r.skipHop(l)
		}
	})
}

func (r *Ring) skipHop(l *lookup) {
	l.result.Timeouts++
	r.queryNextHop(l)
}

func (r *Ring) abandonHopsTo(peer keyspace.PeerID) {
	for _, id := range slices.Sorted(maps.Keys(r.lookups)) {
		if l := r.lookups[id]; l != nil && l.hop.Peer == peer {
			r.skipHop(l)
		}
	}
}

func (r *Ring) finish(l *lookup) {
	delete(r.lookups, l.id)
	l.done(l.result)
}
