package cluster

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

// maxBufferedChunks bounds what one direction of a connection buffers.
const maxBufferedChunks = 1024

// A Proxy forwards TCP connections, and delays their bytes in both directions. It
// simulates a high-latency or NAT address without needing root. Only TCP's own
// handshake is not delayed.
type Proxy struct {
	listener net.Listener
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// NewProxy listens on one host:port, and forwards to another.
func NewProxy(listen, target string, delay time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Proxy{listener: listener, stop: stop}
	p.workers.Go(func() {
		for {
			clientConn, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.connect(ctx, clientConn, target, delay) })
		}
	})
	return p, nil
}

// Address returns the host:port to dial.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Close breaks all connections.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.stop()
	p.workers.Wait()
	return err
}

func (p *Proxy) connect(ctx context.Context, clientConn net.Conn, target string, delay time.Duration) {
	targetConn, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		_ = clientConn.Close()
		return
	}
	defer context.AfterFunc(ctx, func() { _, _ = clientConn.Close(), targetConn.Close() })()
	p.workers.Go(func() { p.forward(targetConn, clientConn, delay) })
	p.forward(clientConn, targetConn, delay)
}

func (p *Proxy) forward(from, to net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, maxBufferedChunks)
	p.workers.Go(func() {
		defer close(chunks)
		buffer := make([]byte, 32<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = from.Read(buffer)
			chunks <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	})
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.data) // the other direction notices a broken connection
	}
	_ = to.Close()
}
