//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/cli/loadgen"
)

// respTimeout is above Rondo's own timeout, whose error is more specific.
const respTimeout = 30 * time.Second

// A respConn is a Redis client for what valkey-benchmark cannot do. It serves one goroutine.
type respConn struct {
	conn    net.Conn
	in      *bufio.Reader
	request []byte
}

func (h *harness) dialRESP(address string) *respConn {
	conn := must(new(net.Dialer).DialContext(h.ctx, "tcp", address))
	h.addCleanup(func() { _ = conn.Close() })
	return &respConn{conn: conn, in: bufio.NewReader(conn)}
}

func (h *harness) dialRESPClients(address string, count int) (stores []loadgen.Store) {
	for range count {
		stores = append(stores, h.dialRESP(address))
	}
	return stores
}

func (c *respConn) Get(_ context.Context, key string) error {
	c.request = fmt.Appendf(c.request[:0], "*2\r\n$3\r\nGET\r\n$%d\r\n%s\r\n", len(key), key)
	return c.do(key, c.request)
}

func (c *respConn) Put(_ context.Context, key string, value []byte) error {
	c.request = fmt.Appendf(c.request[:0], "*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%d\r\n", len(key), key, len(value))
	return c.do(key, c.request, value, []byte("\r\n"))
}

// do sends a request in one system call, and skips its reply, which must be a status or a value.
func (c *respConn) do(key string, parts ...[]byte) error {
	_ = c.conn.SetDeadline(time.Now().Add(respTimeout)) // a broken connection fails the write
	if _, err := (*net.Buffers)(&parts).WriteTo(c.conn); err != nil {
		return err
	}
	line, err := c.in.ReadString('\n')
	if err != nil || line[0] == '+' {
		return err
	}
	size, err := strconv.Atoi(strings.TrimSpace(line[1:]))
	if line[0] != '$' || err != nil || size < 0 {
		return fmt.Errorf("%s got %s", key, strings.TrimSpace(line))
	}
	_, err = c.in.Discard(size + len("\r\n"))
	return err
}

// runInline sends inline commands, and reads their replyCount replies. It returns the first error reply.
func (c *respConn) runInline(request string, replyCount int) error {
	_ = c.conn.SetDeadline(time.Now().Add(respTimeout)) // a broken connection fails the write
	if _, err := io.WriteString(c.conn, request); err != nil {
		return err
	}
	var firstErr error
	for ; replyCount > 0; replyCount-- {
		line, err := c.in.ReadString('\n')
		if err != nil {
			return err
		}
		switch size, _ := strconv.Atoi(strings.TrimSpace(line[1:])); {
		case line[0] == '-':
			firstErr = cmp.Or(firstErr, errors.New(strings.TrimSpace(line)))
		case line[0] == '*' && size > 0:
			replyCount += size
		case line[0] == '$' && size >= 0:
			_, _ = c.in.Discard(size + len("\r\n")) // an error recurs in the next read
		}
	}
	return firstErr
}
