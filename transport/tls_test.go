package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/sec"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
)

type countingConn struct {
	net.Conn
	writes int
}

func (c *countingConn) Write(p []byte) (int, error) {
	c.writes++
	return c.Conn.Write(p)
}

func newSecurePipe(t *testing.T) (raw *countingConn, client, server sec.SecureConn) {
	key, err := parseIdentity(nil)
	if err != nil {
		t.Fatal(err)
	}
	security, err := libp2ptls.New(libp2ptls.ID, key, nil)
	if err != nil {
		t.Fatal(err)
	}
	a, b := net.Pipe()
	t.Cleanup(func() { _, _ = a.Close(), b.Close() })
	raw, accepted := &countingConn{Conn: a}, make(chan error)
	go func() {
		var err error
		server, err = security.SecureInbound(t.Context(), b, "")
		accepted <- err
	}()
	client, err = coalescingTLS{security}.SecureOutbound(t.Context(), raw, "")
	if err := errors.Join(err, <-accepted); err != nil {
		t.Fatal(err)
	}
	return raw, client, server
}

func TestTLSRecordsAreCoalesced(t *testing.T) {
	raw, client, server := newSecurePipe(t)
	sent, written := bytes.Repeat([]byte("0123456789"), tlsRecordSize), make(chan error)
	raw.writes = 0
	go func() {
		_, err := client.Write(sent)
		written <- err
	}()
	got := make([]byte, len(sent))
	_, err := io.ReadFull(server, got)
	if err := errors.Join(err, <-written); err != nil || !bytes.Equal(got, sent) || raw.writes != 1 {
		t.Errorf("expected 1 write and unchanged data, got %d writes (error: %v)", raw.writes, err)
	}
}

func TestCloseAbortsBlockedWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client, _ := newSecurePipe(t)
		written := make(chan error)
		go func() {
			_, err := client.Write(make([]byte, 2*tlsRecordSize))
			written <- err
		}()
		synctest.Wait()
		startedAt := time.Now()
		_ = client.Close()
		if err := <-written; err == nil || time.Since(startedAt) > 0 {
			t.Errorf("the write ended after %v, with %v", time.Since(startedAt), err)
		}
	})
}
