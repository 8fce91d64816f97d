package peer

import (
	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/keyspace"
)

// Hello answers a peer or a client that has dialed this one's address. It is valid from Join on.
type Hello struct {
	From  keyspace.PeerID
	Hello bootstrap.Hello
	Done  func(bootstrap.Reply) // called within the step
}

func (e Hello) apply(c *Core) {
	if c.peer != nil {
		e.Done(c.peer.handleHello(e.From, e.Hello))
	} else {
		e.Done(c.joiner.HandleHello(e.From, e.Hello))
	}
}

// These events need Core.Peer. After a reset or Shutdown, the Done of AwaitIntents, Lookup, Stop and Leave is never called.
type (
	// RenewLease renews the read lease of Point; see replica.LeasedRead.
	RenewLease struct{ Point keyspace.Point }
	// AwaitIntents waits until the store has the writes of committed transactions; see replica.Replica.AwaitIntents.
	AwaitIntents struct{ Done func() }
	// Lookup runs a Chord lookup.
	Lookup struct {
		Point keyspace.Point
		Done  func(chord.Result)
	}
	// Stop hands off the peer's copies before it exits. With an error, some view still needs it.
	Stop struct{ Done func(error) }
	// Leave removes the peer from its ring. With an error, it stays a member.
	Leave struct{ Done func(error) }
	// Forget removes permanently lost peers; see recovery.Coordinator.
	Forget struct {
		Peers  []keyspace.PeerID
		DryRun bool
		Done   func(recovery.Outcome)
	}
	// AbortForget ends the running Forget with Err.
	AbortForget struct{ Err error }
	// JoinVia merges the peer's ring with that of another member, as soon as that answers.
	JoinVia struct{ Peer keyspace.PeerID }
	// SaveRecord adds a record of the driver to the next commit. Message is encoded then, and must be
	// the same for each Name.
	SaveRecord struct {
		Name    string
		Message codec.Message
	}
)

func (e RenewLease) apply(c *Core)   { c.peer.Replica.Leases.Renew(e.Point) }
func (e AwaitIntents) apply(c *Core) { c.peer.Replica.AwaitIntents(e.Done) }
func (e Lookup) apply(c *Core)       { c.peer.Ring.Lookup(e.Point, e.Done) }

func (e Stop) apply(c *Core) {
	state := health.StateStopping
	if c.config.Bootstrap.Memory {
		state = health.StateLeaving // its copies do not survive a restart
	}
	c.stopping = true
	c.peer.Reconciler.Drain(state, e.Done)
}

func (e Leave) apply(c *Core) {
	c.peer.Reconciler.Drain(health.StateLeaving, func(err error) {
		if err != nil && !c.stopping {
			c.peer.Reconciler.AbortDrain()
		}
		e.Done(err)
	})
}

func (e Forget) apply(c *Core)      { c.peer.Recovery.Forget(e.Peers, e.DryRun, e.Done) }
func (e AbortForget) apply(c *Core) { c.peer.Recovery.Abort(e.Err) }
func (e JoinVia) apply(c *Core)     { c.peer.JoinVia(e.Peer) }

func (e SaveRecord) apply(c *Core) {
	if c.records[e.Name] == nil {
		c.records[e.Name] = c.loop.Disk.NewRecord(e.Name, e.Message)
	}
	c.records[e.Name].Save()
}
