package transport

import (
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/rondo/rondo/keyspace"
)

// protectionTag keeps an external host's connection manager from closing connections to peers in
// use.
const protectionTag = "rondo"

var errDisconnected = errors.New("the last connection closed")

// A remotePeer is the state kept for another peer while it is in use.
type remotePeer struct {
	id keyspace.PeerID
	// dialing is a semaphore that allows one dial at a time. That limits the dial rate, and keeps
	// dials from replacing each other's addresses in the peerstore.
	dialing chan struct{}

	// Transport.mu guards the rest.
	links         [priorityCount]*link
	readers       [priorityCount]*linkReader
	refCount      int           // links, incoming streams and calls
	idleTicks     int           // reapIdle runs since refCount was last positive
	authenticated bool          // a handshake has succeeded since the peer connected
	retryAt       time.Time     // when a failed dial or link may be tried again
	dropped       chan struct{} // closed once the last Reset has closed its connections
}

// acquireLocked returns the remotePeer of id, and keeps it and the Transport alive until release.
// The caller must hold t.mu, and t must not be closed.
func (t *Transport) acquireLocked(id keyspace.PeerID) *remotePeer {
	r := t.remotes[id]
	if r == nil {
		r = &remotePeer{id: id, dialing: make(chan struct{}, 1)}
		t.remotes[id] = r
		t.host.ConnManager().Protect(peer.ID(id), protectionTag)
	}
	r.refCount++
	r.idleTicks = 0
	t.running.Add(1)
	return r
}

// acquire locks t.mu and calls acquireLocked. It returns errClosed if t is closed.
func (t *Transport) acquire(id keyspace.PeerID) (*remotePeer, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, errClosed
	}
	return t.acquireLocked(id), nil
}

func (t *Transport) release(r *remotePeer) {
	t.mu.Lock()
	r.refCount--
	t.mu.Unlock()
	t.running.Done()
}

// removeRemote deletes r, whose refCount must be zero. The caller must hold t.mu.
func (t *Transport) removeRemote(r *remotePeer) {
	delete(t.remotes, r.id)
	t.host.ConnManager().Unprotect(peer.ID(r.id), protectionTag)
}

func (t *Transport) isConnected(id keyspace.PeerID) bool {
	if t.ringKey == nil {
		return len(t.listAllowedConns(peer.ID(id))) > 0
	}
	return t.host.Network().Connectedness(peer.ID(id)) == network.Connected
}

// handleDisconnect is called by libp2p for each connection that has closed.
func (t *Transport) handleDisconnect(_ network.Network, conn network.Conn) {
	id := keyspace.PeerID(conn.RemotePeer())
	if t.isConnected(id) {
		return
	}
	if t.ownsHost {
		// Otherwise the peerstore would keep every client's public key forever.
		t.host.Peerstore().RemovePeer(conn.RemotePeer())
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.remotes[id]
	if t.closed || r == nil || !r.authenticated {
		return
	}
	r.authenticated = false
	if r.idleTicks < silentAfterTicks {
		t.running.Go(func() { t.reportBroken(id, errDisconnected) })
	}
}

// Reset closes the connections to an unresponsive peer and drops its queued messages, so that the
// next Send redials. It does not block. Handler.Broken may be called as a result.
func (t *Transport) Reset(id keyspace.PeerID) {
	conns := t.listAllowedConns(peer.ID(id))

	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.remotes[id]
	if t.closed || r == nil {
		return
	}
	for priority, l := range r.links {
		if l != nil {
			l.cancel()
			r.links[priority] = nil
		}
	}
	dropped := make(chan struct{})
	r.dropped = dropped
	t.running.Go(func() {
		defer close(dropped)
		for _, conn := range conns {
			_ = conn.Close()
		}
	})
}
