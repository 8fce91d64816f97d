package transport

import (
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/rondo/rondo/keyspace"
)

const (
	// reapInterval is how long a link must be idle to be closed.
	reapInterval = time.Minute
	// A peer's connections are closed after closeAfterTicks idle intervals. From silentAfterTicks on,
	// a disconnect is not reported as Broken, because the remote end also counts and may close first.
	silentAfterTicks = 2
	closeAfterTicks  = 4
)

func (t *Transport) reapLoop() {
	ticker := time.NewTicker(reapInterval)
	defer ticker.Stop()
	for waitForSignal(t.ctx, ticker.C) == nil {
		t.reapIdle(time.Now())
	}
}

// reapIdle closes idle links and connections. Counting ticks avoids reading the clock in Send and
// the writers.
func (t *Transport) reapIdle(now time.Time) {
	t.ageRemotes()
	if !t.ownsHost {
		return // the application may be using the connections
	}
	for _, conn := range t.host.Network().Conns() {
		t.mu.Lock()
		_, keep := t.remotes[keyspace.PeerID(conn.RemotePeer())]
		t.mu.Unlock()
		// This also closes unauthenticated connections older than handshakeTimeout.
		if !keep && now.Sub(conn.Stat().Opened) > handshakeTimeout {
			_ = conn.CloseWithError(network.ConnGarbageCollected)
		}
	}
}

func (t *Transport) ageRemotes() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.remotes {
		for _, l := range r.links {
			if l != nil {
				l.finishIfIdle()
			}
		}
		if r.refCount > 0 {
			continue
		}
		r.idleTicks++
		if r.idleTicks >= closeAfterTicks || !r.authenticated {
			t.removeRemote(r)
		}
	}
}
