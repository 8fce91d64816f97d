package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/rs/zerolog"
	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/gateway/dashboard"
	"github.com/rondo/rondo/internal/gateway/httpapi"
	"github.com/rondo/rondo/internal/gateway/resp"
	"github.com/rondo/rondo/internal/resources"
	"github.com/rondo/rondo/internal/socket"
	"github.com/rondo/rondo/node"
	"github.com/rondo/rondo/transport"
)

// minExpectedConnections is what the connection pools of a few clients need.
const minExpectedConnections = 100

// gateways are a peer's HTTP and Redis servers, each of which may be disabled.
type gateways struct {
	logger      zerolog.Logger
	password    string
	denyReason  string // why the gateways serve no data; empty if they do
	tls         *tls.Config
	admission   *admission.Controller
	peerMetrics *prometheus.Registry

	httpListener, respListener net.Listener
	httpServer                 *httpapi.Server
	respServer                 *resp.Server
	closers                    []func() error

	serving     sync.WaitGroup
	serveErrors chan error // buffered for one error per gateway
}

// bindGateways validates the gateway flags and binds the ports. Call it before the peer
// starts, so that an invalid flag fails before a ring is created or joined.
func bindGateways(c *cli.Command, defaults gatewayAddrs, logger zerolog.Logger) (*gateways, error) {
	g := &gateways{logger: logger, admission: admission.NewController(admission.Config{Logger: logger}), serveErrors: make(chan error, 2)}
	var err error
	g.password, err = readGatewayPassword(c)
	if err != nil {
		return nil, err
	}
	g.tls, err = loadGatewayTLS(c)
	if err != nil {
		return nil, err
	}
	g.httpListener, err = g.bindListener(c, "http", defaults.http)
	if err == nil {
		g.respListener, err = g.bindListener(c, "resp", defaults.resp)
	}
	if err != nil {
		return nil, errors.Join(err, g.close())
	}
	if g.httpListener != nil {
		g.peerMetrics = prometheus.NewRegistry()
	}
	if g.httpListener != nil || g.respListener != nil {
		g.warnAboutFileLimit()
	}
	return g, nil
}

func (g *gateways) warnAboutFileLimit() {
	fileLimit := resources.ReadFileLimit()
	if count := resources.ComputeBudget(fileLimit, math.MaxInt64).ClientConnections; count < minExpectedConnections {
		g.logger.Warn().Msgf("the open-file limit of %d allows only %d gateway connections; raise it with ulimit -n, or LimitNOFILE= under systemd", fileLimit, count)
	}
}

// bindListener resolves the address first, so that it validates the address that it listens on.
func (g *gateways) bindListener(c *cli.Command, flag, text string) (net.Listener, error) {
	if c.IsSet(flag) {
		text = c.String(flag)
	}
	if text == "" {
		return nil, nil
	}
	addr, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return nil, usageErrorf("--%s takes HOST:PORT, such as 127.0.0.1:7480: %w", flag, err)
	}
	if !addr.IP.IsLoopback() && g.password == "" {
		return nil, usageErrorf("--%s %s is open to other machines, so it needs --password-file; or listen on 127.0.0.1", flag, text)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if transport.IsPortInUse(err) {
		return nil, usageErrorf("cannot listen on %s: the port is in use; choose another with --%s", text, flag)
	} else if err != nil {
		return nil, usageErrorf("--%s: %w", flag, err)
	}
	if !addr.IP.IsLoopback() && g.tls == nil {
		g.logger.Warn().Msgf("--%s is open to other machines without TLS, so the password and the values travel unencrypted", flag)
	}
	return socket.Listener{Listener: listener}, nil
}

// requirePassword disables data access if there is no password, as the gateways would let
// every local account bypass the ring key. The peer still starts, so that its ring keeps
// its copies and its monitoring. Call it before serve.
func (g *gateways) requirePassword() {
	if g.password != "" || g.httpListener == nil && g.respListener == nil {
		return
	}
	g.denyReason = "the ring has a ring key but the gateways have no password, so they serve only /healthz, /readyz and /metrics; " +
		"restart the peer with --password-file FILE, or with --allow-no-password to give every local account access"
	level := zerolog.InfoLevel // --http alone is the usual configuration for monitoring
	if g.respListener != nil {
		level = zerolog.WarnLevel
	}
	g.logger.WithLevel(level).Msg(g.denyReason)
}

// metricsRegisterer returns the registry for the peer's metrics, or nil if HTTP is disabled.
func (g *gateways) metricsRegisterer() prometheus.Registerer {
	if g.peerMetrics == nil {
		return nil
	}
	return g.peerMetrics
}

// serve starts both gateways, which reject data requests until attachPeer. Call it before the
// peer starts: requests left in a listen backlog would run after their clients had gone.
// demo may be nil.
func (g *gateways) serve(demo dashboard.Demo) {
	if g.httpListener != nil {
		g.serveHTTP(demo)
	}
	if g.respListener != nil {
		g.serveRESP()
	}
}

func (g *gateways) serveHTTP(demo dashboard.Demo) {
	processMetrics := prometheus.NewRegistry()
	processMetrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), g.admission)
	g.httpServer = httpapi.NewServer(httpapi.Config{
		Password: g.password, DenyReason: g.denyReason, AnyHost: !g.httpListener.Addr().(*net.TCPAddr).IP.IsLoopback(),
		TLS: g.tls, Metrics: processMetrics, PeerMetrics: g.peerMetrics, Admission: g.admission,
		ExtraRoutes: dashboard.NewRoutes(demo), Logger: g.logger,
	})
	g.startServer("HTTP", g.httpServer, g.httpListener)
	g.logger.Info().Str("url", g.httpURL()).Msg("serving HTTP")
}

func (g *gateways) serveRESP() {
	listener := g.respListener
	if g.tls != nil {
		listener = tls.NewListener(listener, g.tls)
	}
	g.respServer = resp.NewServer(nil, resp.Config{Password: g.password, DenyReason: g.denyReason, Admission: g.admission, Logger: g.logger})
	g.startServer("Redis", g.respServer, listener)
	g.logger.Info().Stringer("addr", listener.Addr()).Msg("serving Redis clients")
}

func (g *gateways) attachPeer(peer node.Node) {
	if g.httpServer != nil {
		g.httpServer.Attach(peer)
	}
	if g.respServer != nil {
		g.respServer.Attach(peer)
	}
}

type gateway interface {
	Serve(net.Listener) error
	Close() error
}

func (g *gateways) startServer(name string, server gateway, listener net.Listener) {
	g.closers = append(g.closers, server.Close)
	g.serving.Go(func() {
		if err := server.Serve(listener); err != nil {
			g.serveErrors <- fmt.Errorf("the %s gateway failed: %w", name, err)
		}
	})
}

func (g *gateways) httpURL() string {
	if g.tls != nil {
		return "https://" + g.httpListener.Addr().String()
	}
	return "http://" + g.httpListener.Addr().String()
}

// close waits for in-flight requests, so close the peer only after it returns.
func (g *gateways) close() error {
	errs := make([]error, len(g.closers))
	for i, closeServer := range g.closers {
		g.serving.Go(func() { errs[i] = closeServer() })
	}
	g.serving.Wait()
	for _, port := range []net.Listener{g.httpListener, g.respListener} {
		if port != nil {
			_ = port.Close() // already closed if its server was started
		}
	}
	return errors.Join(errs...)
}
