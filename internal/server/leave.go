package server

import (
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
)

// A peer that has left keeps running for lingerTimeout, so that the caller of Leave gets the result.
const lingerTimeout = 200 * time.Millisecond

type leaveAttempt struct {
	done      chan struct{}
	rejection string // why the attempt failed; empty on success
}

// A LeaveState describes an attempt to leave the ring.
type LeaveState struct {
	Left bool
	// Rejection, if not empty, says why the peer stays in the ring.
	Rejection string
	// Progress is the fraction that a running attempt has transferred.
	Progress float64
}

// Leave starts leaving unless that is in progress, and waits up to timeout for the result.
func (s *Server) Leave(timeout time.Duration) (state LeaveState, err error) {
	var attempt *leaveAttempt
	running := s.driver.withLock(func() { attempt = s.startLeaveAttempt() })
	if !running {
		return state, apierror.ErrClosed
	}
	select {
	case <-attempt.done:
		state.Left, state.Rejection = attempt.rejection == "", attempt.rejection
	case <-time.After(timeout):
		s.ReadState(func(p *peer.Peer) { state.Progress = p.Reconciler.DrainProgress() })
	}
	return state, nil
}

// WaitForExit blocks until the Server has shut down, and returns its fatal error, if any.
func (s *Server) WaitForExit() error {
	<-s.done
	return s.fatalErr
}

func (s *Server) startLeaveAttempt() *leaveAttempt {
	if attempt := s.departure.attempt; attempt != nil {
		return attempt
	}
	s.log.Info().Msg("leaving")
	attempt := &leaveAttempt{done: make(chan struct{})}
	s.departure.attempt = attempt
	s.driver.stepLocked(peer.Leave{Done: func(err error) {
		if err != nil {
			attempt.rejection = s.formatLeaveRejection(err)
		}
		if err == nil {
			time.AfterFunc(lingerTimeout, func() {
				s.drainRequests()
				s.shutdown(nil)
			})
		} else if !s.departure.stopping {
			// Keep the failed attempt, so that a caller between two polls sees it and does not start another.
			time.AfterFunc(lingerTimeout, func() { s.driver.withLock(func() { s.departure.attempt = nil }) })
		}
		close(attempt.done)
	}})
	return attempt
}

// formatLeaveRejection needs the driver's lock.
func (s *Server) formatLeaveRejection(cause error) string {
	down := slices.DeleteFunc(slices.Clone(s.peer.Table.Roster()), func(id keyspace.PeerID) bool {
		state := s.peer.Health.State(id)
		return state != health.StateSuspected && state != health.StateUnknown
	})
	if len(down) == 0 {
		return fmt.Sprintf("%v; add a peer", cause)
	}
	return fmt.Sprintf("%v while the members %v are down; start them, add a peer, or forget those that are permanently lost", cause, down)
}
