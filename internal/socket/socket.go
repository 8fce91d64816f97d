// Package socket reads and writes TCP connections with raw system calls, which bypass Go's
// scheduler.
//
// After each idle period, an ordinary system call wakes the runtime's sysmon thread in case the
// call blocks. Calls on a non-blocking socket never block, and that wake-up costs more than
// sending a small message.
package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

const (
	// The garbage collector cannot stop a goroutine in a raw call, so maxRawSize keeps each one short.
	maxRawSize = 256 << 10
	// sysmon also preempts goroutines, so every sysmonWakeInterval-th call is an ordinary one that
	// wakes it.
	sysmonWakeInterval = 64
)

// tcpConn is what *net.TCPConn and libp2p's wrapper of it have in common.
type tcpConn interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

// A Conn is a TCP connection whose small reads and writes use raw system calls.
type Conn struct {
	tcpConn
	in, out ioState
}

// Wrap returns a *Conn if conn is a TCP connection on a supported system, and otherwise conn.
func Wrap(conn net.Conn) net.Conn {
	tcp, ok := conn.(tcpConn)
	if !ok || !supported {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	c := &Conn{tcpConn: tcp}
	c.in.whenReady, c.in.call = raw.Read, func(fd uintptr) bool {
		for c.in.err = syscall.EINTR; errors.Is(c.in.err, syscall.EINTR); {
			c.in.byteCount, c.in.err = read(fd, c.in.data)
		}
		return !errors.Is(c.in.err, syscall.EAGAIN)
	}
	c.out.whenReady, c.out.call = raw.Write, func(fd uintptr) bool {
		c.out.byteCount, c.out.err = write(fd, c.out.data)
		return true
	}
	return c
}

// An ioState holds the arguments and results of the calls in one direction, so that they do not
// allocate.
type ioState struct {
	sync.Mutex
	whenReady func(call func(fd uintptr) (done bool)) error
	call      func(fd uintptr) (done bool)
	callCount uint
	data      []byte
	byteCount int
	err       error
}

// selectRawCall counts a call, and reports whether it should be a raw one.
func (d *ioState) selectRawCall(p []byte) bool {
	d.callCount++
	return len(p) > 0 && len(p) <= maxRawSize && d.callCount%sysmonWakeInterval != 0
}

// run stores the system call's results in d. It returns an error only if the deadline has passed
// or the connection is closed.
func (d *ioState) run(p []byte) error {
	d.data = p
	err := d.whenReady(d.call)
	d.data = nil
	return err
}

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) {
	c.in.Lock()
	defer c.in.Unlock()
	if !c.in.selectRawCall(p) {
		return c.tcpConn.Read(p)
	}
	switch err := c.in.run(p); {
	case err != nil:
		return 0, err
	case c.in.err != nil:
		return 0, &net.OpError{Op: "read", Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError("read", c.in.err)}
	case c.in.byteCount == 0:
		return 0, io.EOF
	default:
		return c.in.byteCount, nil
	}
}

// Write implements net.Conn.
func (c *Conn) Write(p []byte) (int, error) {
	c.out.Lock()
	defer c.out.Unlock()
	written := 0
	if c.out.selectRawCall(p) {
		written = c.tryWrite(p)
		if written == len(p) {
			return written, nil
		}
	}
	n, err := c.tcpConn.Write(p[written:])
	return written + n, err
}

// TryWrite writes as much of p as the socket accepts without blocking. Errors are reported by the
// next Write.
func (c *Conn) TryWrite(p []byte) (written int) {
	c.out.Lock()
	defer c.out.Unlock()
	for written < len(p) {
		part := p[written:min(len(p), written+maxRawSize)]
		n := c.tryWrite(part)
		written += n
		if n < len(part) {
			break
		}
	}
	return written
}

func (c *Conn) tryWrite(p []byte) int {
	if c.out.run(p) != nil || c.out.err != nil {
		return 0
	}
	return c.out.byteCount
}

// A Listener applies Wrap to the connections that it accepts.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return Wrap(conn), err
}
