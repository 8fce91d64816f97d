//go:build unix

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
)

// waitForRedisReply repeats an idempotent inline command while it fails. The first
// reply that is not an error must be the single line expected.
func (r *ring) waitForRedisReply(address, command, expected string) {
	r.t.Helper()
	var reply string
	r.waitUntil(func() (err error) {
		reply, err = sendRedisCommand(r.ctx, address, command)
		if err == nil && strings.HasPrefix(reply, "-") {
			return fmt.Errorf("%s: %s", command, reply)
		}
		return err
	})
	if reply != expected {
		r.t.Fatalf("%s: got %q, expected %q", command, reply, expected)
	}
}

// sendRedisCommand returns the first line of the reply.
func sendRedisCommand(ctx context.Context, address, command string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintf(conn, "%s\r\n", command); err != nil {
		return "", err
	}
	line, err := bufio.NewReader(conn).ReadString('\n')
	return strings.TrimSpace(line), err
}
