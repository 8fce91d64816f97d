package transport

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// windowsAddrInUse is WSAEADDRINUSE, which does not match syscall.EADDRINUSE.
const windowsAddrInUse = syscall.Errno(10048)

// IsPortInUse reports whether err means that the port is already bound, on any operating system.
func IsPortInUse(err error) bool {
	return errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, windowsAddrInUse)
}

// CheckListen reports whether New would accept these settings. It binds nothing.
func CheckListen(listen []string, ringKey []byte) error {
	_, err := parseListen(listen, ringKey)
	return err
}

func parseListen(listen []string, ringKey []byte) ([]ma.Multiaddr, error) {
	endpoints := make([]ma.Multiaddr, len(listen))
	for i, text := range listen {
		var err error
		endpoints[i], err = parseListenEndpoint(text)
		if err != nil {
			return nil, fmt.Errorf("cannot listen on %q: %w", text, err)
		}
	}
	return endpoints, checkExposure(endpoints, ringKey)
}

func parseListenEndpoint(text string) (ma.Multiaddr, error) {
	address, err := parseAddress(text)
	if err != nil {
		return nil, err
	}
	endpoint := address.endpoint
	if err := checkEndpoint(endpoint); err != nil {
		return nil, err
	}
	switch host, port := endpoint[0], endpoint[1:]; {
	case manet.IsThinWaist(endpoint):
		return endpoint, nil
	case host.Value() != "localhost":
		return nil, fmt.Errorf("listening needs an IP address; give the name %q to --announce", host.Value())
	case host.Code() == ma.P_DNS6:
		return manet.IP6Loopback.Encapsulate(port), nil
	default:
		return manet.IP4Loopback.Encapsulate(port), nil
	}
}

// checkExposure validates ringKey or, if it is nil, requires all listening addresses to be
// loopback.
func checkExposure(listening []ma.Multiaddr, ringKey []byte) error {
	if ringKey != nil {
		return checkRingKey(ringKey)
	}
	for _, endpoint := range listening {
		if manet.IsThinWaist(endpoint) && !manet.IsIPLoopback(endpoint) {
			return fmt.Errorf("listening on %s would open the ring to the network; make a key with `rondo keygen` and pass --ring-key-file", endpoint)
		}
	}
	return nil
}

// An endpointBinder is the part of a swarm that listen uses.
type endpointBinder interface {
	AddListenAddr(ma.Multiaddr) error
	InterfaceListenAddresses() ([]ma.Multiaddr, error)
}

// listen binds every endpoint, whereas Swarm.Listen succeeds if any one binds. It returns the
// bound addresses in the same order, with wildcards expanded. It skips the IPv6 wildcard on a kernel
// without IPv6, unless that comes first, so that one dual-stack configuration works on every machine.
func listen(listener endpointBinder, endpoints []ma.Multiaddr) ([]ma.Multiaddr, error) {
	var bound []ma.Multiaddr
	for _, endpoint := range endpoints {
		err := listener.AddListenAddr(endpoint)
		if errors.Is(err, syscall.EAFNOSUPPORT) && manet.IsIPUnspecified(endpoint) && len(bound) > 0 {
			continue
		}
		if IsPortInUse(err) {
			err = fmt.Errorf("%w; stop what is using it, or choose another with --listen", errPortInUse)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot listen on %s: %w", endpoint, err)
		}
		all, err := listener.InterfaceListenAddresses()
		if err != nil {
			return nil, fmt.Errorf("cannot list the addresses of %s: %w", endpoint, err)
		}
		for _, address := range all {
			if !ma.Contains(bound, address) {
				bound = append(bound, address)
			}
		}
	}
	return bound, nil
}

// restartListener replaces a listener that libp2p has closed. libp2p closes one permanently even
// after a transient error, such as ENOMEM.
func (t *Transport) restartListener(listener network.Network, endpoint ma.Multiaddr) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || !t.ownsHost {
		return
	}
	t.running.Go(func() {
		for waitForSignal(t.ctx, time.After(retryInterval)) == nil {
			err := listener.Listen(endpoint)
			t.warnings.Warn().Err(err).Stringer("addr", endpoint).Msg("listener failed; restarting it")
			if err == nil {
				return
			}
		}
	})
}

// checkExternalHost validates an application's host (Config.Host), and returns its addresses.
func checkExternalHost(h host.Host, ringKey []byte) ([]ma.Multiaddr, error) {
	if slices.Contains(h.Mux().Protocols(), protocolID) {
		return nil, errors.New("this libp2p host already runs Rondo")
	}
	endpoints := h.Addrs()
	if len(endpoints) > 0 && len(filterAnnounceable(endpoints)) == 0 {
		return nil, errors.New("this libp2p host has no TCP address")
	}
	return endpoints, checkExposure(h.Network().ListenAddresses(), ringKey)
}

func parseAnnounce(announce []string) ([]ma.Multiaddr, error) {
	endpoints := make([]ma.Multiaddr, len(announce))
	for i, text := range announce {
		address, err := ParseAddress(text)
		if err != nil {
			return nil, fmt.Errorf("cannot announce: %w", err)
		}
		endpoints[i] = address.endpoint
	}
	return endpoints, nil
}

// filterAnnounceable returns the dialable endpoints. Loopback addresses come last, because users
// copy the first one to other machines.
func filterAnnounceable(endpoints []ma.Multiaddr) []ma.Multiaddr {
	var nonLoopback, loopback []ma.Multiaddr
	for _, endpoint := range endpoints {
		switch {
		case checkDialable(endpoint) != nil:
		case manet.IsIPLoopback(endpoint):
			loopback = append(loopback, endpoint)
		default:
			nonLoopback = append(nonLoopback, endpoint)
		}
	}
	return append(nonLoopback, loopback...)
}
