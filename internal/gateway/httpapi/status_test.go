package httpapi

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func TestStatusRingAndLookupEndpoints(t *testing.T) {
	peers := nodetest.NewRing(t, 2).Peers
	first, second := peers[0], peers[1]
	s, other := startServer(t, first, Config{}), testutil.Must(second.Status(t.Context()))(t).Peer
	testutil.AssertEqual(t, "the address", gatewaytest.DecodeJSON[node.Status](t, s.ExpectStatus(200, "GET /v1/status", "")).Addrs[0], first.Addrs()[0])
	testutil.AssertEqual(t, "the other peer", gatewaytest.DecodeJSON[node.Status](t, s.ExpectStatus(200, "GET /v1/status?peer="+other.String(), "")).Peer, other)
	testutil.AssertEqual(t, "the number of peers", len(gatewaytest.DecodeJSON[node.Ring](t, s.ExpectStatus(200, "GET /v1/ring", "")).Peers), 2)
	testutil.AssertEqual(t, "the point", gatewaytest.DecodeJSON[node.Lookup](t, s.ExpectStatus(200, "GET /v1/lookup/a//b", "")).Point, keyspace.PointOf("a//b"))
}

type unreadyRing struct{ node.Node }

func (unreadyRing) Ready(context.Context) error { return node.ErrUnavailable }

func TestReadyOnlyWhileThePeerCanServe(t *testing.T) {
	s, peer := startServer(t, nil, Config{}), nodetest.StartPeer(t)
	for _, step := range []struct {
		action func()
		status int
	}{
		{func() {}, 503},
		{func() { s.Attach(unreadyRing{}) }, 503},
		{func() { s.Attach(peer) }, 200},
		{func() { _ = nodetest.Crash(peer) }, 503},
	} {
		step.action()
		s.ExpectStatus(step.status, "GET /readyz", "")
		s.ExpectStatus(200, "GET /healthz", "")
	}
}

type schema struct {
	Properties map[string]schema
	AllOf      []schema
}

type openAPI struct {
	Paths      map[string]map[string]struct{ Parameters []parameter }
	Components struct {
		Parameters map[string]parameter
		Schemas    map[string]schema
	}
}

type parameter struct {
	Ref      string `json:"$ref"`
	Name, In string
}

func joinSorted(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), " ") }

func TestOpenAPIHasEveryRouteAndField(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{})
	api := gatewaytest.DecodeJSON[openAPI](t, s.ExpectStatus(200, "GET /openapi.json", ""))
	var described, served []string
	for path, methods := range api.Paths {
		for method, operation := range methods {
			var params []string
			for _, p := range operation.Parameters {
				if p.Ref != "" {
					p = api.Components.Parameters[strings.TrimPrefix(p.Ref, "#/components/parameters/")]
				}
				if p.In == "query" {
					params = append(params, p.Name)
				}
			}
			described = append(described, strings.ToUpper(method)+path+"("+joinSorted(params)+")")
		}
	}
	for _, route := range s.apiRoutes() {
		served = append(served, route.Method+route.Path+"("+joinSorted(route.Params)+")")
	}
	testutil.AssertEqual(t, "the description", joinSorted(described), joinSorted(served))

	schemas := api.Components.Schemas
	for path, parts := range map[string][]schema{
		"/v1/lookup/k": {schemas["Lookup"]}, "/v1/ring": {schemas["Ring"]}, "/v1/status": append(schemas["Status"].AllOf, schemas["Peer"]),
	} {
		fields := gatewaytest.DecodeJSON[map[string]any](t, s.ExpectStatus(200, "GET "+path, ""))
		for _, part := range parts {
			for name := range part.Properties {
				delete(fields, name)
			}
		}
		testutil.AssertEqual(t, "the undocumented fields of "+path, joinSorted(slices.Collect(maps.Keys(fields))), "")
	}
}
