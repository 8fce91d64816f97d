package httpapi

import (
	"testing"

	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/node"
)

// A testServer is a Server on a loopback port, with a client.
type testServer struct {
	*Server
	*gatewaytest.HTTPClient
	t *testing.T
}

// startServer attaches ring unless it is nil.
func startServer(t *testing.T, ring node.Node, config Config) *testServer {
	server := NewServer(config)
	if ring != nil {
		server.Attach(ring)
	}
	return &testServer{server, gatewaytest.ServeHTTP(t, server), t}
}
