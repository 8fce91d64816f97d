package transport

import "errors"

// The errors of this package wrap these. Test with [errors.Is].
var (
	// ErrSelf means that an address belongs to the local peer.
	ErrSelf = errors.New("that is this peer's own address")
	// ErrWrongRingKey means that two peers have different ring keys, or that a non-loopback address
	// requires one and none was given.
	ErrWrongRingKey = errors.New("wrong ring key")
	// ErrVersion means that two peers use different protocol versions.
	ErrVersion = errors.New("incompatible version of Rondo")
	// ErrNoAnswer means that a Call failed after its request may have been delivered. After any other
	// error, the request was not delivered.
	ErrNoAnswer = errors.New("no answer to the request")
)

var (
	errPortInUse = errors.New("the port is in use")
	errClosed    = errors.New("the transport is closed")
)
