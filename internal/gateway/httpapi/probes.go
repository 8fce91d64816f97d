package httpapi

import (
	"bytes"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rondo/rondo/node"
)

// The probes reserve no memory, so that they are answered however much of it clients hold.

func getHealth(rc *RequestContext) error {
	if rc.server.watchdog.isStuck() {
		return NewUnavailableError("the peer's event loop is stuck; send SIGQUIT to log its stack traces, and restart it")
	}
	rc.write(http.StatusOK, "text/plain; charset=utf-8", []byte("ok\n"))
	return nil
}

func getReadiness(rc *RequestContext, ring node.Node) error {
	// Omit the cause, because this endpoint is unauthenticated.
	if rc.server.watchdog.isUnresponsive() || ring.Ready(rc.StartTimeout()) != nil {
		return NewUnavailableError("the peer cannot serve, or has yet to receive its keys; run rondo status for the reason")
	}
	return getHealth(rc)
}

func getMetrics(rc *RequestContext) error {
	s := rc.server
	if s.config.Metrics == nil {
		return newAPIError(http.StatusNotFound, "no_such_path", "this gateway has no metrics")
	}
	response, err := s.renderMetrics(rc)
	if err != nil {
		return err
	}
	rc.write(response.status, rc.w.Header().Get("Content-Type"), response.body.Bytes())
	return nil
}

// renderMetrics runs one scrape at a time, because each needs far more memory than its response. It
// buffers the response, so that a client that does not read delays no other scrape.
func (s *Server) renderMetrics(rc *RequestContext) (*bufferedResponse, error) {
	gatherers := prometheus.Gatherers{s.config.Metrics}
	if !s.watchdog.isUnresponsive() { // otherwise a scrape may be blocked in the slot
		select {
		case s.scrapeSlot <- struct{}{}:
		case <-rc.StartTimeout().Done(): // without a timeout, each abandoned scrape would keep its connection
			return nil, NewUnavailableError("an earlier scrape has not finished; check the peer's disk")
		}
		defer func() { <-s.scrapeSlot }()
		if s.config.PeerMetrics != nil {
			gatherers = append(gatherers, s.config.PeerMetrics)
		}
	}
	response := &bufferedResponse{ResponseWriter: rc.w, status: http.StatusOK}
	promhttp.HandlerFor(gatherers, promhttp.HandlerOpts{}).ServeHTTP(response, rc.r)
	return response, nil
}

// A bufferedResponse passes on only the headers.
type bufferedResponse struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (r *bufferedResponse) WriteHeader(status int)      { r.status = status }
func (r *bufferedResponse) Write(p []byte) (int, error) { return r.body.Write(p) }
