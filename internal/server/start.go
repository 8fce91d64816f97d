package server

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store/memstore"
	"github.com/rondo/rondo/store/pebblestore"
	"github.com/rondo/rondo/transport"
)

const (
	readyPollInterval = 2 * time.Millisecond
	// restartReadyTimeout bounds how long Start waits for a restarted peer to become ready.
	// The caller may start the peers that it needs only after Start returns.
	restartReadyTimeout = 500 * time.Millisecond
	waitingLogInterval  = 5 * time.Second
)

// Start returns once the peer can serve, or has restarted and waits for other peers. After an error
// the Server has shut down. metrics may be nil.
func (s *Server) Start(ctx context.Context, metrics Metrics) error {
	s.metrics = metrics
	if err := s.startPeer(ctx); err != nil {
		s.shutdown(err)
		return s.fatalErr
	}
	return nil
}

func (s *Server) startPeer(ctx context.Context) error {
	if err := s.openStore(); err != nil {
		return err
	}
	membership, err := peer.LoadMembership(s.store)
	if err != nil {
		return err
	}
	if err := eventloop.LoadRecord(s.store, identityRecord, &s.savedIdentity); err != nil {
		return err
	}
	if membership.Peer != "" {
		if err := s.checkNotRunning(ctx, membership.Peer, s.savedIdentity.addrs); err != nil {
			return err
		}
	}
	if err := s.startTransport(s.savedIdentity, membership); err != nil {
		return err
	}
	if err := s.joinRing(ctx, membership); err != nil {
		return err
	}
	if err := s.startBackground(); err != nil {
		return err
	}
	return s.waitUntilReady(ctx, membership.Ring != 0)
}

// joinRing finds or founds the ring, and starts the protocol.
func (s *Server) joinRing(ctx context.Context, membership peer.Membership) error {
	contacts, err := loadContacts(s.store)
	if err != nil {
		return err
	}
	var known []keyspace.PeerID
	for _, contact := range contacts {
		s.network.AddrBook().Learn(transport.Contact(contact))
		known = append(known, contact.Peer)
	}
	if err := s.startDriver(); err != nil {
		return err
	}
	s.storeFull = s.store.Full()
	s.driver.step(peer.DiskSpace{Full: s.storeFull})
	s.driver.step(peer.Join{Config: peer.Config{
		Store: s.store, Membership: membership, Known: known,
		VNodes: s.config.VNodes, Weight: s.config.Weight, MaxLoad: s.config.MaxLoad, Log: s.log,
		Bootstrap: bootstrap.Config{
			Seeds: s.config.Bootstrap, Saved: membership.RingInfo(s.config.Memory), HasContacts: len(known) > 0,
			Copies: s.config.Copies, MinCopies: s.config.MinCopies, DefaultCopies: DefaultCopies,
			Memory: s.config.Memory, FixedAddress: s.config.hasFixedAddress(), Log: s.log,
		},
	}})
	s.network.Serve(s.network)
	select {
	case err := <-s.joined:
		return err
	case <-s.done:
		return apierror.ErrClosed
	case <-ctx.Done():
		var reason string
		s.driver.withLock(func() { reason = s.driver.core.WaitReason() })
		return apierror.Unavailablef("no ring to join: %s: %w", reason, context.Cause(ctx))
	}
}

// resourceErrors may pass without a change to the configuration, so they are not invalid input.
var resourceErrors = []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}

func (s *Server) openStore() error {
	if s.config.Memory {
		s.store = memstore.New(s.config.MaxMemory)
		return nil
	}
	opened, err := pebblestore.Open(s.config.Data, pebblestore.Options{Logger: s.log, Fatal: s.shutdownAsync})
	if errors.Is(err, pebblestore.ErrCorrupt) || slices.ContainsFunc(resourceErrors, func(kind error) bool { return errors.Is(err, kind) }) {
		return err
	} else if err != nil {
		return apierror.WrapInvalid(err)
	}
	s.store = opened
	return nil
}

func (s *Server) waitUntilReady(ctx context.Context, restarting bool) error {
	startTime, pollTicker, logTicker := time.Now(), time.NewTicker(readyPollInterval), time.NewTicker(waitingLogInterval)
	defer pollTicker.Stop()
	defer logTicker.Stop()
	for {
		var ready, rollbackChecked bool
		s.driver.withLock(func() { ready, rollbackChecked = s.peer.IsReady(), s.peer.RollbackChecked() })
		switch {
		case ready:
			s.log.Info().Strs("addrs", s.Addrs()).Msg("ready")
			return nil
		case rollbackChecked && restarting && time.Since(startTime) > restartReadyTimeout:
			s.log.Warn().Strs("addrs", s.Addrs()).Msg("waiting for other peers of the ring to return")
			return nil
		}
		select {
		case <-pollTicker.C:
		case <-logTicker.C:
			s.log.Warn().Msg("waiting for the ring's peers to answer; can they dial the announced addresses?")
		case <-s.done:
			return apierror.ErrClosed
		case <-ctx.Done():
			return apierror.Unavailablef("joining the ring: %w", context.Cause(ctx))
		}
	}
}

func (s *Server) startDriver() error {
	s.startMu.Lock()
	defer s.startMu.Unlock()
	if s.running.Err() != nil {
		return apierror.ErrClosed
	}
	if memory, ok := s.store.(*memstore.Store); ok {
		storage := &inlineStorage{store: memory, full: memory.Full()}
		s.driver = newDriver(s.running, s.network, &s.background, storage, s)
		storage.driver = s.driver
	} else {
		s.disk = newDiskStorage(s.store, s.written, s.shutdownAsync, s.metrics)
		s.driver = newDriver(s.running, s.network, &s.background, s.disk, s)
		s.disk.start(s.driver)
	}
	s.reader = &LeasedReader{driver: s.driver, store: s.store}
	return nil
}

func (s *Server) startBackground() error {
	s.startMu.Lock()
	defer s.startMu.Unlock()
	if s.running.Err() != nil {
		return apierror.ErrClosed
	}
	if s.metrics != nil {
		if err := s.metrics.Register(); err != nil {
			return apierror.Invalidf("registering the metrics: %w", err)
		}
		s.metricsRegistered = true
	}
	if s.config.OnArcChange != nil {
		s.background.Go(func() { s.watchOwnership(s.viewChanged) })
	}
	if s.disk != nil {
		s.background.Go(s.watchFreeSpace)
	}
	s.background.Go(s.pruneContactsLoop)
	return nil
}
