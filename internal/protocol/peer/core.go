package peer

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

// ErrReset ends the operations of a peer that has discarded its store ID.
var ErrReset = errors.New("the peer is rejoining its ring as a new member")

// A Core is the protocol state of one process. It becomes a peer with Join, or a client with Connect.
// It is not safe for concurrent use.
type Core struct {
	driver Driver
	loop   *eventloop.Loop // replaced by a reset

	config Config
	joiner *bootstrap.Joiner
	client *Client // nil until it has a ring
	peer   *Peer   // nil in a client, too

	diskFull bool
	stopping bool
	records  map[string]*eventloop.Record // see SaveRecord
}

// NewCore returns a core that has no role yet.
func NewCore(self keyspace.PeerID, random *rand.Rand, driver Driver, now eventloop.Time) *Core {
	c := &Core{driver: driver}
	c.startLoop(self, random, now)
	return c
}

func (c *Core) startLoop(self keyspace.PeerID, random *rand.Rand, now eventloop.Time) {
	c.loop, c.records = eventloop.New(self, random, loopHost{c.driver, c}, now), map[string]*eventloop.Record{}
}

// Step handles event and all the work that it causes at the time now. It returns when a Tick is due,
// on the monotonic clock, unless no timer is pending.
func (c *Core) Step(now eventloop.Time, event Event) (nextTick time.Duration, hasTimer bool) {
	wasHalted := c.loop.IsHalted()
	c.loop.Begin(now)
	event.apply(c)
	c.loop.End()
	if c.loop.IsHalted() && !wasHalted && c.peer != nil {
		c.restartPeer()
	}
	return c.loop.NextTick()
}

// Peer returns the running peer, or nil. Between steps the driver may read its state, but not change it.
func (c *Core) Peer() *Peer { return c.peer }

// Client is like Peer, for the part that clients have too.
func (c *Core) Client() *Client { return c.client }

// WaitReason says why the core has not started a peer since Join.
func (c *Core) WaitReason() string { return c.joiner.WaitReason() }

func (c *Core) onJoined(result bootstrap.Result, err error) {
	if err != nil {
		c.driver.Notify(JoinFailed{err})
		return
	}
	membership := c.config.Membership
	membership.Ring, membership.Copies = result.Ring.ID, result.Ring.Copies
	c.startPeer(membership, Started{Founded: result.Founded, Known: slices.Concat(c.config.Known, result.Peers)})
}

func (c *Core) startPeer(membership Membership, started Started) {
	p, err := newPeer(c.loop, c.driver, c.config, membership, started.Known)
	if err != nil {
		c.loop.Halt() // the components that were built have set timers
		c.driver.Notify(Halted{err})
		return
	}
	c.peer, c.client = p, &p.Client
	c.driver.Notify(started)
	p.start(started.Founded)
	p.Reconciler.SetFull(c.diskFull)
}

// restartPeer replaces a peer whose loop has halted for a reset.
func (c *Core) restartPeer() {
	previous := c.peer
	previous.cancelOperations(ErrReset)
	if previous.Reconciler.IsDraining() {
		c.driver.Notify(Halted{})
		return
	}
	c.startLoop(c.loop.Self, c.loop.Rand, c.loop.Now())
	c.startPeer(previous.Membership, Started{Reset: true, Known: previous.barrier.rejoinVia})
	c.loop.End()
}

// A loopHost is the eventloop.Host of a Core. Disk work goes straight to the driver.
type loopHost struct {
	eventloop.AsyncStorage
	core *Core
}

func (h loopHost) Send(to keyspace.PeerID, message any) {
	if p := h.core.peer; p != nil {
		p.send(to, message)
	} else {
		h.core.client.Health.Send(to, message)
	}
}

func (h loopHost) Notify(notification eventloop.Notification) {
	if p := h.core.peer; p != nil {
		p.notify(notification)
	} else {
		h.core.client.notify(notification)
	}
	h.core.driver.Notify(notification)
}

func (h loopHost) PrepareCommit() (synced func()) { return h.core.peer.detector.PrepareCommit() }

// A loopDialer drops the responses that arrive after its loop has halted.
type loopDialer struct {
	bootstrap.Dialer
	loop *eventloop.Loop
}

func (d loopDialer) Resolve(seed string, done func([]bootstrap.Endpoint, error)) {
	d.Dialer.Resolve(seed, func(endpoints []bootstrap.Endpoint, err error) {
		if !d.loop.IsHalted() {
			done(endpoints, err)
		}
	})
}

func (d loopDialer) SendHello(address string, hello bootstrap.Hello, done func(bootstrap.Response)) {
	d.Dialer.SendHello(address, hello, func(response bootstrap.Response) {
		if !d.loop.IsHalted() {
			done(response)
		}
	})
}
