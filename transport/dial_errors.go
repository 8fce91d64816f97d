package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/multiformats/go-multistream"
)

// ErrOtherPeer says that a dial reached a peer with another ID.
var ErrOtherPeer = errors.New("another peer is at that address")

var (
	errNoAddress         = errors.New("no address is known")
	errNotRondo          = errors.New("the listener at that address is not a Rondo peer")
	errClosedInHandshake = errors.New("the connection was closed during the handshake; the peer may be stopping or overloaded, or it is not a Rondo peer")
	errTimedOut          = fmt.Errorf("timed out waiting for a reply (%w)", context.DeadlineExceeded)
)

// simplifyDialError reduces an error from opening a stream to one line that names the cause.
// libp2p's errors have a line per address, and a clause per layer.
func simplifyDialError(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	if mismatch, ok := errors.AsType[sec.ErrPeerIDMismatch](err); ok {
		return fmt.Errorf("%w: %s, not %s", ErrOtherPeer, mismatch.Actual, mismatch.Expected)
	}
	if dial, ok := errors.AsType[*swarm.DialError](err); ok {
		err = selectDialCause(dial)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return errTimedOut
	}
	// An external host rejects another's certificate until an hour before that one's start. libp2p flattens the x509 error.
	if _, times, ok := strings.Cut(err.Error(), "certificate has expired or is not yet valid: "); ok {
		return fmt.Errorf("that peer's TLS certificate is not valid by this machine's clock (%s); correct the clock skew between the two machines", times)
	}
	switch {
	case errors.Is(err, swarm.ErrNoAddresses):
		return errNoAddress
	case errors.Is(err, swarm.ErrNoGoodAddresses):
		// Every endpoint passed checkDialable, so the cause must be an unresolved name.
		return errUnresolved
	case errors.Is(err, swarm.ErrDialToSelf):
		return fmt.Errorf("%w: this one", ErrOtherPeer)
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE),
		errors.Is(err, network.ErrNoConn), errors.Is(err, swarm.ErrConnClosed), strings.Contains(err.Error(), "remote error: tls:"):
		return errClosedInHandshake
	case errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}),
		// libp2p has no error value for this.
		strings.Contains(err.Error(), "failed to negotiate security protocol"):
		return errNotRondo
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno // such as "connection refused"
	}
	return err
}

// selectDialCause prefers the error of an address that was actually dialed: a peer on another machine
// may announce the same loopback address as this one.
func selectDialCause(dial *swarm.DialError) error {
	cause := dial.Cause
	for _, attempt := range dial.DialErrors {
		cause = attempt.Cause
		if !errors.Is(cause, swarm.ErrDialToSelf) {
			break
		}
	}
	return cause
}
