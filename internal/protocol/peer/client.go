package peer

import (
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/feature"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/locator"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// A Client sends requests to a ring and stores no data. Every Peer embeds one.
type Client struct {
	Loop    *eventloop.Loop
	Health  *health.Monitor
	Table   *view.Table
	Locator *locator.Locator
	Router  *router.Router
	Txns    *txn.Coordinator

	seeds []keyspace.PeerID
}

func newClient(l *eventloop.Loop, driver Driver) *Client {
	c := &Client{Loop: l, Table: view.NewTable(l, view.ReplicaID{Peer: l.Self}, nil)}
	c.Health = health.New(l, 0, feature.All, clientHealthHost{driver, c})
	c.Locator = locator.New(l, c.Table, c.Health, nil)
	c.Router = router.New(l, c.Table, c.Health, c.Locator)
	c.Txns = txn.New(l, c.Table, c.Health, c.Router)
	return c
}

// CancelCalls ends every call and transaction.
func (c *Client) CancelCalls() {
	c.Txns.CancelAll()
	c.Router.CancelAll()
}

type clientHealthHost struct {
	Driver
	client *Client
}

func (h clientHealthHost) Neighbors() []keyspace.PeerID     { return h.client.seeds }
func (clientHealthHost) Gossip(keyspace.PeerID, bool) []any { return nil }
