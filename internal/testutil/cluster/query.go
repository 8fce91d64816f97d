//go:build unix

package cluster

import (
	"context"
	"fmt"

	"github.com/rondo/rondo/node"
)

// QueryRingID returns the ID of the ring that p reports. It dials a new client,
// because a client stays bound to the first ring that it reaches.
func (c *Cluster) QueryRingID(ctx context.Context, p *Peer) (string, error) {
	client, err := c.Dial(ctx, p)
	if err != nil {
		return "", err
	}
	defer client.Close()
	status, err := client.Status(ctx)
	return status.Ring, err
}

// CheckRingID returns an error unless each of peers reports the ring ID expected.
func (c *Cluster) CheckRingID(ctx context.Context, expected string, peers ...*Peer) error {
	return ForEach(peers, func(p *Peer) error {
		actual, err := c.QueryRingID(ctx, p)
		if err != nil {
			return fmt.Errorf("querying the ring ID of %s: %w", p.Name, err)
		}
		if actual != expected {
			return fmt.Errorf("%s reports ring ID %s, expected %s", p.Name, actual, expected)
		}
		return nil
	})
}

// DescribeRing returns the peers and arcs that are visible through one peer.
func (c *Cluster) DescribeRing(ctx context.Context, entryPeer *Peer) (node.Ring, error) {
	client, err := c.Dial(ctx, entryPeer)
	if err != nil {
		return node.Ring{}, err
	}
	defer client.Close()
	return client.Ring(ctx)
}
