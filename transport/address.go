package transport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// maxHostName is the longest name that DNS allows.
const maxHostName = 253

// An Address is an endpoint to dial, and optionally the peer ID expected there.
type Address struct {
	endpoint ma.Multiaddr // a host and a TCP port
	peer     peer.ID      // empty to accept any peer
}

// ParseAddress reads host:port, or a TCP multiaddr with or without /p2p/….
func ParseAddress(text string) (Address, error) {
	address, err := parseAddress(text)
	if err == nil {
		err = checkDialable(address.endpoint)
	}
	if err != nil {
		return Address{}, fmt.Errorf("bad address %q: %w", text, err)
	}
	return address, nil
}

// HasPeerID reports whether the address accepts only one peer.
func (a Address) HasPeerID() bool { return a.peer != "" }

// String returns the address as a multiaddr.
func (a Address) String() string {
	if a.peer == "" {
		return a.endpoint.String()
	}
	return a.endpoint.String() + "/p2p/" + a.peer.String()
}

// parseAddress checks syntax only, because some addresses are valid for listening but not for
// dialing.
func parseAddress(text string) (address Address, err error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "/") {
		text, err = hostPortToMultiaddr(text)
		if err != nil {
			return Address{}, err
		}
	}
	full, err := ma.NewMultiaddr(text)
	if err != nil {
		// The outer error only repeats the text.
		if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		return Address{}, err
	}
	address.endpoint, address.peer = peer.SplitAddr(full)
	return address, nil
}

func hostPortToMultiaddr(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil || strings.Contains(text, "/") {
		return "", errors.New("expected host:port, [IPv6]:port, or a multiaddr such as /ip4/127.0.0.1/tcp/7400")
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("the port %q is not a number up to 65535", port)
	}
	if host == "" {
		host = "0.0.0.0"
	}
	kind := "dns"
	if ip, err := netip.ParseAddr(host); err == nil {
		if ip.Zone() != "" {
			return "", fmt.Errorf("the IPv6 zone %q is not supported, as it means nothing to other peers; use an address that is not link-local", ip.Zone())
		}
		kind = "ip6"
		ip = ip.Unmap()
		if ip.Is4() {
			kind, host = "ip4", ip.String()
		}
	}
	return "/" + kind + "/" + host + "/tcp/" + port, nil
}

// checkEndpoint accepts exactly a host followed by a TCP port.
func checkEndpoint(endpoint ma.Multiaddr) error {
	if len(endpoint) != 2 || endpoint[1].Code() != ma.P_TCP {
		return errors.New("expected a host and a TCP port, as in /ip4/127.0.0.1/tcp/7400")
	}
	switch host := endpoint[0]; host.Code() {
	case ma.P_IP4, ma.P_IP6:
		return nil
	case ma.P_DNS, ma.P_DNS4, ma.P_DNS6:
		if name := host.Value(); len(name) > maxHostName || strings.ContainsFunc(name, isInvalidHostRune) {
			return fmt.Errorf("%q is not a host name", name)
		}
		return nil
	default:
		return errors.New("the host must be /ip4/, /ip6/, /dns/, /dns4/ or /dns6/")
	}
}

// isInvalidHostRune allows the underscore, which container names use.
func isInvalidHostRune(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.", r)
}

func checkDialable(endpoint ma.Multiaddr) error {
	if err := checkEndpoint(endpoint); err != nil {
		return err
	}
	switch {
	case endpoint[1].Value() == "0":
		return errors.New("port 0 is only for listening")
	case manet.IsIPUnspecified(endpoint):
		return errors.New("the host is unspecified; give one, such as 127.0.0.1")
	case manet.IsIP6LinkLocal(endpoint):
		return errors.New("a link-local IPv6 address cannot be dialled")
	}
	return nil
}
