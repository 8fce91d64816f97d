package resp

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/socket"
)

// A sender writes replies without blocking on the client, because many clients send a whole pipeline
// before they read. A goroutine writes the bytes that the socket does not accept immediately.
type sender struct {
	socket   net.Conn
	limits   *limits
	transfer *admission.Transfer
	tryWrite func([]byte) int // non-blocking write; returns the byte count

	retainedBytes atomic.Int64 // capacity of the queued buffers, the one being written, and recycledBuf

	mu          sync.Mutex
	changed     sync.Cond
	queue       []replyChunk
	recycledBuf []byte
	unreadBytes int // queued, or being written
	err         error
}

// A replyChunk is a buffer whose bytes from offset on are unwritten.
type replyChunk struct {
	buf    []byte
	offset int
}

func newSender(conn net.Conn, limits *limits, transfer *admission.Transfer) *sender {
	s := &sender{socket: conn, limits: limits, transfer: transfer}
	if rawConn, ok := conn.(*socket.Conn); ok {
		s.tryWrite = rawConn.TryWrite
	}
	s.changed.L = &s.mu
	return s
}

// send takes ownership of replies, and returns an empty buffer for the next ones. It never copies into
// new memory, and blocks only while the unread replies exceed limits.maxUnreadBytes.
func (s *sender) send(replies []byte) (emptyBuf []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.unreadBytes > s.limits.maxUnreadBytes && s.err == nil {
		s.changed.Wait()
	}
	if s.err != nil {
		return replies[:0], s.err
	}
	chunk := replyChunk{buf: replies}
	if s.unreadBytes == 0 {
		if s.tryWrite != nil {
			chunk.offset = s.tryWrite(replies)
		}
		if chunk.offset == len(replies) {
			return replies[:0], nil
		}
		go s.drain()
	}
	s.unreadBytes += len(replies) - chunk.offset
	if len(s.queue) > 0 {
		if last := &s.queue[len(s.queue)-1]; cap(last.buf)-len(last.buf) >= len(replies) {
			last.buf = append(last.buf, replies...)
			return replies[:0], nil
		}
	}
	s.queue = append(s.queue, chunk)
	emptyBuf, s.recycledBuf = s.recycledBuf, nil
	s.retainedBytes.Add(int64(cap(replies) - cap(emptyBuf)))
	return emptyBuf, nil
}

func (s *sender) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.transfer.Reset()
	for s.unreadBytes > 0 && s.err == nil {
		chunk := s.queue[0]
		s.queue[0] = replyChunk{}
		if len(s.queue) == 1 {
			s.queue = s.queue[:0] // keeps the capacity
		} else {
			s.queue = s.queue[1:]
		}
		for rest := chunk.buf[chunk.offset:]; len(rest) > 0 && s.err == nil; {
			s.mu.Unlock()
			n, err := s.write(rest[:min(len(rest), admission.ProgressBytes)])
			s.mu.Lock()
			rest, s.unreadBytes, s.err = rest[n:], s.unreadBytes-n, err
			s.changed.Broadcast()
		}
		if s.recycledBuf == nil && cap(chunk.buf) <= maxRetainedBytes {
			s.recycledBuf = chunk.buf[:0]
		} else {
			s.retainedBytes.Add(-int64(cap(chunk.buf)))
		}
	}
}

func (s *sender) write(part []byte) (int, error) {
	_ = s.socket.SetWriteDeadline(time.Now().Add(s.limits.stallTimeout))
	n, err := s.transfer.WriteToSocket(s.socket, part)
	if err != nil {
		_ = s.socket.Close() // unblocks a pending read
		return n, err
	}
	return n, s.socket.SetWriteDeadline(time.Time{})
}

func (s *sender) freeRecycledBuffer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retainedBytes.Add(-int64(cap(s.recycledBuf)))
	s.recycledBuf = nil
}

// waitUntilDrained blocks until all replies are written or a write fails.
func (s *sender) waitUntilDrained() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.unreadBytes > 0 && s.err == nil {
		s.changed.Wait()
	}
}
