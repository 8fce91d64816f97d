package transport

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	blankhost "github.com/libp2p/go-libp2p/p2p/host/blank"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/rondo/rondo/internal/resources"
)

// libp2p's own limits vary with the machine's memory, and allow one IP address
// eight connections. These are fixed, and fit a whole ring behind one address.
const (
	maxConnsPerSubnet = 4096
	maxConnsPerPeer   = 32
	maxStreams        = 32768
	maxStreamsPerPeer = maxStreams / 8
	// maxWindowMemory limits the reserved receive windows, not the bytes in use.
	maxWindowMemory = 16 << 30
)

// A minimalHost is a libp2p host with only TCP, TLS and yamux. libp2p.New would link more
// transports, and run identify, which discloses peer details to unauthenticated clients.
type minimalHost struct {
	host.Host
	swarm   *swarm.Swarm
	tcp     *discoveringTCP
	closers []io.Closer // in start order
}

// newMinimalHost returns a listening host, and the endpoints that it bound.
func newMinimalHost(config Config) (host.Host, []ma.Multiaddr, error) {
	endpoints, err := parseListen(config.Listen, config.RingKey)
	if err != nil {
		return nil, nil, err
	}
	key, err := parseIdentity(config.Identity)
	if err != nil {
		return nil, nil, err
	}
	h := &minimalHost{closers: []io.Closer{routeLibp2pLogs(config.Logger)}}
	if err := h.initComponents(key); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("cannot start libp2p: %w", err), h.Close())
	}
	bound, err := listen(h.swarm, endpoints)
	if err != nil {
		return nil, nil, errors.Join(err, h.Close())
	}
	return h, bound, nil
}

func (h *minimalHost) Close() (err error) {
	for _, part := range slices.Backward(h.closers) {
		err = errors.Join(err, part.Close())
	}
	return err
}

func (h *minimalHost) initComponents(key crypto.PrivKey) error {
	id, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return err
	}
	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return err
	}
	h.closers = append(h.closers, peers)
	resourceManager, err := newResourceManager(resources.ProcessBudget().RingConnections)
	if err != nil {
		return err
	}
	h.closers = append(h.closers, resourceManager)
	bus := eventbus.NewBus()
	h.swarm, err = swarm.NewSwarm(id, peers, bus,
		swarm.WithResourceManager(resourceManager),
		swarm.WithDialTimeoutLocal(dialTimeout),
		// Retrying one dead peer must not make libp2p give up on all of IPv6.
		swarm.WithIPv6BlackHoleSuccessCounter(nil))
	if err != nil {
		return err
	}
	h.closers = append(h.closers, h.swarm)
	if err := errors.Join(peers.AddPrivKey(id, key), h.addTCP(key)); err != nil {
		return err
	}
	blank := blankhost.NewBlankHost(h.swarm, blankhost.WithEventBus(bus))
	if blank == nil {
		return errors.New("cannot sign the peer record")
	}
	h.Host = blank

	// A blank host has no timeout for protocol negotiation.
	negotiate := h.swarm.StreamHandler()
	h.swarm.SetStreamHandler(func(s network.Stream) {
		_ = s.SetDeadline(time.Now().Add(handshakeTimeout))
		negotiate(s)
	})
	return nil
}

func (h *minimalHost) addTCP(key crypto.PrivKey) error {
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: yamux.DefaultTransport}}
	security, err := newTLSSecurity(key)
	if err != nil {
		return err
	}
	upgrade, err := upgrader.New([]sec.SecureTransport{coalescingTLS{security}}, muxers, nil, h.swarm.ResourceManager(), nil)
	if err != nil {
		return err
	}
	// With SO_REUSEPORT, two peers could silently share a port.
	sockets, err := tcp.NewTCPTransport(upgrade, h.swarm.ResourceManager(), nil, tcp.DisableReuseport())
	if err != nil {
		return err
	}
	h.tcp = &discoveringTCP{TcpTransport: sockets}
	return h.swarm.AddTransport(h.tcp)
}

// newResourceManager keeps a quarter of maxConns for outbound connections, so that inbound ones cannot
// cut the peer off from its ring.
func newResourceManager(maxConns int) (network.ResourceManager, error) {
	limits := rcmgr.PartialLimitConfig{
		System: rcmgr.ResourceLimits{
			Conns: rcmgr.LimitVal(maxConns), ConnsInbound: rcmgr.LimitVal(maxConns - maxConns/4), Streams: maxStreams, Memory: maxWindowMemory,
		},
		PeerDefault: rcmgr.ResourceLimits{Conns: maxConnsPerPeer, Streams: maxStreamsPerPeer},
	}
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: maxConnsPerSubnet}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 64, ConnCount: maxConnsPerSubnet}}),
		// No rate limit: a script may run the CLI in a loop.
		rcmgr.WithConnRateLimiters(&rate.Limiter{}),
		rcmgr.WithMetricsDisabled())
}
