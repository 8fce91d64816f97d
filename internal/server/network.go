package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/protocol/wire"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/transport"
)

// A network adapts a transport to the protocol, and implements rpc.Network.
type network struct {
	*transport.Transport
	warnings zerolog.Logger
	mux      *rpc.Mux // nil in a client
	// binding is nil until the peer has a ring. Earlier frames block until then: a dropped
	// ping would leave a restarted peer unreachable until the sender's probe timed out.
	binding        atomic.Pointer[ringBinding]
	unblocked      chan struct{} // closed by the first setBinding, or by close
	unblockReceive func()
}

// A ringBinding connects a network to the protocol instance that handles its frames.
type ringBinding struct {
	ring    bootstrap.RingInfo
	storeID uint64
	driver  *driver
	onFrame func() // if not nil, runs after each frame, under the driver's lock
}

func newRateLimitedLogger(log zerolog.Logger) zerolog.Logger {
	return log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
}

func newNetwork(t *transport.Transport, mux *rpc.Mux, log zerolog.Logger) *network {
	n := &network{Transport: t, mux: mux, warnings: newRateLimitedLogger(log), unblocked: make(chan struct{})}
	n.unblockReceive = sync.OnceFunc(func() { close(n.unblocked) })
	return n
}

func (n *network) setBinding(binding *ringBinding) {
	n.binding.Store(binding)
	n.unblockReceive()
}

func (n *network) Transmit(to keyspace.PeerID, message any) {
	size, isData := wire.EstimateSize(message)
	priority := transport.PriorityControl
	if isData {
		priority = transport.PriorityData
	}
	n.Send(to, priority, message, size)
}

func (n *network) Redial(peer keyspace.PeerID) { n.Reset(peer) }

func (n *network) Encode(buf []byte, messages []any) []byte {
	binding := n.binding.Load()
	return codec.Append(buf, &wire.Frame{Ring: binding.ring.ID, Store: binding.storeID, Messages: messages, LookupContact: n.lookUpContact})
}

func (n *network) lookUpContact(peer keyspace.PeerID) (wire.Contact, bool) {
	contact, ok := n.AddrBook().Contact(peer)
	return wire.Contact(contact), ok
}

var errOtherRing = errors.New("belongs to another ring")

// decodeFrame decodes data, checks its ring ID, and adds its contacts to the address book.
func (n *network) decodeFrame(ring uint64, data []byte) (*wire.Frame, error) {
	frame := new(wire.Frame)
	if err := codec.Decode(data, frame); err != nil {
		return nil, fmt.Errorf("malformed frame: %w", err)
	}
	if frame.Ring != ring {
		return nil, errOtherRing
	}
	for _, contact := range frame.Contacts {
		n.AddrBook().Learn(transport.Contact(contact))
	}
	return frame, nil
}

func (n *network) Receive(from keyspace.PeerID, data []byte) error {
	if n.binding.Load() == nil {
		<-n.unblocked
	}
	binding := n.binding.Load()
	if binding == nil {
		return nil
	}
	frame, err := n.decodeFrame(binding.ring.ID, data)
	if err != nil {
		n.warnings.Warn().Stringer("peer", from).Err(err).Msg("rejecting a peer")
		return err
	}
	binding.driver.withLock(func() {
		if n.binding.Load() != binding {
			return // the peer was reset meanwhile
		}
		binding.driver.receiveLocked(view.ReplicaID{Peer: from, Store: frame.Store}, frame.Messages)
		if binding.onFrame != nil {
			binding.onFrame()
		}
	})
	return nil
}

func (n *network) Broken(id keyspace.PeerID, dialErr error) {
	failure := peer.LinkFailure{Peer: id}
	switch {
	case errors.Is(dialErr, context.DeadlineExceeded):
		failure.DialError = health.CauseNoResponse
	case errors.Is(dialErr, transport.ErrOtherPeer):
		failure.DialError = transport.ErrOtherPeer.Error() // without the two peer IDs
	case dialErr != nil:
		failure.DialError = dialErr.Error()
	}
	if binding := n.binding.Load(); binding != nil {
		binding.driver.step(failure)
	}
}

func (n *network) Answer(ctx context.Context, from keyspace.PeerID, request []byte) []byte {
	if n.mux == nil {
		return nil
	}
	return n.mux.Serve(ctx, n.RingID(), from, request)
}

func (n *network) RingID() uint64 {
	if binding := n.binding.Load(); binding != nil {
		return binding.ring.ID
	}
	return 0
}

func (n *network) RoundTrip(ctx context.Context, to keyspace.PeerID, request []byte) ([]byte, error) {
	if to == n.ID() {
		return n.Answer(ctx, to, request), nil
	}
	return n.Call(ctx, to, request)
}

// flushTimeout bounds the wait to send the final messages to a peer that has stopped reading.
const flushTimeout = 250 * time.Millisecond

func (n *network) close() error {
	n.unblockReceive()
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	_ = n.Flush(ctx) // nothing depends on these messages
	return n.Close()
}

// pruneAddressBook drops the peers that are neither referenced by c nor in others. It needs the driver's lock.
func (n *network) pruneAddressBook(c *peer.Client, others []keyspace.PeerID) {
	used := map[keyspace.PeerID]bool{}
	for _, id := range append(c.Health.Peers(), others...) {
		used[id] = true
	}
	for id := range c.Table.ReferencedPeers {
		used[id] = true
	}
	n.AddrBook().Retain(func(id keyspace.PeerID) bool { return used[id] })
}

// pruneInterval is long, so that it rarely drops an address that was just learned.
const pruneInterval = time.Minute
