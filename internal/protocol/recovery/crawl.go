package recovery

import (
	"cmp"
	"slices"
	"time"

	"github.com/rondo/rondo/keyspace"
)

const (
	// Requests are sent again this often. A peer counts as down if it is still suspected after one interval.
	retryInterval = 250 * time.Millisecond
	// A peer that answers pings has this long to send its state, or to scan its keys for a summary.
	stateTimeout   = 10 * time.Second
	summaryTimeout = 10 * time.Minute
)

// A crawl collects the state of every peer that can be found from this one.
type crawl struct {
	*Coordinator
	request *StateRequest
	seen    map[keyspace.PeerID]bool
	pending []pendingPeer
	states  []*State
	done    func([]*State)
}

type pendingPeer struct {
	id          keyspace.PeerID
	requestedAt time.Duration
}

// startCrawl calls done with the states of the peers that answered, sorted by peer ID.
func (c *Coordinator) startCrawl(summarize []keyspace.Arc, done func([]*State)) {
	cr := &crawl{
		Coordinator: c, request: &StateRequest{ID: c.Loop.NewID(), Summarize: summarize},
		seen: map[keyspace.PeerID]bool{}, done: done,
	}
	c.crawl = cr
	cr.visit(c.Loop.Self)
	c.Loop.After(retryInterval, cr.retry)
}

func (cr *crawl) visit(peer keyspace.PeerID) {
	if !cr.seen[peer] {
		cr.seen[peer] = true
		cr.pending = append(cr.pending, pendingPeer{peer, cr.Loop.Now().Mono})
		cr.send(peer)
	}
}

func (cr *crawl) send(peer keyspace.PeerID) {
	cr.Health.Probe(peer)
	cr.Loop.Send(peer, cr.request)
}

// HandleState records a peer's response to the running crawl.
func (c *Coordinator) HandleState(from keyspace.PeerID, m *State) {
	cr := c.crawl
	if cr == nil || m.ID != cr.request.ID || m.Replica.Peer != from ||
		slices.ContainsFunc(cr.states, func(s *State) bool { return s.Replica.Peer == from }) {
		return
	}
	cr.states = append(cr.states, m)
	cr.pending = slices.DeleteFunc(cr.pending, func(p pendingPeer) bool { return p.id == from })
	for _, peer := range slices.Concat(m.Neighbors, m.Recent) {
		cr.visit(peer)
	}
	cr.finishIfComplete()
}

func (cr *crawl) retry() {
	if cr.crawl != cr {
		return
	}
	cr.pending = slices.DeleteFunc(cr.pending, func(p pendingPeer) bool {
		return cr.Health.IsSuspected(p.id) && cr.Loop.Since(p.requestedAt) >= retryInterval
	})
	timeout := stateTimeout
	if len(cr.request.Summarize) > 0 {
		timeout = summaryTimeout
	}
	for _, p := range cr.pending {
		if cr.Loop.Since(p.requestedAt) > timeout {
			// The peer is running, so a plan must not ignore its copy.
			cr.crawl = nil
			cr.finish(&UnresponsiveError{p.id})
			return
		}
		cr.send(p.id)
	}
	cr.Loop.After(retryInterval, cr.retry)
	cr.finishIfComplete()
}

func (cr *crawl) finishIfComplete() {
	if len(cr.pending) == 0 {
		cr.crawl = nil
		slices.SortFunc(cr.states, func(a, b *State) int { return cmp.Compare(a.Replica.Peer, b.Replica.Peer) })
		cr.done(cr.states)
	}
}
