//go:build unix

package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"

	manet "github.com/multiformats/go-multiaddr/net"
	"golang.org/x/net/nettest"
)

func newConnPair() (dialed, accepted net.Conn, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, nil, err
	}
	defer listener.Close()
	if dialed, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		return nil, nil, nil, err
	}
	accepted, err = Listener{listener}.Accept()
	return Wrap(dialed), accepted, func() { _, _ = dialed.Close(), accepted.Close() }, err
}

func mustConnect(t *testing.T) (dialed, accepted *Conn) {
	a, b, stop, err := newConnPair()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return a.(*Conn), b.(*Conn)
}

func TestConnConformsToNetConn(t *testing.T) { nettest.TestConn(t, newConnPair) }

func TestWrapAcceptsLibp2pConn(t *testing.T) {
	conn, _ := mustConnect(t)
	wrapped, err := manet.WrapNetConn(conn.tcpConn)
	if _, isWrapped := Wrap(wrapped).(*Conn); err != nil || !isWrapped {
		t.Errorf("%T was not wrapped (error: %v)", wrapped, err)
	}
}

func TestResetIsNotEOF(t *testing.T) {
	a, b := mustConnect(t)
	if err := errors.Join(a.tcpConn.(*net.TCPConn).SetLinger(0), a.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got error %v, expected ECONNRESET", err)
	}
}

func TestWriteResumesAfterPartialTryWrite(t *testing.T) {
	a, b := mustConnect(t)
	data := make([]byte, 64<<20) // larger than any socket buffer
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	written := a.TryWrite(data)
	if written == 0 || written == len(data) {
		t.Fatalf("TryWrite wrote %d bytes, expected a partial write", written)
	}
	go func() {
		for remaining := data[written:]; len(remaining) > 0; {
			n, _ := a.Write(remaining[:min(len(remaining), maxRawSize-1)])
			remaining = remaining[n:]
		}
		_ = a.CloseWrite()
	}()
	if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, data) {
		t.Errorf("received data differs: %d of %d bytes (error: %v)", len(got), len(data), err)
	}
}
