package httpapi

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
)

func TestOnlyLoopbackNamesAreServed(t *testing.T) {
	peer := nodetest.StartPeer(t)
	for _, config := range []Config{{}, {AnyHost: true}, {Password: "secret"}} {
		s := startServer(t, peer, config)
		for host, status := range map[string]int{
			"localhost": 200, "LOCALHOST.:80": 200, "127.0.0.2:1": 200, "[::1]:7480": 200,
			"other.example": 403, "localhost.other.example": 403, "127.0.0.1.other.example:80": 403, "0.0.0.0:7480": 403,
		} {
			s.ExpectStatus(status, "GET /v1/status", "", "Host: "+host, "Authorization: Bearer secret")
		}
	}
	s := startServer(t, peer, Config{AnyHost: true, Password: "secret"})
	s.ExpectStatus(200, "GET /v1/status", "", "Host: other.example", "Authorization: Bearer secret")
	s.ExpectStatus(401, "GET /v1/status", "", "Host: other.example")
}

func TestOtherSitesCanOnlyLinkToPages(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{})
	for _, header := range []string{
		"Origin: http://other.example", "Origin: null", "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
	} {
		s.ExpectStatus(403, "POST /v1/incr/n", "", header)
		s.ExpectStatus(403, "GET /v1/keys/n", "", header, "Sec-Fetch-Dest: document")
		s.ExpectStatus(403, "GET /openapi.json", "", header, "Sec-Fetch-Dest: iframe")
		s.ExpectStatus(200, "GET /openapi.json", "", header, "Sec-Fetch-Dest: document")
	}
	s.ExpectStatus(200, "POST /v1/incr/n", "", "Origin: http://"+s.Addr)
	s.ExpectStatus(200, "POST /v1/incr/n", "", "Origin: https://proxy.example", "Sec-Fetch-Site: same-origin")
	testutil.AssertEqual(t, "the count of accepted requests", s.ExpectStatus(200, "GET /v1/keys/n", "").Body, "2")
}

func TestPasswordIsRequiredExceptForHealthChecks(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{Password: "sé:same"})
	basic := func(text string) string {
		return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(text))
	}
	for _, route := range s.routes {
		status := 401
		if route.Path == "/healthz" || route.Path == "/readyz" {
			status = 200
		}
		s.ExpectStatus(status, route.Method+" "+route.Path, "")
	}
	for _, wrong := range []string{"Authorization: Bearer sé:sam", "Authorization: Bearer", "Authorization: sé:same", basic("sé:same")} {
		if challenge := s.ExpectStatus(401, "GET /v1/status", "", wrong).Header.Get("WWW-Authenticate"); !strings.HasPrefix(challenge, "Basic ") {
			t.Errorf("the challenge is %q", challenge)
		}
	}
	for _, right := range []string{"Authorization: bearer sé:same", basic(":sé:same"), basic("anyone:sé:same")} {
		s.ExpectStatus(200, "GET /v1/status", "", right)
	}
}

func TestDenyReasonLeavesOnlyHealthAndMetrics(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{DenyReason: "set a password", Metrics: prometheus.NewRegistry()})
	for _, route := range append(s.routes, Route{Method: "GET", Path: "/unknown"}) {
		request := route.Method + " " + route.Path
		if route.Path == "/healthz" || route.Path == "/readyz" || route.Path == "/metrics" {
			s.ExpectStatus(200, request, "")
			continue
		}
		response := s.ExpectStatus(403, request, "", "Authorization: Bearer anything")
		testutil.AssertEqual(t, "the error of "+request, gatewaytest.DecodeJSON[apiError](t, response).Message, "set a password")
	}
}

func TestValueIsServedAsAttachment(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{})
	s.ExpectStatus(204, "PUT /v1/keys/index.html", "<!doctype html><script>alert(1)</script>", "Content-Type: text/html")
	header := s.ExpectStatus(200, "GET /v1/keys/index.html", "", "Accept: text/html").Header
	testutil.AssertEqual(t, "the type", header.Get("Content-Type"), "application/octet-stream")
	testutil.AssertEqual(t, "the disposition", header.Get("Content-Disposition"), "attachment")
	testutil.AssertEqual(t, "sniffing", header.Get("X-Content-Type-Options"), "nosniff")
	testutil.AssertEqual(t, "the sandbox", strings.HasSuffix(header.Get("Content-Security-Policy"), "; sandbox"), true)
}
