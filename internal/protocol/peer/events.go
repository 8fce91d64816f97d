package peer

import (
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// An Event is an input of a Core. Its Done function, if any, is called within this or a later step, and
// must not call Core.Step.
type Event interface{ apply(*Core) }

// These events are valid at any time.
type (
	// Tick runs the timers that are due.
	Tick struct{}
	// A Completion is the done function of a Driver method, with its arguments bound.
	Completion func()
	// DiskSpace says whether the store is low on free space.
	DiskSpace struct{ Full bool }
	// Shutdown ends every call, and a Forget with Err. It is the last event.
	Shutdown struct{ Err error }
	// FindDuplicate looks for another process with a peer's ID; see bootstrap.FindDuplicate.
	FindDuplicate struct {
		Query bootstrap.DuplicateQuery
		Done  func(error)
	}
)

func (Tick) apply(c *Core)       { c.loop.Tick() }
func (e Completion) apply(*Core) { e() }

func (e DiskSpace) apply(c *Core) {
	c.diskFull = e.Full
	if c.peer != nil {
		c.peer.Reconciler.SetFull(e.Full)
	}
}

func (e Shutdown) apply(c *Core) {
	if c.peer != nil {
		c.peer.cancelOperations(e.Err)
	}
	if c.client != nil {
		c.client.CancelCalls()
		c.client.Router.ReleaseDedupRecords()
	}
}

func (e FindDuplicate) apply(c *Core) { bootstrap.FindDuplicate(c.loop, c.driver, e.Query, e.Done) }

// One of these gives a core its role.
type (
	// Join finds or founds a ring. The driver is then notified of Started, JoinFailed or Halted.
	Join struct{ Config Config }
	// Connect makes the core a client. SetSeeds supplies the ring's peers.
	Connect struct{}
)

func (e Join) apply(c *Core) {
	c.config = e.Config
	c.joiner = bootstrap.NewJoiner(c.loop, loopDialer{c.driver, c.loop}, e.Config.Bootstrap)
	c.joiner.Start(c.onJoined)
}

func (Connect) apply(c *Core) { c.client = newClient(c.loop, c.driver) }

// These events need Core.Client, which a peer has too.
type (
	// Receive carries the messages of one frame.
	Receive struct {
		From     view.ReplicaID // its Store is zero for a client
		Messages []any
	}
	// LinkFailure says that messages to or from Peer may have been lost.
	LinkFailure struct {
		Peer      keyspace.PeerID
		DialError string // empty if an open connection broke
	}
	// Probe checks whether Peer is alive.
	Probe struct{ Peer keyspace.PeerID }
	// SetSeeds replaces the peers through which a client reaches the ring.
	SetSeeds struct{ Peers []keyspace.PeerID }
	// StartCalls starts client requests.
	StartCalls struct{ Calls []*router.Call }
	// CancelCalls ends those of Calls that are running.
	CancelCalls struct{ Calls []*router.Call }
	// StartTxn starts a call of the transaction coordinator.
	StartTxn struct{ Call *txn.Call }
	// CancelTxn ends Call if it is running.
	CancelTxn struct{ Call *txn.Call }
	// ReleaseClaim ends the reservations of Claim.
	ReleaseClaim struct{ Claim *txn.Claim }
)

func (e *Receive) apply(c *Core) {
	for _, message := range e.Messages {
		c.receive(e.From, message)
	}
}

func (e LinkFailure) apply(c *Core) {
	c.client.Health.HandleLinkFailure(e.Peer, e.DialError)
	if c.client.Health.PeerStatus(e.Peer).Via == "" {
		c.client.Router.AbandonAttemptsAt(e.Peer)
	}
}

func (e Probe) apply(c *Core) { c.client.Health.Probe(e.Peer) }

func (e SetSeeds) apply(c *Core) {
	c.client.seeds = e.Peers
	for _, seed := range e.Peers {
		c.client.Health.Probe(seed)
	}
}

func (e *StartCalls) apply(c *Core) {
	for _, call := range e.Calls {
		c.client.Router.Start(call)
	}
}

func (e CancelCalls) apply(c *Core) {
	for _, call := range e.Calls {
		c.client.Router.Cancel(call)
	}
}

func (e StartTxn) apply(c *Core)     { c.client.Txns.Start(e.Call) }
func (e CancelTxn) apply(c *Core)    { c.client.Txns.Cancel(e.Call) }
func (e ReleaseClaim) apply(c *Core) { c.client.Txns.Release(e.Claim) }
