// Package resp makes a ring look like one Redis server that has all the keys.
//
// It only translates: each Redis command becomes commands of package command, which run at their keys'
// owners. Those that have arrived on a connection form one kv.Pipeline, and MULTI is one transaction.
package resp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/gateway/password"
	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/node"
)

const (
	acceptRetryDelay = 100 * time.Millisecond // lets connections close when file descriptors are exhausted
	// How long a closing connection waits for its last replies to be delivered.
	lingerTimeout = 250 * time.Millisecond
)

// A Config describes a Server.
type Config struct {
	// Password is required from clients before other commands. Empty disables authentication.
	Password string
	// DenyReason, unless empty, is the text of a DENIED error that every command but QUIT gets.
	DenyReason string
	// Admission bounds the connections and their memory. If nil, the server has its own, with the default limits.
	Admission *admission.Controller
	// Logger receives the server's log. The zero Logger is silent.
	Logger zerolog.Logger
}

// A Server serves Redis clients from a ring.
type Server struct {
	ring      node.Node  // may be read only once attached is true
	kv        *kv.Client // likewise
	attached  atomic.Bool
	log       zerolog.Logger
	password  password.Verifier
	denyErr   error // nil unless Config.DenyReason is set
	limits    limits
	started   time.Time
	admission *admission.Controller

	ctx     context.Context
	cancel  context.CancelFunc
	closing atomic.Bool
	running sync.WaitGroup

	mu        sync.Mutex
	listeners []net.Listener
	sockets   map[net.Conn]struct{}
	accepted  int64
}

// NewServer returns a server for the ring, which it never closes. With a nil ring
// it answers data commands with LOADING until Attach.
func NewServer(ring node.Node, config Config) *Server {
	s := &Server{
		log: config.Logger, password: password.NewVerifier(config.Password), limits: defaultLimits, started: time.Now(),
		admission: config.Admission, sockets: map[net.Conn]struct{}{},
	}
	if s.admission == nil {
		s.admission = admission.NewController(admission.Config{Logger: config.Logger})
	}
	if config.DenyReason != "" {
		s.denyErr = replyError("DENIED " + config.DenyReason)
	}
	s.ctx, s.cancel = context.WithCancel(node.WithPatience(context.Background(), failedPeerTimeout))
	if ring != nil {
		s.Attach(ring)
	}
	return s
}

// Attach sets the ring of a server that was created without one. Call it at most once. A ring must be
// a kv.Provider.
func (s *Server) Attach(ring node.Node) {
	s.ring, s.kv = ring, ring.(kv.Provider).KVClient()
	s.attached.Store(true)
}

// Serve accepts connections from listener, which may be TLS, and closes it on return. It returns nil after
// Close.
func (s *Server) Serve(listener net.Listener) error {
	defer func() { _ = listener.Close() }()
	s.mu.Lock()
	s.listeners = append(s.listeners, listener)
	s.mu.Unlock()
	for failing := false; !s.closing.Load(); {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(socket)
		case s.closing.Load():
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			if !failing {
				s.log.Warn().Err(err).Msg("cannot accept Redis clients; retrying")
			}
			time.Sleep(acceptRetryDelay)
		}
		failing = err != nil
	}
	return nil
}

func (s *Server) admit(socket net.Conn) {
	// One context per connection, so that connections do not contend for one Done channel.
	ctx, cancel := context.WithCancel(s.ctx)
	client := s.admission.Admit(admission.Redis, func() {
		cancel()
		closeWithoutBlocking(socket)
	})
	closeConn := func() {
		cancel()
		_ = socket.Close()
		client.Shrink(0)
		client.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Load() {
		closeConn()
		return
	}
	s.sockets[socket] = struct{}{}
	s.accepted++
	id := s.accepted
	s.running.Go(func() {
		s.serveSocket(ctx, socket, client, id)
		closeConn()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.sockets, socket)
	})
}

// closeWithoutBlocking skips TLS's closing alert, which would wait for a client that does not read.
func closeWithoutBlocking(socket net.Conn) {
	if tlsConn, ok := socket.(*tls.Conn); ok {
		socket = tlsConn.NetConn()
	}
	_ = socket.Close()
}

// Close stops listening and closes every connection. In-flight commands are canceled after
// limits.shutdownGrace.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closing.Store(true)
	for _, listener := range s.listeners {
		_ = listener.Close() // Serve may have closed it
	}
	s.mu.Unlock()
	s.forEachSocket(func(socket net.Conn) { _ = socket.SetReadDeadline(time.Now()) })

	defer s.cancel()
	defer time.AfterFunc(s.limits.shutdownGrace, s.cancel).Stop()
	defer time.AfterFunc(s.limits.shutdownGrace+4*lingerTimeout, func() {
		s.forEachSocket(func(socket net.Conn) { _ = socket.Close() })
	}).Stop()
	s.running.Wait()
	return nil
}

func (s *Server) forEachSocket(visit func(net.Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for socket := range s.sockets {
		visit(socket)
	}
}
