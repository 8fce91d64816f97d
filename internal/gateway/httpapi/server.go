// Package httpapi is the HTTP gateway: it translates requests to a [node.Node]. Other packages
// add endpoints through Config.ExtraRoutes.
package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/gateway/password"
	"github.com/rondo/rondo/node"
)

const (
	// Every byte of the longest key may be percent-encoded.
	maxHeaderSize = 3*node.MaxKeySize + 16<<10

	headerTimeout = 10 * time.Second
	idleTimeout   = time.Minute
	// Enough to transfer the largest value at a little over 2 Mbit/s.
	transferTimeout = time.Minute
	// Lets a request with the default timeout complete.
	drainTimeout = node.DefaultTimeout + time.Second
)

// A Config describes a Server. The zero Config suits a loopback address.
type Config struct {
	// Password, unless empty, is needed for all but the health checks.
	Password string
	// DenyReason, unless empty, is the message of a 403 for all but the health checks and metrics.
	DenyReason string
	// AnyHost accepts every Host header, not only loopback names, because a remotely reachable server cannot
	// know its DNS names. It has no effect without a Password.
	AnyHost bool
	// TLS, if not nil, enables HTTPS.
	TLS *tls.Config
	// Metrics, if not nil, is served at /metrics.
	Metrics prometheus.Gatherer
	// PeerMetrics, if not nil, is served with Metrics unless the event loop is unresponsive, which
	// would block it.
	PeerMetrics prometheus.Gatherer
	// Admission bounds the connections and their memory. If nil, the server has its own, with the default limits.
	Admission *admission.Controller
	// ExtraRoutes are served beside the API, with the same authorization and limits.
	ExtraRoutes []Route
	Logger      zerolog.Logger
}

// A Server is an HTTP gateway. Until Attach it is alive but not ready, so that
// a supervisor does not kill a peer that is waiting for its ring.
type Server struct {
	config     Config
	ring       atomic.Pointer[node.Node]
	http       *http.Server
	routes     []Route
	password   password.Verifier
	unused     unusedConns
	watchdog   watchdog
	scrapeSlot chan struct{} // see renderMetrics
}

// NewServer returns a Server that has no ring yet.
func NewServer(config Config) *Server {
	if config.Admission == nil {
		config.Admission = admission.NewController(admission.Config{Logger: config.Logger})
	}
	s := &Server{config: config, scrapeSlot: make(chan struct{}, 1), password: password.NewVerifier(config.Password)}
	s.routes = append(s.apiRoutes(), config.ExtraRoutes...)
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.serveHTTP),
		MaxHeaderBytes:    maxHeaderSize,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          log.New(errorLogWriter{config.Logger}, "", 0),
		ConnContext:       attachConn,
		ConnState: func(conn net.Conn, state http.ConnState) {
			s.unused.track(conn, state)
			unwrapConn(conn).changeState(state)
		},
	}
	s.http.RegisterOnShutdown(s.unused.closeAll)
	return s
}

// Attach sets the Node that serves requests.
func (s *Server) Attach(ring node.Node) { s.ring.Store(&ring) }

// pingEventLoop returns once the event loop, if there is one yet, has run. It involves no disk or network I/O.
func (s *Server) pingEventLoop(ctx context.Context) {
	if ring := s.ring.Load(); ring != nil {
		_ = (*ring).Ready(ctx) // either answer comes from the loop
	}
}

// Serve accepts connections from listener until Close, and then returns nil.
func (s *Server) Serve(listener net.Listener) error {
	ctx, stopWatchdog := context.WithCancel(context.Background())
	defer stopWatchdog()
	go s.watchdog.run(ctx, s.pingEventLoop)
	listener = admittingListener{listener, s.config.Admission}
	if s.config.TLS != nil {
		listener = tls.NewListener(listener, s.config.TLS)
	}
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close stops listening, and gives in-flight requests drainTimeout to finish.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		return s.http.Close()
	}
	return nil
}

// An errorLogWriter forwards net/http's log to logger. Any client can cause a TLS handshake error, so
// those are logged at debug level.
type errorLogWriter struct{ logger zerolog.Logger }

func (l errorLogWriter) Write(line []byte) (int, error) {
	text, level := strings.TrimSpace(string(line)), zerolog.WarnLevel
	if strings.Contains(text, "TLS handshake error") {
		level = zerolog.DebugLevel
	}
	l.logger.WithLevel(level).Msg(text)
	return len(line), nil
}
