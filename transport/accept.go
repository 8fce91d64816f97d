package transport

import (
	"fmt"

	"github.com/libp2p/go-libp2p/core/network"
)

// maxUnauthenticated bounds the concurrent handshakes with peers that have not yet proved the ring
// key. Connected, authenticated peers are not counted. libp2p's own limits, in host.go, apply to
// both alike.
const maxUnauthenticated = 1024

// handleStream serves a stream that another peer has opened.
func (t *Transport) handleStream(raw network.Stream) {
	s := bindStream(t.ctx, raw)
	defer s.release()
	if err := t.serveStream(s); err != nil {
		t.log.Debug().Err(err).Stringer("peer", s.peer()).Msg("dropped an incoming stream")
	}
}

func (t *Transport) serveStream(s *stream) error {
	s.setTimeout(handshakeTimeout)
	p, err := t.authenticateInbound(s)
	if err != nil {
		return err
	}
	r, err := t.acquire(s.peer())
	if err != nil {
		return err
	}
	defer t.release(r)

	if p < priorityCount {
		// The sender waits for our contact before it writes, so claiming the link first orders its streams
		// as it wrote to them.
		defer t.claimLink(r, Priority(p), s)()
	}
	if err := t.exchangeContacts(s, r); err != nil {
		return err
	}
	if p == purposeContacts {
		s.closeWriteAndDrain()
		return nil
	}
	if err := waitForSignal(t.ctx, t.served); err != nil {
		return err
	}
	if p == purposeCall {
		return t.serveCall(s)
	}
	if err := t.receiveLoop(s); err != nil {
		t.reportBroken(r.id, err)
	}
	return nil
}

// authenticateInbound authenticates an incoming stream, and returns its purpose.
func (t *Transport) authenticateInbound(s *stream) (purpose, error) {
	if err := t.checkConn(s.Conn()); err != nil {
		t.warnings.Warn().Err(err).Stringer("peer", s.peer()).Msg("rejected an incoming stream")
		return 0, err
	}

	t.mu.Lock()
	r := t.remotes[s.peer()]
	unauthenticated := r == nil || !r.authenticated
	t.mu.Unlock()
	if unauthenticated {
		defer t.unauthenticatedCount.Add(-1)
		count := t.unauthenticatedCount.Add(1)
		if count > maxUnauthenticated {
			return 0, fmt.Errorf("more than %d concurrent unauthenticated handshakes", maxUnauthenticated)
		}
	}
	return t.authenticate(s, purposeAccept)
}

// A linkReader is the receiving end of one link.
type linkReader struct {
	stream  *stream
	stopped chan struct{}
}

// claimLink makes s the only stream that delivers priority, until release is called. Otherwise the
// last frames of a broken stream could be delivered after the first frames of its replacement.
func (t *Transport) claimLink(r *remotePeer, priority Priority, s *stream) (release func()) {
	current := &linkReader{s, make(chan struct{})}
	t.mu.Lock()
	previous := r.readers[priority]
	r.readers[priority] = current
	t.mu.Unlock()
	if previous != nil {
		previous.stream.release()
		<-previous.stopped
	}
	return func() { close(current.stopped) }
}

// receiveLoop delivers a link's frames until the sender half-closes the stream.
func (t *Transport) receiveLoop(s *stream) error {
	from := s.peer()
	for {
		frame, err := readFrame(s, MaxFrame)
		if isStreamEOF(err) {
			s.closeWriteAndDrain()
			return nil
		}
		if err != nil {
			return err
		}
		if err := t.handler.Receive(from, frame); err != nil {
			t.warnings.Warn().Err(err).Stringer("peer", from).Msg("rejected a frame")
			return err
		}
	}
}
