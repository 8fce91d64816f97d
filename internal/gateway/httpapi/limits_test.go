package httpapi

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/resources"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func (s *testServer) sendRaw(format string, args ...any) *net.TCPConn {
	conn := testutil.Must(net.Dial("tcp", s.Addr))(s.t).(*net.TCPConn)
	s.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testutil.Timeout))
	testutil.Must(fmt.Fprintf(conn, format, args...))(s.t)
	return conn
}

func expectStatusLine(t *testing.T, conn net.Conn, status string) {
	t.Helper()
	if line := testutil.Must(bufio.NewReader(conn).ReadString('\n'))(t); !strings.Contains(line, status) {
		t.Errorf("got %q, expected %s", line, status)
	}
}

const rawPut = "PUT /v1/keys/k HTTP/1.1\r\nHost: localhost\r\n"

func TestValuesUpToTheLimit(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{})
	largest := strings.Repeat("v", node.MaxValueSize)
	s.ExpectStatus(204, "PUT /v1/keys/k?timeout=1m", largest)

	expectStatusLine(t, s.sendRaw(rawPut+"Content-Length: %d\r\n\r\n", node.MaxValueSize+1), "413")
	expectStatusLine(t, s.sendRaw(rawPut+"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s!\r\n0\r\n\r\n", len(largest)+1, largest), "413")
	cut := s.sendRaw(rawPut + "Content-Length: 5\r\n\r\nhalf")
	_ = cut.CloseWrite()
	expectStatusLine(t, cut, "400")

	testutil.AssertEqual(t, "the value's integrity", s.ExpectStatus(200, "GET /v1/keys/k?timeout=1m", "").Body == largest, true)
}

func startLimitedServer(t *testing.T, limits admission.Config) (*testServer, *admission.Controller) {
	controller := admission.NewController(limits)
	return startServer(t, nodetest.StartPeer(t), Config{Admission: controller, Metrics: prometheus.NewRegistry()}), controller
}

func (s *testServer) expectProbesToSucceed() {
	s.t.Helper()
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		expectStatusLine(s.t, s.sendRaw("GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path), "200")
	}
}

func TestExhaustedMemoryRejectsOnlyLargeValues(t *testing.T) {
	const sizeBytes = 1 << 20
	s, controller := startLimitedServer(t, admission.Config{SharedBytes: sizeBytes})
	large, small := strings.Repeat("v", resources.ExemptBytes), strings.Repeat("v", 8<<10)
	s.ExpectStatus(204, "PUT /v1/keys/large", large)
	s.ExpectStatus(200, "GET /v1/keys/large", "")
	announced := s.sendRaw(rawPut+"Content-Length: %d\r\nExpect: 100-continue\r\n\r\n", node.MaxValueSize)
	expectStatusLine(t, announced, "100")
	testutil.WaitUntilTrue(t, "all memory to be released", func() bool { return controller.ReadUsage().ChargedBytes == 0 })

	for range 2 { // the pool, and the overdraft
		testutil.RequireNoError(t, controller.Admit(admission.Redis, func() {}).Reserve(t.Context(), resources.ExemptBytes+sizeBytes, testutil.Timeout))
	}
	s.ExpectStatus(503, "PUT /v1/keys/other?timeout=10ms", large)
	s.ExpectStatus(404, "GET /v1/keys/other", "")
	s.ExpectStatus(503, "GET /v1/keys/large?timeout=10ms", "")
	s.ExpectStatus(503, "GET /v1/keys?timeout=10ms", "")
	s.ExpectStatus(204, "PUT /v1/keys/small", small)
	s.ExpectStatus(200, "GET /v1/keys/small", "")
	s.expectProbesToSucceed()
}

func TestStalledClientIsEvictedForAnother(t *testing.T) {
	value := strings.Repeat("v", node.MaxValueSize/2)
	for name, request := range map[string]string{
		"in the headers":  rawPut + "X: " + value[:maxHeaderSize/2],
		"in the body":     rawPut + fmt.Sprintf("Content-Length: %d\r\n\r\n", len(value)) + value[:2*initialBodyBytes],
		"in the response": "GET /v1/keys/large HTTP/1.1\r\nHost: localhost\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// With this limit only the holder of the overdraft can have any memory.
			s, controller := startLimitedServer(t, admission.Config{SharedBytes: 1})
			s.ExpectStatus(204, "PUT /v1/keys/large?timeout=1m", value)
			testutil.WaitUntilTrue(t, "all memory to be released", func() bool { return controller.ReadUsage().ChargedBytes == 0 })
			stalled := s.sendRaw("%s", request)
			testutil.WaitUntilTrue(t, "the client to hold memory", func() bool { return controller.ReadUsage().ChargedBytes > 0 })
			if name == "in the response" {
				expectStatusLine(t, stalled, "200")
			}
			s.ExpectStatus(204, "PUT /v1/keys/other?timeout=30s", value[:300<<10])
			if size, err := io.Copy(io.Discard, stalled); size >= int64(len(value)) || os.IsTimeout(err) {
				t.Errorf("the stalled client read %d bytes and then %v, expected it to be disconnected", size, err)
			}
		})
	}
}

func TestSurplusConnectionServesOnlyProbes(t *testing.T) {
	s, controller := startLimitedServer(t, admission.Config{MaxConnections: 1})
	busy := controller.Admit(admission.Redis, func() {})
	for range 2 * resources.SurplusConnections {
		s.sendRaw("GET /") // fills the surplus slots
	}
	s.expectProbesToSucceed()
	response := testutil.Must(io.ReadAll(s.sendRaw(rawPut + "Content-Length: 1\r\n\r\nx")))(t)
	if text := string(response); !strings.HasPrefix(text, "HTTP/1.1 503") || !strings.Contains(text, "connection limit") {
		t.Errorf("got %q, expected a rejection that names the limit", text)
	}
	busy.Close()
	s.ExpectStatus(404, "GET /v1/keys/k", "")
}

func TestIdleConnectionIsClosedForANewOne(t *testing.T) {
	s, _ := startLimitedServer(t, admission.Config{MaxConnections: 1})
	idle := s.sendRaw(rawPut + "Content-Length: 1\r\n\r\nx")
	expectStatusLine(t, idle, "204")
	testutil.WaitUntilTrue(t, "a new connection to be admitted", func() bool {
		conn := s.sendRaw("GET /v1/keys/k HTTP/1.0\r\n\r\n")
		defer conn.Close()
		return strings.Contains(string(testutil.Must(io.ReadAll(conn))(t)), "200 OK")
	})
	_ = idle.SetDeadline(time.Now().Add(idleTimeout / 2))
	testutil.Must(io.ReadAll(idle))(t)
}
