// Package locator finds the current view of a point.
//
// Views track the ring, so the successors of a point know its view. While a view lags behind the ring,
// the data replicas of an older view know a newer one. A search queries both groups. A client does not
// run Chord, so a peer searches on its behalf.
package locator

import (
	"maps"
	"slices"
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/collections"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const (
	// Minimum interval between searches for one view, regardless of how many requests wait for it.
	minSearchInterval = 40 * time.Millisecond
	// Limit per minSearchInterval. Further searches would mostly find the same views.
	maxSearches = 64
	// A newer view that is learned within this time is forwarded to the client.
	proxiedLookupTimeout = time.Second
	maxProxiedLookups    = 1024
)

// A Query requests the view of Point. The peer replies with a view.Update if it knows one newer than
// Epoch.
type Query struct {
	Point  keyspace.Point
	Epoch  uint64
	Search bool // the sender is a client, so search on its behalf
}

// Fields lists the fields for the codec.
func (q *Query) Fields(c *codec.Coder) {
	c.Point(1, &q.Point)
	c.Uint(2, &q.Epoch)
	c.Bool(3, &q.Search)
}

// LookupFinished is published after each Chord lookup of a search.
type LookupFinished struct{ Hops int }

// A Locator searches for views, and answers the searches of others.
type Locator struct {
	loop           *eventloop.Loop
	table          *view.Table
	health         *health.Monitor
	ring           *chord.Ring // nil in a client
	lastSearchAt   map[keyspace.Point]time.Duration
	proxiedLookups []proxiedLookup
	seedIndex      int
}

// A proxiedLookup is a search on behalf of a client.
type proxiedLookup struct {
	*Query
	client    keyspace.PeerID
	startedAt time.Duration
}

// New returns a locator. ring is nil in a client.
func New(l *eventloop.Loop, table *view.Table, monitor *health.Monitor, ring *chord.Ring) *Locator {
	return &Locator{loop: l, table: table, health: monitor, ring: ring, lastSearchAt: map[keyspace.Point]time.Duration{}}
}

// Find searches for a later view of p than the table knows. If there is one, the
// table soon learns it.
func (l *Locator) Find(p keyspace.Point) {
	known := l.table.KnownArcView(p)
	started := l.tryStartSearch(p, known)
	if !started {
		return
	}
	query := &Query{Point: p, Epoch: view.EpochOf(known.View)}
	var queried []keyspace.PeerID
	queryPeers := func(peers []keyspace.PeerID) {
		for _, peer := range peers {
			if peer != l.loop.Self && !l.health.IsSuspected(peer) && !slices.Contains(queried, peer) {
				queried = append(queried, peer)
				l.loop.Send(peer, query)
			}
		}
	}
	if known.View != nil {
		queryPeers(view.PeerIDs(known.View.DataReplicas()))
	}
	if l.ring == nil {
		l.querySeed(&Query{Point: p, Epoch: query.Epoch, Search: true})
		return
	}
	l.ring.Lookup(p, func(result chord.Result) {
		l.loop.Publish(LookupFinished{len(result.Path)})
		queryPeers(keyspace.DistinctPeers(result.Successors))
	})
}

func (l *Locator) tryStartSearch(p keyspace.Point, known view.ArcView) bool {
	if known.View != nil {
		p = known.Arc.To
	}
	if len(l.lastSearchAt) >= maxSearches {
		maps.DeleteFunc(l.lastSearchAt, func(_ keyspace.Point, at time.Duration) bool { return l.loop.Since(at) >= minSearchInterval })
	}
	if at, found := l.lastSearchAt[p]; found && l.loop.Since(at) < minSearchInterval || !found && len(l.lastSearchAt) >= maxSearches {
		return false
	}
	l.lastSearchAt[p] = l.loop.Now().Mono
	return true
}

// querySeed sends q to one reachable peer, in round-robin order because any one may be partitioned.
func (l *Locator) querySeed(q *Query) {
	peers := l.health.Peers()
	for range peers {
		l.seedIndex++
		peer := peers[l.seedIndex%len(peers)]
		l.health.Probe(peer)
		if l.health.IsReachable(peer) {
			l.loop.Send(peer, q)
			return
		}
	}
	clear(l.lastSearchAt) // no query was sent, so reset the rate limit
}

// HandleQuery sends a newer view of q.Point, now or once a search has found one.
func (l *Locator) HandleQuery(from keyspace.PeerID, q *Query) {
	sent := l.sendNewerView(from, q)
	if sent {
		return
	}
	// The sender's requests are failing in this view, so probe its data replicas.
	if v := l.table.Local().At(q.Point); v.Includes(l.table.Self) {
		for _, m := range v.DataReplicas() {
			l.health.Probe(m.Peer)
		}
	}
	if q.Search && l.ring != nil {
		l.proxiedLookups = collections.AppendBounded(l.proxiedLookups, proxiedLookup{q, from, l.loop.Now().Mono}, maxProxiedLookups)
		l.Find(q.Point)
	}
}

func (l *Locator) sendNewerView(to keyspace.PeerID, q *Query) bool {
	known := l.table.KnownArcView(q.Point)
	isNewer := view.EpochOf(known.View) > q.Epoch
	if isNewer {
		l.loop.Send(to, &view.Update{ArcViews: []view.ArcView{known}})
	}
	return isNewer
}

// ForwardNewViews forwards newly learned views to the clients with pending proxied lookups.
func (l *Locator) ForwardNewViews() {
	pending := l.proxiedLookups[:0]
	for _, lookup := range l.proxiedLookups {
		if l.loop.Since(lookup.startedAt) > proxiedLookupTimeout {
			continue
		}
		sent := l.sendNewerView(lookup.client, lookup.Query)
		if !sent {
			pending = append(pending, lookup)
		}
	}
	l.proxiedLookups = pending
}
