package transport

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	pool "github.com/libp2p/go-buffer-pool"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"

	"github.com/rondo/rondo/internal/socket"
)

// TLS splits a write into records of tlsRecordSize, and makes a system call for each.
const tlsRecordSize = 16 << 10

// coalescingTLS is TLS over socket.Conn, with one system call per write.
type coalescingTLS struct{ sec.SecureTransport }

type handshakeFunc func(context.Context, net.Conn, peer.ID) (sec.SecureConn, error)

func (t coalescingTLS) SecureInbound(ctx context.Context, conn net.Conn, p peer.ID) (sec.SecureConn, error) {
	return secureConn(ctx, conn, p, t.SecureTransport.SecureInbound)
}

func (t coalescingTLS) SecureOutbound(ctx context.Context, conn net.Conn, p peer.ID) (sec.SecureConn, error) {
	return secureConn(ctx, conn, p, t.SecureTransport.SecureOutbound)
}

func secureConn(ctx context.Context, conn net.Conn, p peer.ID, handshake handshakeFunc) (sec.SecureConn, error) {
	rawConn := &corkableConn{Conn: socket.Wrap(conn)}
	tlsConn, err := handshake(ctx, rawConn, p)
	if err != nil {
		return nil, err
	}
	return &corkingConn{SecureConn: tlsConn, rawConn: rawConn}, nil
}

// A corkingConn sends all TLS records of a write together. Writes must not be concurrent, and
// yamux's are not.
type corkingConn struct {
	sec.SecureConn
	rawConn *corkableConn
	writing atomic.Bool
}

func (c *corkingConn) Write(p []byte) (int, error) {
	if len(p) <= tlsRecordSize {
		return c.SecureConn.Write(p)
	}
	c.writing.Store(true)
	defer c.writing.Store(false)
	c.rawConn.cork(len(p) + len(p)/32) // plus record overhead
	n, err := c.SecureConn.Write(p)
	if flushErr := c.rawConn.uncork(); flushErr != nil {
		return 0, flushErr
	}
	return n, err
}

// Close aborts a blocked write, as tls.Conn.Close does. The close_notify alert would wait 5 s
// behind that write.
func (c *corkingConn) Close() error {
	if c.writing.Load() {
		return c.rawConn.Close()
	}
	return c.SecureConn.Close()
}

type corkableConn struct {
	net.Conn
	mu     sync.Mutex // TLS may also write during Read and Close
	buffer []byte     // not nil while corked
}

func (c *corkableConn) cork(size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buffer = pool.Get(size)[:0]
}

func (c *corkableConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.buffer == nil {
		return c.Conn.Write(p)
	}
	c.buffer = append(c.buffer, p...)
	return len(p), nil
}

func (c *corkableConn) uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.Conn.Write(c.buffer)
	pool.Put(c.buffer)
	c.buffer = nil
	return err
}
