package demo

import (
	"context"
	"fmt"

	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// Add starts a new peer, and returns once it can serve.
func (r *Ring) Add(ctx context.Context) error {
	return r.applyChange(func() error {
		if len(r.listPeers()) >= MaxPeers {
			return fmt.Errorf("%w: a demo has at most %d peers", node.ErrInvalid, MaxPeers)
		}
		return r.joinPeer(ctx, r.allocateName())
	})
}

// Stop shuts a peer down gracefully, as SIGINT would.
func (r *Ring) Stop(_ context.Context, id keyspace.PeerID) error {
	return r.changePeer(id, func(p *peer) error { return p.node.Close() })
}

// Crash terminates a peer without notifying the others.
func (r *Ring) Crash(_ context.Context, id keyspace.PeerID) error {
	return r.changePeer(id, func(p *peer) error { return server.Crash(p.node) })
}

// Restart restarts a stopped or crashed peer, with the same ID and data directory.
func (r *Ring) Restart(ctx context.Context, id keyspace.PeerID) error {
	return r.changePeer(id, func(p *peer) error {
		if p.isRunning() {
			return nil
		}
		return r.joinPeer(ctx, p.name)
	})
}

func (r *Ring) changePeer(id keyspace.PeerID, apply func(*peer) error) error {
	return r.applyChange(func() error {
		for _, p := range r.listPeers() {
			switch {
			case p.id != id:
			case p.node == r.first:
				return fmt.Errorf("%w: the first peer serves the dashboard, so pick another", node.ErrInvalid)
			default:
				return apply(p)
			}
		}
		return fmt.Errorf("%w: the demo did not start the peer %q", node.ErrInvalid, id)
	})
}

func (r *Ring) applyChange(apply func() error) error {
	r.changeMu.Lock()
	defer r.changeMu.Unlock()
	if r.closed {
		return node.ErrClosed
	}
	return apply()
}
