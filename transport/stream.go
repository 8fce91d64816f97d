package transport

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/rondo/rondo/keyspace"
)

// A stream is a libp2p stream whose I/O is aborted when a context ends. libp2p itself observes a
// context only while opening a stream.
type stream struct {
	network.Stream
	// unbind detaches the stream from its context.
	unbind func() bool
}

func bindStream(ctx context.Context, raw network.Stream) *stream {
	s := &stream{Stream: raw}
	s.unbind = context.AfterFunc(ctx, s.abort)
	return s
}

func (s *stream) peer() keyspace.PeerID { return keyspace.PeerID(s.Conn().RemotePeer()) }

// setTimeout sets the deadline of all further I/O to d from now. SetDeadline fails only if the I/O
// would too.
func (s *stream) setTimeout(d time.Duration) { _ = s.SetDeadline(time.Now().Add(d)) }

func (s *stream) clearTimeout() { _ = s.SetDeadline(time.Time{}) }

func (s *stream) abort() {
	// A write that is blocked on the connection observes only its deadline.
	s.setTimeout(0)
	_ = s.Reset()
}

// release aborts the stream asynchronously, because even a reset can block on a congested
// connection.
func (s *stream) release() {
	s.unbind()
	go s.abort()
}

// closeWriteAndDrain half-closes the stream and waits for the remote end to do the same. A reset
// alone would discard data that the remote end has not yet read.
func (s *stream) closeWriteAndDrain() {
	s.setTimeout(handshakeTimeout)
	if s.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, s)
	}
}

// waitForEnd blocks on a stream on which no more data is expected. It returns io.EOF if the remote
// end half-closed it.
func (s *stream) waitForEnd() error {
	if _, err := io.ReadFull(s, make([]byte, 1)); err != nil {
		return err
	}
	return errors.New("unexpected data")
}

// isStreamEOF distinguishes the end of a stream from the end of its connection, which wraps
// io.EOF.
func isStreamEOF(err error) bool { return err == io.EOF } //nolint:errorlint // see above
