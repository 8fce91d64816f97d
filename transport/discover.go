package transport

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	libp2ptransport "github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
)

// discoverPeerID returns the ID of the peer at endpoint, as libp2p dials only known IDs. Call release
// after dialing that ID.
func (t *Transport) discoverPeerID(ctx context.Context, endpoint ma.Multiaddr) (id peer.ID, release func(), err error) {
	own, ok := t.host.(*minimalHost)
	if !ok {
		id, err = t.discoverByMismatch(ctx, endpoint)
		return id, func() {}, err
	}
	endpoints, err := t.resolveEndpoint(ctx, endpoint)
	if err == nil {
		endpoints, err = t.filterEndpoints(ctx, endpoints)
	}
	if err != nil {
		return "", nil, err
	}
	id, release, err = own.tcp.discover(ctx, endpoints)
	if err != nil {
		return "", nil, simplifyDialError(ctx, err)
	}
	return id, release, nil
}

// discoverByMismatch dials a random ID, and reads the actual one from the error. An external host
// has no other way.
func (t *Transport) discoverByMismatch(ctx context.Context, endpoint ma.Multiaddr) (peer.ID, error) {
	err := t.dial(ctx, newRandomPeerID(), []ma.Multiaddr{endpoint})
	if mismatch, ok := errors.AsType[sec.ErrPeerIDMismatch](err); ok {
		return mismatch.Actual, nil
	}
	if errors.Is(err, swarm.ErrDialToSelf) {
		return t.host.ID(), nil
	}
	return "", simplifyDialError(ctx, err)
}

func newRandomPeerID() peer.ID {
	const sha256Multihash = "\x12\x20"
	return peer.ID(sha256Multihash + string(randomBytes(sha256.Size)))
}

// discoveringTCP is a TCP transport that learns a peer's ID and connects to it on one connection.
// A load balancer would route a second connection to another peer.
//
// It pauses the TLS handshake once the ID is known, and resumes it when the swarm dials that ID. If the
// swarm has a connection already, the handshake is aborted, so the remote peer never uses the surplus one.
type discoveringTCP struct {
	*tcp.TcpTransport

	mu     sync.Mutex
	paused []*discoveryDial
}

type discoveryDial struct {
	id     peer.ID // empty if the dial failed before the peer's certificate
	resume chan struct{}
	cancel context.CancelFunc

	done chan struct{} // closed once conn and err are set
	conn libp2ptransport.CapableConn
	err  error
}

// discover returns the ID of the first peer that responds at one of endpoints. Its dial stays paused
// until release.
func (d *discoveringTCP) discover(ctx context.Context, endpoints []ma.Multiaddr) (id peer.ID, release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	dials, reported := make([]*discoveryDial, len(endpoints)), make(chan *discoveryDial, len(endpoints))
	for i, endpoint := range endpoints {
		dials[i] = &discoveryDial{resume: make(chan struct{}), cancel: cancel, done: make(chan struct{})}
		go d.runDial(ctx, dials[i], endpoint, reported)
	}
	release = func() {
		d.takePaused(func(dial *discoveryDial) bool { return slices.Contains(dials, dial) })
		cancel()
		for _, dial := range dials {
			<-dial.done
		}
	}
	for range dials {
		if dial := <-reported; dial.id != "" {
			d.mu.Lock()
			d.paused = append(d.paused, dial)
			d.mu.Unlock()
			return dial.id, release, nil
		}
	}
	release()
	return "", nil, dials[0].err
}

// runDial sends dial to reported once, when it pauses or fails.
func (d *discoveringTCP) runDial(ctx context.Context, dial *discoveryDial, endpoint ma.Multiaddr, reported chan<- *discoveryDial) {
	defer close(dial.done)
	pause := identifyHook(func(id peer.ID) error {
		dial.id = id
		reported <- dial
		return waitForSignal(ctx, dial.resume)
	})
	dial.conn, dial.err = d.Dial(context.WithValue(ctx, identifyHookKey{}, pause), endpoint, newRandomPeerID())
	if dial.id == "" {
		reported <- dial
	}
}

// takePaused removes and returns the first paused dial that matches, or nil.
func (d *discoveringTCP) takePaused(match func(*discoveryDial) bool) *discoveryDial {
	d.mu.Lock()
	defer d.mu.Unlock()
	index := slices.IndexFunc(d.paused, match)
	if index < 0 {
		return nil
	}
	dial := d.paused[index]
	d.paused = slices.Delete(d.paused, index, index+1)
	return dial
}

// DialWithUpdates is the method by which the swarm dials.
func (d *discoveringTCP) DialWithUpdates(ctx context.Context, endpoint ma.Multiaddr, id peer.ID, updates chan<- libp2ptransport.DialUpdate) (libp2ptransport.CapableConn, error) {
	dial := d.takePaused(func(dial *discoveryDial) bool { return dial.id == id })
	if dial == nil {
		return d.TcpTransport.DialWithUpdates(ctx, endpoint, id, updates)
	}
	defer context.AfterFunc(ctx, dial.cancel)()
	close(dial.resume)
	<-dial.done
	return dial.conn, dial.err
}
