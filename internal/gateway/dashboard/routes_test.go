package dashboard

import (
	"testing"

	"github.com/rondo/rondo/internal/gateway/httpapi"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/node"
)

// startServer serves the dashboard on a loopback port. It attaches ring unless that is nil.
func startServer(t *testing.T, ring node.Node, demo Demo, password string) *gatewaytest.HTTPClient {
	server := httpapi.NewServer(httpapi.Config{Password: password, ExtraRoutes: NewRoutes(demo)})
	if ring != nil {
		server.Attach(ring)
	}
	return gatewaytest.ServeHTTP(t, server)
}

// A panickingDemo panics on any call.
type panickingDemo struct{ Demo }

func TestDemoRoutesAreUnavailableBeforeAttach(t *testing.T) {
	s := startServer(t, nil, panickingDemo{}, "")
	for _, route := range newDemoRoutes(panickingDemo{}) {
		s.ExpectStatus(503, route.Method+" "+route.Path, "")
	}
}

func TestEveryRouteIsProtected(t *testing.T) {
	routes := NewRoutes(panickingDemo{})
	withPassword := startServer(t, nil, panickingDemo{}, "secret")
	denying := gatewaytest.ServeHTTP(t, httpapi.NewServer(httpapi.Config{DenyReason: "set a password", ExtraRoutes: routes}))
	for _, route := range routes {
		withPassword.ExpectStatus(401, route.Method+" "+route.Path, "")
		denying.ExpectStatus(403, route.Method+" "+route.Path, "")
	}
}
