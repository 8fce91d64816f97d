package transport

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
	madns "github.com/multiformats/go-multiaddr-dns"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/keyspace"
)

// Warnings are rate-limited, because a peer with the wrong key retries many times per second.
const (
	warningBurst  = 3
	warningPeriod = 30 * time.Second
)

// A Config describes a Transport.
type Config struct {
	// Identity is a private key from NewIdentity. If nil, a new one is generated.
	Identity []byte
	// Listen holds the addresses to bind. If it is empty, the Transport only dials.
	Listen []string
	// Announce holds the addresses that other peers dial. The default is the bound addresses.
	Announce []string
	// Seq is the sequence number of this peer's Contact. It must increase with each start.
	Seq int64
	// RingKey is a key from NewRingKey. If nil, any peer is accepted, but only on loopback.
	RingKey []byte
	// Host is an optional external libp2p host. It replaces Identity and Listen, keeps its own limits
	// and log, and is not closed by Close.
	Host host.Host
	// Logger receives the log. The zero Logger is silent.
	Logger zerolog.Logger
}

// A Handler receives a Transport's callbacks. Its methods are called concurrently, and may call
// any Transport method except Close. A panic in one is not recovered.
type Handler interface {
	// Encode appends one frame's payload to buf, on the link's writer goroutine. It must not retain
	// buf or messages.
	Encode(buf []byte, messages []any) []byte
	// Receive is called serially and in order with the frames of one peer and priority, and owns frame.
	// Blocking applies backpressure to the sender. An error closes only that stream.
	Receive(from keyspace.PeerID, frame []byte) error
	// Broken reports that messages to or from peer may have been lost: a dial failed, a link broke, or
	// the last connection closed. One failure can be reported several times. It is never called from
	// inside a method of the Transport. dialErr is nil unless a link could not be opened.
	Broken(peer keyspace.PeerID, dialErr error)
	// Answer serves a Call. ctx is canceled when the caller disconnects or cancels, or on Close.
	Answer(ctx context.Context, from keyspace.PeerID, request []byte) []byte
}

// A Transport is one peer's end of all its links. It is safe for concurrent use.
type Transport struct {
	host     host.Host
	ownsHost bool
	ringKey  []byte
	book     *AddrBook
	resolver *madns.Resolver
	notifiee network.Notifiee
	log      zerolog.Logger
	warnings zerolog.Logger // log, rate-limited

	unauthenticatedCount atomic.Int32 // handshakes in progress with unauthenticated peers

	handler Handler // set once served is closed
	served  chan struct{}

	ctx       context.Context // ends on Close
	cancel    context.CancelCauseFunc
	running   sync.WaitGroup
	closeOnce sync.Once

	// mu also guards the remotes and their links, so that Send takes one lock.
	// It is never held during I/O or a call of the Handler.
	mu      sync.Mutex
	closed  bool
	remotes map[keyspace.PeerID]*remotePeer
}

// New starts listening. Peers can Connect at once, but their frames and calls
// wait for Serve.
func New(config Config) (*Transport, error) {
	announced, err := parseAnnounce(config.Announce)
	if err != nil {
		return nil, err
	}
	h := config.Host
	var listening []ma.Multiaddr
	if h == nil {
		h, listening, err = newMinimalHost(config)
	} else {
		listening, err = checkExternalHost(h, config.RingKey)
	}
	if err != nil {
		return nil, err
	}
	if len(announced) == 0 {
		announced = filterAnnounceable(listening)
	}

	t := &Transport{
		host:     h,
		ownsHost: config.Host == nil,
		ringKey:  bytes.Clone(config.RingKey),
		book:     newAddrBook(newBookEntry(keyspace.PeerID(h.ID()), config.Seq, announced)),
		resolver: madns.DefaultResolver, // a swarm also reads it once, when it is created
		log:      config.Logger,
		warnings: config.Logger.Sample(&zerolog.BurstSampler{Burst: warningBurst, Period: warningPeriod}),
		served:   make(chan struct{}),
		remotes:  map[keyspace.PeerID]*remotePeer{},
	}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	t.notifiee = &network.NotifyBundle{DisconnectedF: t.handleDisconnect, ListenCloseF: t.restartListener}
	h.Network().Notify(t.notifiee)
	// Accept every version up to the handshake header, so that a mismatch gets a clear error.
	anyVersion := func(id protocol.ID) bool { return strings.HasPrefix(string(id), protocolFamily) }
	h.SetStreamHandlerMatch(protocolID, anyVersion, t.handleStream)
	t.running.Go(t.reapLoop)
	return t, nil
}

// Serve starts delivery in both directions, and returns. Call it once.
func (t *Transport) Serve(handler Handler) {
	t.handler = handler
	close(t.served)
}

// ID returns this peer's ID.
func (t *Transport) ID() keyspace.PeerID { return t.book.self }

// Addrs returns this peer's addresses, as multiaddrs that end in /p2p/….
func (t *Transport) Addrs() []string { return t.book.Addrs(t.ID()) }

// AddrBook returns the address book that the Transport dials from.
func (t *Transport) AddrBook() *AddrBook { return t.book }

// Close drops queued messages; see Flush. It waits for running Handler calls to return, so the
// caller must hold no lock that they take. The Handler is not called afterward.
func (t *Transport) Close() (err error) {
	t.closeOnce.Do(func() {
		t.mu.Lock()
		t.closed = true
		t.mu.Unlock()
		t.cancel(errClosed)
		t.host.RemoveStreamHandler(protocolID)
		t.host.Network().StopNotify(t.notifiee)
		t.running.Wait()

		t.mu.Lock()
		for _, r := range t.remotes {
			t.removeRemote(r)
		}
		t.mu.Unlock()
		if t.ownsHost {
			err = t.host.Close()
		}
	})
	return err
}

// reportBroken must run on a goroutine that Close waits for.
func (t *Transport) reportBroken(id keyspace.PeerID, cause error) {
	if waitForSignal(t.ctx, t.served) == nil {
		t.log.Debug().Err(cause).Stringer("peer", id).Msg("link broken")
		failure, _ := errors.AsType[linkDialError](cause)
		t.handler.Broken(id, failure.error)
	}
}

// waitForSignal waits for signal or ctx. It returns an error if ctx has ended, even if signal is also
// ready.
func waitForSignal[T any](ctx context.Context, signal <-chan T) error {
	select {
	case <-signal:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// withCloseCancel returns a child of ctx that is also canceled when the Transport closes.
func (t *Transport) withCloseCancel(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(t.ctx, func() { cancel(errClosed) })
	return ctx, func() { stop(); cancel(nil) }
}
