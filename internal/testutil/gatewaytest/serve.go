// Package gatewaytest runs a gateway for a test, and sends it HTTP requests.
package gatewaytest

import (
	"errors"
	"net"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
)

// A Server is an HTTP or Redis gateway.
type Server interface {
	Serve(net.Listener) error
	Close() error
}

// Listen binds a free loopback port.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	return testutil.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
}

// Serve runs server on listener until the test ends, and returns the address.
func Serve(t testing.TB, server Server, listener net.Listener) string {
	serveErr := make(chan error, 1)
	go func() { serveErr <- server.Serve(listener) }()
	t.Cleanup(func() {
		closeErr := server.Close()
		testutil.RequireNoError(t, errors.Join(closeErr, <-serveErr))
	})
	return listener.Addr().String()
}
