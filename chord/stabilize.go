package chord

import (
	"slices"
	"time"

	"github.com/rondo/rondo/keyspace"
)

const (
	// renotifyDelay is the delay before notifying a successor again. The successor may
	// detect its predecessor's failure slightly later than this peer does.
	renotifyDelay = 200 * time.Millisecond
	// Stabilize cannot repair a loopy ring (one that wraps the keyspace twice), so every
	// roundsPerRejoin rounds one position is looked up through another peer.
	roundsPerRejoin = 8
)

func (r *Ring) runRound() {
	r.env.After(r.env.Jitter(r.config.Interval), r.runRound)
	r.unchangedRounds++
	if r.config.IdleRounds > 0 && r.unchangedRounds > r.config.IdleRounds && r.unchangedRounds%r.config.IdleRounds != 0 {
		return
	}
	r.stabilize(r.nodes...)
	r.fixFingers(r.config.Fingers)
	r.rounds++
	if r.rounds%roundsPerRejoin == 0 {
		n := r.nodes[r.rejoins%len(r.nodes)]
		if via := n.successors[len(n.successors)/2].Peer; via != r.self {
			r.Rejoin(via)
		}
	}
}

func (r *Ring) markChanged() {
	r.unchangedRounds = 0
	r.env.Changed()
}

// Rejoin is Join for a single position, chosen round-robin. It costs one lookup, and
// is enough to make two rings merge.
func (r *Ring) Rejoin(via keyspace.PeerID) {
	r.rejoins++
	r.join(via, []*node{r.nodes[r.rejoins%len(r.nodes)]}, func(bool) {})
}

// Join merges this peer's ring with the ring of via. done receives whether every
// position found a successor there. If messages are lost, the rings may remain
// disjoint until a later Rejoin.
func (r *Ring) Join(via keyspace.PeerID, done func(ok bool)) {
	r.join(via, slices.Clone(r.nodes), func(ok bool) {
		r.fixFingers(len(r.nodes) * keyspace.Bits)
		done(ok)
	})
}

func (r *Ring) join(via keyspace.PeerID, nodes []*node, done func(ok bool)) {
	results := make([]Result, len(nodes))
	pendingCount := len(nodes)
	for i, n := range nodes {
		r.LookupThrough(via, n.point, func(result Result) {
			results[i] = result
			pendingCount--
			if pendingCount == 0 {
				done(r.adoptAll(nodes, results))
			}
		})
	}
}

// adoptAll sets the successor list of all nodes before announcing any, so that no
// neighbor copies a list that contains only this peer.
func (r *Ring) adoptAll(nodes []*node, results []Result) (ok bool) {
	ok = true
	for i, n := range nodes {
		found := results[i].Successors
		if len(found) == 0 {
			ok = false
			continue
		}
		r.setSuccessors(n, append(slices.Clone(found), n.successors...), nil)
		if p := results[i].Predecessor; p.Peer != r.self && p.Point.Between(n.predecessor.Point, n.point) {
			n.predecessor = p
			r.markChanged()
		}
	}
	var out outbox
	for i, n := range nodes {
		out.addLink(n, n.successors[0])
		out.addReport(n, n.predecessor)
		// If n kept a closer successor, contact found[0] too, or the other ring never learns of n.
		if found := results[i].Successors; len(found) > 0 && found[0] != n.successors[0] {
			out.addLink(n, found[0])
		}
	}
	out.send(r.env)
	return ok
}

// stabilize asks the successor of each node for its neighbors.
func (r *Ring) stabilize(nodes ...*node) {
	var out outbox
	for _, n := range nodes {
		out.addLink(n, n.successors[0])
	}
	out.send(r.env)
}

func (r *Ring) onStabilize(from keyspace.PeerID, m *Stabilize) {
	var out outbox
	for _, link := range m.Links {
		requester := keyspace.Position{Point: link.From, Peer: from}
		if n := r.nodeAt(link.To); n != nil {
			r.notify(n, requester, &out)
			out.addReport(n, requester)
		} else {
			out.addGone(from, link)
		}
	}
	out.send(r.env)
}

// notify handles candidate's claim to be n's predecessor.
func (r *Ring) notify(n *node, candidate keyspace.Position, out *outbox) {
	old := n.predecessor
	switch {
	case candidate == old:
	case candidate.Point.Between(old.Point, n.point):
		n.predecessor = candidate
		out.addReport(n, old) // redirects the old predecessor to candidate
		r.markChanged()
	case r.env.IsSuspected(old.Peer) || r.isDropped(old):
		n.predecessor = candidate
		r.markChanged()
	default:
		// candidate skipped the current predecessor, so probe that one.
		r.env.Probe(old.Peer)
		out.addReport(n, old)
	}
	r.considerSuccessor(candidate, out)
}

// considerSuccessor sends Stabilize to p if it is a closer successor of a local position.
func (r *Ring) considerSuccessor(p keyspace.Position, out *outbox) {
	if n := r.before(p.Point); p.Peer != r.self && p.Point.Between(n.point, n.successors[0].Point) {
		out.addLink(n, p)
	}
}

