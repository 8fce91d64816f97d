package transport

import (
	"context"
	"errors"
	"runtime"

	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/keyspace"
)

// A Priority is a class of messages. Each has an independent link to a peer.
type Priority uint8

const (
	// PriorityControl is for small, latency-sensitive messages, such as pings.
	PriorityControl Priority = iota
	// PriorityData is for large or high-volume messages.
	PriorityData

	priorityCount = iota
)

// A link sends the messages of one Priority to one peer. It exists only while its
// writer goroutine runs.
type link struct {
	t        *Transport
	remote   *remotePeer
	priority Priority
	cancel   context.CancelFunc
	wake     wake.Signal

	// Transport.mu guards the rest.
	queue queue
	used  bool // since the last reapIdle
	// finish, if not nil, asks the writer to close its stream after the queued messages. It is closed
	// once the peer has received them all, or the link has failed.
	finish chan struct{}
}

// Send queues a message of about size bytes for Handler.Encode. It never blocks:
// if the link's queue is full, the message is dropped without a call of Broken.
func (t *Transport) Send(to keyspace.PeerID, priority Priority, message any, size int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	var l *link
	if r := t.remotes[to]; r != nil {
		l = r.links[priority]
	}
	if l == nil {
		l = t.startLink(to, priority)
	}
	if len(l.queue.messages) == 0 {
		l.wake.Notify()
	}
	l.queue.push(message, size)
	l.used = true
}

// Flush waits until each message queued so far has been received or lost. It closes the links'
// streams to confirm delivery, so it is intended for use before Close.
func (t *Transport) Flush(ctx context.Context) error {
	var pending []<-chan struct{}
	t.mu.Lock()
	for _, r := range t.remotes {
		for _, l := range r.links {
			if l != nil {
				pending = append(pending, l.requestFinish())
			}
		}
	}
	t.mu.Unlock()
	for _, finished := range pending {
		if err := waitForSignal(ctx, finished); err != nil {
			return err
		}
	}
	return nil
}

// startLink creates a link and starts its writer. The caller must hold t.mu.
func (t *Transport) startLink(to keyspace.PeerID, priority Priority) *link {
	ctx, cancel := context.WithCancel(t.ctx)
	l := &link{t: t, remote: t.acquireLocked(to), priority: priority, cancel: cancel, wake: wake.New()}
	l.remote.links[priority] = l
	go l.run(ctx)
	return l
}

// requestFinish returns l.finish, creating it if necessary. The caller must hold t.mu.
func (l *link) requestFinish() <-chan struct{} {
	if l.finish == nil {
		l.finish = make(chan struct{})
		l.wake.Notify()
	}
	return l.finish
}

// finishIfIdle closes the link if it was unused since the last call. The caller must hold t.mu.
func (l *link) finishIfIdle() {
	if !l.used {
		l.requestFinish()
	}
	l.used = false
}

// run is the writer goroutine.
func (l *link) run(ctx context.Context) {
	defer l.t.release(l.remote)
	defer l.cancel()
	err := l.writeLoop(ctx)
	for !l.tryRemove(err) {
		err = l.writeLoop(ctx)
	}
	// The link is already removed, so a Send from Broken starts a new one.
	if err != nil && ctx.Err() == nil {
		l.t.reportBroken(l.remote.id, err)
	}
}

// tryRemove removes the link and returns true, unless streamErr is nil and more messages are
// queued.
func (l *link) tryRemove(streamErr error) bool {
	l.t.mu.Lock()
	defer l.t.mu.Unlock()
	if streamErr == nil && len(l.queue.messages) > 0 {
		return false
	}
	if r := l.remote; r.links[l.priority] == l {
		r.links[l.priority] = nil
		if streamErr != nil {
			r.delayRetry()
		}
	}
	if l.finish != nil {
		close(l.finish)
	}
	return true
}

// A linkDialError says that a link could not open its stream.
type linkDialError struct{ error }

// writeLoop opens a stream, and writes to it until it fails or finish is requested.
func (l *link) writeLoop(ctx context.Context) error {
	if err := errors.Join(waitForSignal(ctx, l.t.served), l.t.waitForRetry(ctx, l.remote)); err != nil {
		return err
	}
	s, err := l.t.openStream(ctx, l.remote, purpose(l.priority), nil)
	if errors.Is(err, errNotLoopback) {
		l.t.warnings.Warn().Err(err).Stringer("peer", l.remote.id).Msg("cannot open a link")
	}
	if err != nil {
		return linkDialError{err}
	}
	defer s.release()
	// Only a read detects promptly that the remote end has reset the stream.
	ended := make(chan error, 1)
	go func() { ended <- s.waitForEnd() }()

	var batch queue // swapped with l.queue, so that neither allocates again
	for {
		select {
		case <-l.wake:
		case err := <-ended:
			return err
		}
		if l.priority == PriorityData {
			// Yield so that runnable goroutines can add to the batch. A write costs far more than this.
			runtime.Gosched()
		}
		l.t.mu.Lock()
		batch, l.queue = l.queue, batch
		finished := l.finish
		l.finish = nil
		l.t.mu.Unlock()

		err := l.write(s, &batch)
		if finished != nil {
			if err == nil {
				err = waitForDelivery(s, ended)
			}
			close(finished)
			return err
		}
		if err != nil {
			return err
		}
	}
}

func (l *link) write(s *stream, q *queue) error {
	if q.dropped > 0 {
		l.t.warnings.Warn().Stringer("peer", l.remote.id).Int("messages", q.dropped).Msg("send queue full; dropped messages")
	}
	for messages, size := range q.drain() {
		err := writeFrame(s, size, func(buf []byte) []byte { return l.t.handler.Encode(buf, messages) })
		if err != nil {
			return err
		}
	}
	return nil
}

// waitForDelivery half-closes a link's stream, and waits for the reader to do the same, which it
// does after delivering the last frame.
func waitForDelivery(s *stream, ended <-chan error) error {
	s.setTimeout(handshakeTimeout)
	if err := s.CloseWrite(); err != nil {
		return err
	}
	if err := <-ended; !isStreamEOF(err) {
		return err
	}
	return nil
}
