// Package chord is the Chord protocol of Stoica et al., with Zave's corrections,
// for a peer that occupies several positions.
//
// Each position keeps a predecessor, a successor list and fingers. A joiner looks
// up its positions and copies the lists that it finds. Then stabilize asks each
// successor for its neighbors, and notify lets the successor adopt a closer
// predecessor. A successor is adopted only when it has just responded, and a
// predecessor is replaced but never cleared. Changes are also pushed to predecessors
// immediately, so the periodic round only compensates for lost messages.
//
// A peer starts as a ring of its own positions, and joining is merging that ring
// with another. So rings of one, two and three peers need no other rule, and the
// same join heals a partition.
//
// The package does no I/O, starts no goroutine and reads no clock: see [Env].
package chord

import (
	"iter"
	"slices"
	"time"

	"github.com/rondo/rondo/fingertable"
	"github.com/rondo/rondo/keyspace"
)

// An Env provides a Ring with messaging, timers and failure detection. Its methods
// must not call back into the Ring synchronously.
type Env interface {
	// Send delivers message to Ring.Handle of the peer to, best effort. to may be
	// the local peer.
	Send(to keyspace.PeerID, message Message)
	// After calls f once d has passed.
	After(d time.Duration, f func())
	// Jitter returns a random duration between 0.5*d and 1.5*d.
	Jitter(d time.Duration) time.Duration
	// IsSuspected reports whether the peer is thought to have failed.
	IsSuspected(keyspace.PeerID) bool
	// Probe asks the failure detector to probe a peer from which a response is due.
	Probe(keyspace.PeerID)
	// Changed is called when a predecessor or a successor list changes.
	Changed()
}

// A Config holds the protocol's parameters.
type Config struct {
	Successors int           // how many distinct peers a successor list spans: the paper's r
	Interval   time.Duration // the mean time between rounds of stabilize
	Timeout    time.Duration // how long a lookup waits for one peer
	Fingers    int           // how many fingers a round repairs
	// IdleRounds, if not zero, reduces idle traffic: after that many rounds without
	// a change, only one round in that many runs.
	IdleRounds int
}

// A Ring is one peer's part of a Chord ring.
type Ring struct {
	env    Env
	config Config
	self   keyspace.PeerID
	nodes  []*node // sorted by point

	lookups         map[uint64]*lookup
	lastLookup      uint64
	repair          fingerRepair
	rounds          int
	unchangedRounds int // consecutive rounds without a change
	rejoins         int
}

// A node is one of this peer's positions.
type node struct {
	point         keyspace.Point
	predecessor   keyspace.Position
	successors    []keyspace.Position // never empty; copy on write
	fingers       fingertable.Table
	backupFingers fingertable.Table // the successor of each finger, used when the finger has failed
	renotifying   bool
}

// New returns a ring of the local positions at points, which must not be empty.
// Lookup IDs follow firstLookup, which should differ on every process start.
func New(env Env, config Config, self keyspace.PeerID, points []keyspace.Point, firstLookup uint64) *Ring {
	r := &Ring{env: env, config: config, self: self, lookups: map[uint64]*lookup{}, lastLookup: firstLookup}
	for _, p := range slices.SortedFunc(slices.Values(points), keyspace.Point.Compare) {
		r.nodes = append(r.nodes, newNode(p))
	}
	for _, n := range r.nodes {
		n.predecessor = r.position(r.before(n.point))
		n.successors = r.normalizeSuccessors(n, nil)
	}
	env.After(env.Jitter(config.Interval), r.runRound)
	return r
}

// Handle processes a message from another peer, or from this one.
func (r *Ring) Handle(from keyspace.PeerID, message Message) { message.handle(r, from) }

// Pointers holds the predecessor and successor list of the position at Point.
type Pointers struct {
	Point       keyspace.Point
	Predecessor keyspace.Position
	Successors  []keyspace.Position
}

// Pointers yields the pointers of each of the peer's positions, in order.
func (r *Ring) Pointers() iter.Seq[Pointers] {
	return func(yield func(Pointers) bool) {
		for _, n := range r.nodes {
			if !yield(Pointers{n.point, n.predecessor, n.successors}) {
				return
			}
		}
	}
}

// Fingers returns the fingers and backup fingers of all local positions.
func (r *Ring) Fingers() (fingers []keyspace.Position) {
	for _, n := range r.nodes {
		fingers = slices.AppendSeq(slices.AppendSeq(fingers, n.fingers.All()), n.backupFingers.All())
	}
	return fingers
}

// Local returns the peer's first position at or after p, followed by that
// position's successors. Owned reports whether p belongs to that position.
func (r *Ring) Local(p keyspace.Point) (positions []keyspace.Position, owned bool) {
	n := r.after(p)
	return append([]keyspace.Position{r.position(n)}, n.successors...), n.owns(p)
}

// Preceding returns the peer's last position before p, where a lookup of p starts.
func (r *Ring) Preceding(p keyspace.Point) keyspace.Position { return r.position(r.before(p)) }

// IsAlone reports whether the peer knows no successor but itself.
func (r *Ring) IsAlone() bool {
	return !slices.ContainsFunc(r.nodes, func(n *node) bool { return n.successors[0].Peer != r.self })
}

func newNode(p keyspace.Point) *node {
	return &node{point: p, fingers: fingertable.New(p), backupFingers: fingertable.New(p)}
}

func (n *node) removeFingers(match func(keyspace.Position) bool) {
	n.fingers.Remove(match)
	n.backupFingers.Remove(match)
}

func (n *node) owns(p keyspace.Point) bool {
	return keyspace.Arc{From: n.predecessor.Point, To: n.point}.Contains(p)
}

func (r *Ring) position(n *node) keyspace.Position {
	return keyspace.Position{Point: n.point, Peer: r.self}
}

func (r *Ring) search(p keyspace.Point) (index int, found bool) {
	return slices.BinarySearchFunc(r.nodes, p, func(n *node, p keyspace.Point) int { return n.point.Compare(p) })
}

// nodeAt returns the peer's position at p, or nil.
func (r *Ring) nodeAt(p keyspace.Point) *node {
	if i, found := r.search(p); found {
		return r.nodes[i]
	}
	return nil
}

// after returns the peer's first position at or after p.
func (r *Ring) after(p keyspace.Point) *node {
	i, _ := r.search(p)
	return r.nodes[i%len(r.nodes)]
}

// before returns the peer's last position before p.
func (r *Ring) before(p keyspace.Point) *node {
	i, _ := r.search(p)
	return r.nodes[(i+len(r.nodes)-1)%len(r.nodes)]
}
