package server

import (
	"context"
	"time"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/keyspace"
)

// lookupTimeout bounds the wait for a lookup that a reset has dropped. All others complete sooner.
const lookupTimeout = time.Minute

// LookUp runs a Chord lookup from the local position origin. After a timeout, result has no successors.
func (s *Server) LookUp(ctx context.Context, point keyspace.Point) (origin keyspace.Position, result chord.Result, err error) {
	results := make(chan chord.Result, 1)
	s.driver.withLock(func() {
		origin = s.peer.Ring.Preceding(point)
		s.driver.stepLocked(peer.Lookup{Point: point, Done: func(result chord.Result) { results <- result }})
	})
	select {
	case result = <-results:
	case <-s.running.Done():
		err = apierror.ErrClosed
	case <-ctx.Done():
	case <-time.After(lookupTimeout):
	}
	return origin, result, err
}

// Forget removes the lost peers by a recovery, and aborts it when ctx is done. Its only error is ErrClosed.
func (s *Server) Forget(ctx context.Context, peers []keyspace.PeerID, dryRun bool) (recovery.Outcome, error) {
	outcomes := make(chan recovery.Outcome, 1)
	completed := false // guarded by the driver's lock
	running := s.driver.step(peer.Forget{Peers: peers, DryRun: dryRun, Done: func(outcome recovery.Outcome) {
		completed = true
		outcomes <- outcome
	}})
	if !running {
		return recovery.Outcome{}, apierror.ErrClosed
	}
	stop := context.AfterFunc(ctx, func() {
		s.driver.withLock(func() {
			if !completed {
				s.driver.stepLocked(peer.AbortForget{Err: context.Cause(ctx)})
			}
		})
	})
	defer stop()
	return <-outcomes, nil
}

// HasContact reports whether the address book has the peer id.
func (s *Server) HasContact(id keyspace.PeerID) bool {
	_, found := s.network.AddrBook().Contact(id)
	return found
}

// EncodeMessage returns a frame with message, and with the addresses of the peers that it mentions.
func (s *Server) EncodeMessage(message any) []byte { return s.network.Encode(nil, []any{message}) }

// DecodeMessage reverses EncodeMessage, and adds the addresses to the address book. It returns nil for an invalid frame.
func (s *Server) DecodeMessage(data []byte) any {
	frame, err := s.network.decodeFrame(s.RingInfo().ID, data)
	if err != nil || len(frame.Messages) != 1 {
		return nil
	}
	return frame.Messages[0]
}
