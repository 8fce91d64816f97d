package admin

import (
	"context"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
)

// A Client implements node.Admin by RPC, on the peers that a server.Client has dialed (its seeds).
type Client struct {
	connection *server.Client
}

// NewClient returns a Client that uses connection.
func NewClient(connection *server.Client) *Client { return &Client{connection} }

// Owned returns no arcs.
func (*Client) Owned() []keyspace.Arc { return nil }

// Lookup implements node.Admin.
func (c *Client) Lookup(ctx context.Context, key string) (report.Lookup, error) {
	return lookUpKey(key, func(p keyspace.Point) (report.Lookup, error) { return c.connection.CallAnySeed(ctx, lookupMethod, p) })
}

// Ready implements node.Admin.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.connection.CallAnySeed(ctx, readyMethod, rpc.None{})
	return err
}

// Status implements node.Admin.
func (c *Client) Status(ctx context.Context) (report.Status, error) {
	return c.connection.CallAnySeed(ctx, statusMethod.Method, rpc.None{})
}

// StatusOf implements node.Admin.
func (c *Client) StatusOf(ctx context.Context, peer keyspace.PeerID) (report.Status, error) {
	return c.connection.CallAnySeed(ctx, statusOfMethod, peer)
}

// Ring implements node.Admin.
func (c *Client) Ring(ctx context.Context) (report.Ring, error) {
	return c.connection.CallAnySeed(ctx, ringMethod, rpc.None{})
}

// Check implements node.Admin.
func (c *Client) Check(ctx context.Context) (report.Check, error) {
	return c.connection.CallAnySeed(ctx, checkMethod, rpc.None{})
}

// Wait implements node.Admin.
func (c *Client) Wait(ctx context.Context, peers int, progress func(report.Progress)) error {
	return pollUntilSettled(ctx, progress, func() (report.Progress, error) {
		p, err := c.connection.CallAnySeed(ctx, progressMethod, peers)
		if rpc.IsNoResponse(err) && ctx.Err() == nil { // the peer may be restarting
			return report.Progress{Waiting: "no peer responds"}, wake.Sleep(ctx, progressInterval)
		}
		return p, err
	})
}

// Forget implements node.Admin.
func (c *Client) Forget(ctx context.Context, peers []keyspace.PeerID, dryRun bool) ([]report.Rebuilt, error) {
	args := forgetArgs{peers, dryRun}
	if dryRun {
		return c.connection.CallAnySeed(ctx, forgetMethod, args)
	}
	rebuilt, err := c.connection.CallSeeds(ctx, forgetMethod, args, func(err error) bool { return rpc.IsNoResponse(err) && !rpc.MayHaveExecuted(err) })
	if rpc.MayHaveExecuted(err) {
		return nil, newForgetOutcomeUnknownError(err)
	}
	return rebuilt, err
}

// Leave does not fail over to another seed: that would make each of them leave.
func (c *Client) Leave(ctx context.Context, progress func(report.Progress)) error {
	seed := c.connection.ID()
	if seed == "" {
		return apierror.ErrClosed
	}
	err := pollLeave(ctx, progress, func() (leaveResponse, error) { return leaveMethod.Call(ctx, c.connection.Network(), seed, rpc.None{}) })
	if err == nil {
		c.connection.WaitForExit(ctx, seed)
	}
	return err
}
