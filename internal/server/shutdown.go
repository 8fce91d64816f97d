package server

import (
	"errors"
	"time"

	"github.com/rondo/rondo/internal/protocol/peer"
)

const (
	// After the peer has left its views, pending requests get drainTimeout to finish.
	drainTimeout      = time.Second
	drainPollInterval = 2 * time.Millisecond
)

// A departureState tracks Close and Leave. The driver's lock guards it.
type departureState struct {
	attempt  *leaveAttempt
	stopping bool
}

// Close removes the peer from its views, and shuts down. It returns the fatal error that stopped the peer, if any.
func (s *Server) Close() error {
	drained := make(chan error, 1)
	running := s.driver.withLock(func() {
		if s.departure.attempt == nil && !s.departure.stopping {
			s.log.Info().Msg("stopping")
		}
		s.departure.stopping = true
		s.driver.stepLocked(peer.Stop{Done: func(err error) { drained <- err }})
	})
	if running {
		select {
		case err := <-drained:
			if err != nil && !s.config.Memory {
				s.log.Info().Msg("no other peer can take over; this peer stays in its views until it restarts")
			}
			s.drainRequests()
		case <-s.done:
		}
	}
	s.shutdown(nil)
	return s.fatalErr
}

func (s *Server) drainRequests() {
	for startTime := time.Now(); time.Since(startTime) < drainTimeout; time.Sleep(drainPollInterval) {
		pendingCount := 0
		s.ReadState(func(p *peer.Peer) { pendingCount = p.Router.PendingCount() })
		if pendingCount == 0 {
			return
		}
	}
}

// shutdownAsync is safe to call from any goroutine, including those that shutdown waits for.
func (s *Server) shutdownAsync(fatalErr error) { go s.shutdown(fatalErr) }

// shutdown releases all resources. Only the first call has an effect and records fatalErr.
func (s *Server) shutdown(fatalErr error) {
	s.shutdownOnce.Do(func() {
		s.stopRunning()
		s.startMu.Lock()
		defer s.startMu.Unlock()
		if s.metricsRegistered {
			s.metrics.Unregister()
		}
		if s.driver != nil {
			s.driver.stop()
		}
		var closeErr error
		if s.network != nil {
			closeErr = s.network.close()
		}
		s.background.Wait()
		if s.disk != nil {
			s.disk.stop()
		}
		if s.store != nil {
			closeErr = errors.Join(closeErr, s.store.Close())
		}
		s.fatalErr = fatalErr
		if fatalErr == nil {
			s.fatalErr = closeErr
		}
		close(s.done)
	})
}