func (r *Ring) onNeighbors(from keyspace.PeerID, m *Neighbors) {
	var out outbox
	for _, report := range m.Reports {
		n := r.nodeAt(report.From)
		switch {
		case report.Gone:
			r.removePosition(keyspace.Position{Point: report.To, Peer: from}, &out)
		case n == nil:
			out.addGone(from, Link{From: report.To, To: report.From})
		default:
			r.adopt(n, keyspace.Position{Point: report.To, Peer: from}, report, &out)
		}
	}
	out.send(r.env)
}

// adopt copies the successor list of responder from report, unless n has a closer
// successor.
func (r *Ring) adopt(n *node, responder keyspace.Position, report Report, out *outbox) {
	if responder != n.successors[0] && !responder.Point.Between(n.point, n.successors[0].Point) {
		return
	}
	list := []keyspace.Position{responder}
	for _, p := range report.Successors {
		// Skip entries that wrap past n: a failed peer could otherwise circulate forever.
		if responder.Point != n.point && p.Point.Between(responder.Point, n.point) {
			list = append(list, p)
		}
	}
	r.setSuccessors(n, list, out)
	switch between := report.Predecessor; {
	case between.Point == n.point:
	case between.Peer != r.self && between.Point.Between(n.point, responder.Point) && !r.env.IsSuspected(between.Peer):
		out.addLink(n, between)
	default:
		r.renotify(n)
	}
}

func (r *Ring) renotify(n *node) {
	if n.renotifying {
		return
	}
	n.renotifying = true
	r.env.After(renotifyDelay, func() {
		n.renotifying = false
		if r.nodeAt(n.point) == n {
			r.stabilize(n)
		}
	})
}

// setSuccessors replaces n's list and, if out is not nil, queues updates for its neighbors.
func (r *Ring) setSuccessors(n *node, list []keyspace.Position, out *outbox) {
	list = r.normalizeSuccessors(n, list)
	if slices.Equal(list, n.successors) {
		return
	}
	old := n.successors[0]
	n.successors = list
	r.markChanged()
	if out != nil {
		out.addReport(n, n.predecessor)
		if list[0] != old {
			out.addLink(n, list[0])
		}
	}
}

// normalizeSuccessors builds n's successor list from positions and the local ones. The
// first Config.Successors entries have no gaps, which lets lookups skip to an owner.
// Later entries only add distinct peers, because a peer's positions fail together.
func (r *Ring) normalizeSuccessors(n *node, positions []keyspace.Position) []keyspace.Position {
	all := make([]keyspace.Position, 0, len(positions)+len(r.nodes))
	for _, p := range positions {
		if p.Peer != r.self && p.Peer != "" && !r.env.IsSuspected(p.Peer) {
			all = append(all, p)
		}
	}
	for _, own := range r.nodes {
		all = append(all, r.position(own))
	}
	first := n.point.Next()
	slices.SortStableFunc(all, func(a, b keyspace.Position) int { return a.Point.Sub(first).Compare(b.Point.Sub(first)) })

	list := make([]keyspace.Position, 0, r.config.Successors+1)
	peers := 0
	for _, p := range slices.Compact(all) {
		isNewPeer := !slices.ContainsFunc(list, func(q keyspace.Position) bool { return q.Peer == p.Peer })
		if isNewPeer || len(list) < r.config.Successors {
			list = append(list, p)
		}
		if isNewPeer {
			peers++
			if peers == r.config.Successors {
				break
			}
		}
	}
	return list
}

// Suspect removes a failed peer from the successor lists and the fingers. It
// stays a predecessor until another notifies.
func (r *Ring) Suspect(peer keyspace.PeerID) {
	var out outbox
	r.remove(func(p keyspace.Position) bool { return p.Peer == peer }, &out)
	out.send(r.env)
	r.abandonHopsTo(peer)
}

// removePosition removes a position that its peer has dropped. As a predecessor it keeps its Point, which
// still bounds the owned arc, and gets an empty Peer; see isDropped.
func (r *Ring) removePosition(gone keyspace.Position, out *outbox) {
	r.remove(func(p keyspace.Position) bool { return p == gone }, out)
	for _, n := range r.nodes {
		if n.predecessor == gone {
			n.predecessor.Peer = ""
		}
	}
}

// isDropped reports whether p is a predecessor that no longer exists.
func (r *Ring) isDropped(p keyspace.Position) bool {
	return p.Peer == "" || p.Peer == r.self && r.nodeAt(p.Point) == nil
}

func (r *Ring) remove(match func(keyspace.Position) bool, out *outbox) {
	for _, n := range r.nodes {
		n.removeFingers(match)
		if !slices.ContainsFunc(n.successors, match) {
			continue
		}
		remaining := slices.DeleteFunc(slices.Clone(n.successors), match)
		if !slices.ContainsFunc(remaining, func(p keyspace.Position) bool { return p.Peer != r.self }) {
			remaining = slices.Collect(n.fingers.All())
		}
		r.setSuccessors(n, remaining, out)
		r.env.Probe(n.successors[0].Peer)
	}
}
