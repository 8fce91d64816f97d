package server

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// A Server is a peer in this process.
type Server struct {
	driver            *driver
	reader            *LeasedReader
	config            Config
	log               zerolog.Logger
	store             store.Store
	disk              *diskStorage // nil with Config.Memory
	written           wake.Signal  // raised by each commit to a disk
	network           *network
	mux               rpc.Mux
	metrics           Metrics // may be nil
	metricsRegistered bool
	viewChanged       wake.Signal

	splitWarnings zerolog.Logger // log, rate-limited
	incarnation   uint64
	savedIdentity identity   // as loaded at startup
	storeFull     bool       // as last reported to the core; only start and then watchFreeSpace use it
	joined        chan error // has the result of peer.Join

	// The driver's lock guards these fields.
	peer             *peer.Peer // nil until the core has a ring; replaced after a reset
	contactsRevision uint64     // of the address book, when it was last saved
	contacts         *savedContacts

	running     context.Context
	stopRunning context.CancelFunc
	background  sync.WaitGroup

	departure    departureState
	startMu      sync.Mutex // keeps shutdown from running on a partially initialized peer
	shutdownOnce sync.Once
	fatalErr     error
	done         chan struct{}
}

// Metrics receives a Server's measurements, and is registered while the Server runs.
type Metrics interface {
	Register() error
	Unregister()
	ObserveLookup(hopCount int)
	ObserveSync(time.Duration)
}

// New returns a Server that has not started. Until Start has succeeded, only Mux and Config may be called.
func New(config Config) *Server {
	s := &Server{
		config: config, log: config.Logger, splitWarnings: newRateLimitedLogger(config.Logger), incarnation: rand.Uint64(),
		written: wake.New(), viewChanged: wake.New(), joined: make(chan error, 1), done: make(chan struct{}),
	}
	s.contacts = &savedContacts{selectContacts: s.selectContacts}
	s.running, s.stopRunning = context.WithCancel(context.Background())
	s.mux.Handle(helloMethod, s.handleHello)
	return s
}

// Mux has the peer's RPC handlers. Others may be added before Start.
func (s *Server) Mux() *rpc.Mux { return &s.mux }

// Config returns the argument of New.
func (s *Server) Config() Config { return s.config }

// Network carries the peer's RPCs.
func (s *Server) Network() rpc.Network { return s.network }

// Store returns the peer's store.
func (s *Server) Store() store.Reader { return s.store }

// RingInfo describes the peer's ring.
func (s *Server) RingInfo() bootstrap.RingInfo { return s.network.binding.Load().ring }

// NewBatch returns an empty batch for at most opCount operations.
func (s *Server) NewBatch(opCount int) *Batch { return newBatch(s.driver, opCount) }

// Coordinator returns the peer's transaction coordinator.
func (s *Server) Coordinator() Coordinator { return Coordinator{s.driver} }

// LeasedReader returns the reader of the peer's store.
func (s *Server) LeasedReader() *LeasedReader { return s.reader }

// ID returns the peer's ID.
func (s *Server) ID() keyspace.PeerID { return s.network.ID() }

// Addrs returns the peer's full multiaddrs.
func (s *Server) Addrs() []string { return s.network.Addrs() }

// Done is closed once the Server has shut down.
func (s *Server) Done() <-chan struct{} { return s.done }

// IsRunning reports whether the shutdown has yet to begin.
func (s *Server) IsRunning() bool { return s.running.Err() == nil }

// ReadState calls read between two steps of the core, unless that has stopped. read must not change the peer, or block.
func (s *Server) ReadState(read func(*peer.Peer)) (running bool) {
	return s.driver.withLock(func() { read(s.peer) })
}
