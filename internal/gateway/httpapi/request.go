package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/rondo/rondo/internal/cli/backup"
	"github.com/rondo/rondo/node"
)

const (
	// maxTimeout is the upper bound of the timeout query parameter.
	maxTimeout = time.Minute
	// net/http cancels a request at the client's EOF, though a client that has only half-closed still reads.
	// The request runs this much longer, which covers a failover, and bounds how late an abandoned write runs.
	halfCloseTimeout = time.Second
)

// A RequestContext holds the state of one request and its response.
type RequestContext struct {
	Query url.Values // nil unless the route has Params

	server *Server
	w      http.ResponseWriter
	r      *http.Request

	key     string
	timeout time.Duration
	cancel  context.CancelFunc

	conn      *clientConn
	usedBytes int // of the connection's reservation
}

// WithRing adapts a handler that needs the ring. Until Server.Attach, the result responds with 503.
func WithRing(handle func(*RequestContext, node.Node) error) func(*RequestContext) error {
	return func(rc *RequestContext) error {
		ring := rc.server.ring.Load()
		if ring == nil {
			return NewUnavailableError("the peer is still starting; see its log for the reason")
		}
		return handle(rc, *ring)
	}
}

// StartTimeout starts the request's timeout and returns its context. Call it once, after reading any body.
func (rc *RequestContext) StartTimeout() (ctx context.Context) {
	// If the read deadline passed while waiting, net/http would cancel the request.
	_ = http.NewResponseController(rc.w).SetReadDeadline(time.Now().Add(maxTimeout + transferTimeout))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(rc.r.Context()), cmp.Or(rc.timeout, node.DefaultTimeout))
	stop := context.AfterFunc(rc.r.Context(), func() { time.AfterFunc(halfCloseTimeout, cancel) })
	rc.cancel = func() {
		stop()
		cancel()
	}
	return ctx
}

func (rc *RequestContext) finish() {
	if rc.cancel != nil {
		rc.cancel()
	}
	rc.conn.finishRequest()
}

// ParseParam parses the query parameter name, or returns defaultValue if it is absent. The error message
// uses expected to describe a valid value.
func (rc *RequestContext) ParseParam[T any](name string, defaultValue T, expected string, parse func(string) (T, error)) (T, error) {
	if !rc.Query.Has(name) {
		return defaultValue, nil
	}
	value, err := parse(rc.Query.Get(name))
	if err != nil {
		return value, NewInvalidError("%s must be %s, not %q", name, expected, rc.Query.Get(name))
	}
	return value, nil
}

// WithRange returns a parser that also rejects values outside [low, high].
func WithRange[T cmp.Ordered](parse func(string) (T, error), low, high T) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		if value >= low && value <= high {
			return value, err
		}
		return value, errors.New("out of range")
	}
}

func (rc *RequestContext) setWriteDeadline() {
	_ = http.NewResponseController(rc.w).SetWriteDeadline(time.Now().Add(transferTimeout))
}

func (rc *RequestContext) write(status int, contentType string, body []byte) {
	rc.setWriteDeadline()
	rc.w.Header().Set("Content-Type", contentType)
	rc.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	rc.w.WriteHeader(status)
	_, _ = bodyWriter{rc}.Write(body) // fails only if the client has disconnected
}

// A bodyWriter writes the response body, and records the client's progress.
type bodyWriter struct{ rc *RequestContext }

func (w bodyWriter) Write(data []byte) (int, error) {
	if client := w.rc.conn.client; client.IsCharged() {
		return client.Out.WriteToSocket(w.rc.w, data)
	}
	return w.rc.w.Write(data)
}

// streamJSON sends value with status 200, as it is encoded. Unlike SendJSON it reserves no memory, so only
// a disconnection makes it fail.
func (rc *RequestContext) streamJSON(value any) {
	rc.setWriteDeadline()
	rc.w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalEncode(jsontext.NewEncoder(bodyWriter{rc}), value)
}

func (rc *RequestContext) send(contentType string, body []byte) error {
	// The body replaces whatever the handler has reserved to build it.
	rc.usedBytes = rc.conn.computeHeaderSize()
	if len(body) > initialBodyBytes { // the short response to a write must not fail
		if err := rc.reserve(len(body)); err != nil {
			return err
		}
	}
	rc.conn.client.Shrink(rc.usedBytes + len(body))
	rc.write(http.StatusOK, contentType, body)
	return nil
}

// SendStatus sends a response without a body.
func (rc *RequestContext) SendStatus(status int) error {
	rc.setWriteDeadline()
	rc.w.WriteHeader(status)
	return nil
}

// SendJSON sends value with status 200.
func (rc *RequestContext) SendJSON(value any) error {
	body, err := encodeJSON(value)
	if err != nil {
		return err
	}
	return rc.send("application/json", body)
}

func (rc *RequestContext) sendError(err error) {
	r := toAPIError(err)
	rc.conn.client.Shrink(rc.conn.computeHeaderSize())
	switch r.status {
	case http.StatusServiceUnavailable:
		rc.w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		rc.server.config.Logger.Error().Err(err).Msg("an HTTP request failed")
	}
	body, _ := encodeJSON(r) // strings always encode
	rc.write(r.status, "application/json", body)
}

// encodeJSON uses the same encoding as the CLI's --json flag.
func encodeJSON(value any) ([]byte, error) {
	var body bytes.Buffer
	err := backup.NewEncoder(&body).Encode(value)
	return body.Bytes(), err
}
