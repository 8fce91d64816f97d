package gatewaytest

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
)

// An HTTPClient sends requests to one server, and fails the test on a transport error.
type HTTPClient struct {
	Addr   string // host:port
	t      testing.TB
	client *http.Client
}

// ServeHTTP runs server on a free port until the test ends, and returns a client for it.
func ServeHTTP(t testing.TB, server Server) *HTTPClient {
	c := &HTTPClient{Serve(t, server, Listen(t)), t, &http.Client{Transport: &http.Transport{}}}
	t.Cleanup(c.client.CloseIdleConnections)
	return c
}

// A Response is an HTTP response whose body has been read.
type Response struct {
	Header http.Header
	Body   string
}

// ExpectStatus sends a request, and checks the response's status. It takes request as "METHOD PATH",
// and headers as "Name: value".
func (c *HTTPClient) ExpectStatus(expected int, request, body string, headers ...string) Response {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := testutil.Must(http.NewRequest(method, "http://"+c.Addr+path, strings.NewReader(body)))(c.t)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Add(name, value)
		}
	}
	response, err := c.client.Do(r)
	testutil.RequireNoError(c.t, err)
	defer response.Body.Close()
	content := testutil.Must(io.ReadAll(response.Body))(c.t)
	if response.StatusCode != expected {
		c.t.Errorf("%.80s %q: got %d %.200s, expected %d", request, headers, response.StatusCode, content, expected)
	}
	return Response{response.Header, string(content)}
}

// DecodeJSON returns the decoded body of response.
func DecodeJSON[T any](t testing.TB, response Response) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(response.Body), &value); err != nil {
		t.Fatalf("%v in %.200s", err, response.Body)
	}
	return value
}
