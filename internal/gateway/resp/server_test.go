package resp

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
)

func (s *Server) connectionCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sockets)
}

func newSelfSignedConfigs(t *testing.T) (server, client *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	testutil.RequireNoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testutil.RequireNoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	testutil.RequireNoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}, &tls.Config{RootCAs: roots}
}

func TestTLS(t *testing.T) {
	serverConfig, clientConfig := newSelfSignedConfigs(t)
	addr := gatewaytest.Serve(t, NewServer(nodetest.StartPeer(t), Config{Password: "secret"}), tls.NewListener(listen(t), serverConfig))
	plain := dial(t, addr)
	plain.runScript("AUTH secret → closed")
	socket, err := tls.Dial("tcp", addr, clientConfig)
	testutil.RequireNoError(t, err)
	newClient(t, socket).runScript("GET a → -NOAUTH…", "AUTH secret → +OK", "SET a 1 → +OK", "GET a → $1", "QUIT → +OK", "PING → closed")
}

func TestUnauthenticatedClientIsRejectedAndPasswordIsNotLogged(t *testing.T) {
	var log bytes.Buffer
	ring := newForbiddenRing(t)
	s := NewServer(ring, Config{Password: "secret", Logger: zerolog.New(&log)})
	c := dial(t, gatewaytest.Serve(t, s, listen(t)))
	c.runScript("AUTH secre → -WRONGPASS…", "AUTH secrets → -WRONGPASS…", `AUTH "" → -WRONGPASS…`)
	for name, cmd := range commands {
		if name != "auth" && name != "hello" && name != "quit" && name != "reset" {
			c.runScript(name + strings.Repeat(" 1", max(cmd.arity, -cmd.arity)-1) + " → -NOAUTH…")
		}
	}
	testutil.RequireNoError(t, s.Close())
	if text := log.String(); !strings.Contains(text, "wrong password") || strings.Contains(text, "secre") {
		t.Fatalf("the log is %s", text)
	}
}

func TestDenyReasonRejectsEveryCommandButQuit(t *testing.T) {
	ring := newForbiddenRing(t)
	c := dial(t, gatewaytest.Serve(t, NewServer(ring, Config{DenyReason: "set a password"}), listen(t)))
	for name, cmd := range commands {
		if name != "quit" {
			c.runScript(name + strings.Repeat(" 1", max(cmd.arity, -cmd.arity)-1) + " → -DENIED set a password")
		}
	}
	c.runScript("QUIT → +OK", "PING → closed")
}

func TestIdleUnauthenticatedClientTimesOut(t *testing.T) {
	config, _ := newSelfSignedConfigs(t)
	for _, listener := range []net.Listener{listen(t), tls.NewListener(listen(t), config)} {
		s := NewServer(&fakeRing{}, Config{Password: "secret"})
		s.limits.authTimeout = 20 * time.Millisecond
		dial(t, gatewaytest.Serve(t, s, listener)).expect("closed")
	}
}

func TestWebPageCannotSendCommands(t *testing.T) {
	addr := serve(t, newForbiddenRing(t))
	dial(t, addr).runScript("POST / HTTP/1.1 → -ERR…", "SET a 1 → closed")
	dial(t, addr).runScript("PUT / HTTP/1.1 → -ERR…", "Host: localhost → -ERR…", "SET a 1 → closed")
}

func TestErrorCannotForgeAReply(t *testing.T) {
	dial(t, serve(t, &fakeRing{})).runScript(`"x\r\n+OK" → -ERR unknown command 'x  +OK'…`, "PING → +PONG")
}

func TestConnectionLimit(t *testing.T) {
	s := NewServer(&fakeRing{}, Config{Admission: admission.NewController(admission.Config{MaxConnections: 1})})
	addr := gatewaytest.Serve(t, s, listen(t))
	first := dial(t, addr)
	first.runScript("PING → +PONG")
	dial(t, addr).runScript("PING → -ERR max number of clients reached", "PING → closed")
	testutil.RequireNoError(t, first.Close())
	testutil.WaitUntilTrue(t, "both connections to close", func() bool { return s.connectionCount() == 0 })
	dial(t, addr).runScript("PING → +PONG")
}

func TestPipelineMayBeSentWholeBeforeAnyReplyIsRead(t *testing.T) {
	const count = 500 // 32 MiB in each direction, which exceeds any socket buffer
	c, padding := dial(t, serve(t, &fakeRing{})), strings.Repeat("x", 64<<10)
	for i := range count {
		c.send(encodeRequest("ECHO", fmt.Sprint(i, padding)))
	}
	for i := range count {
		c.expect(fmt.Sprint("$", i, padding))
	}
}

func TestClientThatNeverReadsDelaysOnlyItself(t *testing.T) {
	const sent = 20_000
	var reads atomic.Int64
	value := make([]byte, 64<<10)
	s := NewServer(&fakeRing{
		InitialValue: func(string) []byte { return value },
		OnCall:       func(call *txn.Call) { reads.Add(int64(countCommands(call))) },
	}, Config{})
	s.limits.maxUnreadBytes, s.limits.stallTimeout = 1<<20, 300*time.Millisecond
	addr := gatewaytest.Serve(t, s, listen(t))
	dial(t, addr).send(strings.Repeat("GET a\n", sent))
	dial(t, addr).runScript("PING → +PONG")
	testutil.WaitUntilTrue(t, "the stalled client to be disconnected", func() bool { return s.connectionCount() == 1 })
	if n := reads.Load(); n > sent/4 {
		t.Fatalf("%d replies were generated for a client that read none", n)
	}
}

func TestClose(t *testing.T) {
	for grace, expected := range map[time.Duration]string{testutil.Timeout: "+OK", 0: "-OUTCOMEUNKNOWN…"} {
		started, release := make(chan struct{}), make(chan struct{})
		s := NewServer(&fakeRing{InjectFault: func(ctx context.Context, _ *txn.Call, _ *txn.Participant) *replica.Reply {
			close(started)
			select {
			case <-release:
				return nil
			case <-ctx.Done():
				return &replica.Reply{Status: replica.StatusInDoubt}
			}
		}}, Config{})
		s.limits.shutdownGrace = grace
		addr := gatewaytest.Serve(t, s, listen(t))
		idle, busy := dial(t, addr), dial(t, addr)
		idle.runScript("PING → +PONG")
		busy.send("SET a 1\n")
		<-started
		go func() { _ = s.Close() }()
		idle.expect("closed")
		if grace > 0 {
			close(release)
		}
		busy.expect(expected)
		busy.expect("closed")
	}
}
