package httpapi

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/rondo/rondo/internal/gateway/admission"
)

// headerCopyCount is how often net/http holds the bytes of a request line and its headers: raw, parsed and
// percent-decoded.
const headerCopyCount = 3

// An admittingListener accepts every connection at once, and registers it with the controller. A request
// left in the listen backlog could run long after its client had given up, and overwrite a newer value.
type admittingListener struct {
	net.Listener
	controller *admission.Controller
}

func (l admittingListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	client := l.controller.Admit(admission.HTTP, func() { _ = socket.Close() })
	client.MarkIdle()
	return &clientConn{Conn: socket, client: client}, nil
}

// A clientConn is a connection below TLS. It reserves the memory of request headers, which net/http reads
// before it calls a handler.
type clientConn struct {
	net.Conn
	client *admission.Client
	// From the start of a handler until the connection is idle, net/http also reads on another goroutine.
	inRequest   atomic.Bool
	headerBytes int
}

type connKey struct{}

func attachConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, unwrapConn(conn))
}

func getConn(ctx context.Context) *clientConn { return ctx.Value(connKey{}).(*clientConn) }

func unwrapConn(conn net.Conn) *clientConn {
	if tlsConn, ok := conn.(*tls.Conn); ok {
		conn = tlsConn.NetConn()
	}
	return conn.(*clientConn)
}

func (c *clientConn) Read(p []byte) (n int, err error) {
	if c.inRequest.Load() {
		return c.Conn.Read(p)
	}
	if err := c.client.Reserve(context.Background(), c.computeHeaderSize(), headerTimeout); err != nil {
		return 0, err
	}
	if c.client.IsCharged() {
		n, err = c.client.In.ReadFromSocket(c.Conn, p)
	} else {
		n, err = c.Conn.Read(p)
	}
	c.headerBytes += n
	return n, err
}

func (c *clientConn) computeHeaderSize() int { return headerCopyCount * c.headerBytes }

// startRequest returns false if the connection has been evicted.
func (c *clientConn) startRequest() bool {
	c.inRequest.Store(true)
	return c.client.MarkBusy()
}

// finishRequest runs when the handler returns. The connection counts as idle from then on, because
// net/http may still block on the client, to drain a request body or to flush the response.
func (c *clientConn) finishRequest() {
	c.client.Shrink(0)
	c.client.MarkIdle()
}

// changeState runs on the goroutine that serves the connection, except for http.StateNew.
func (c *clientConn) changeState(state http.ConnState) {
	if state == http.StateIdle || state == http.StateClosed {
		c.headerBytes = 0
		c.client.Shrink(0)
		c.inRequest.Store(false)
	}
}

// CloseWrite lets net/http half-close before it closes, so that unread input does not reset the
// connection and destroy a rejection.
func (c *clientConn) CloseWrite() error {
	if halfCloser, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return halfCloser.CloseWrite()
	}
	return nil
}

func (c *clientConn) Close() error {
	defer c.client.Close()
	return c.Conn.Close()
}
