package resp

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
)

func TestCommandsBeforeAttachNeverRun(t *testing.T) {
	s := NewServer(nil, Config{})
	addr := gatewaytest.Serve(t, s, listen(t))
	c, watcher, transactor := dial(t, addr), dial(t, addr), dial(t, addr)
	for _, request := range append(listDataRequests(), "PING") {
		c.runScript(request + " → -LOADING…")
	}
	c.runScript("HELLO 2 → *…", "SELECT 0 → +OK", "UNWATCH → +OK", "INFO persistence → $# Persistence\r\nloading:1\r\n")
	watcher.runScript("WATCH a → -LOADING…")
	transactor.runScript("MULTI → +OK", "SET a 1 → -LOADING…")

	s.Attach(nodetest.StartPeer(t))
	watcher.runScript("MULTI → +OK", "SET a 1 → +QUEUED", "EXEC → null*")
	transactor.runScript("INCR a → +QUEUED", "EXEC → -EXECABORT…")
	c.runScript("INFO persistence → $# Persistence\r\nloading:0\r\n", "DBSIZE → :0")
}

func TestPipelineThatSpansAttachIsRejectedWhole(t *testing.T) {
	s := NewServer(nil, Config{})
	c := dial(t, gatewaytest.Serve(t, s, listen(t)))
	c.send("INCR a\r\nINC")
	c.expect("-LOADING…")
	s.Attach(nodetest.StartPeer(t))
	c.send("R b\r\n")
	c.expect("-LOADING…")
	c.runScript("INCR b → :1")
}

// A notifyingListener calls onReply with everything that the server writes.
type notifyingListener struct {
	net.Listener
	onReply func([]byte)
}

type notifyingConn struct {
	net.Conn
	onReply func([]byte)
}

func (l notifyingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &notifyingConn{conn, l.onReply}, err
}

func (c *notifyingConn) Write(reply []byte) (int, error) {
	c.onReply(reply)
	return c.Conn.Write(reply)
}

func TestIORedisWaitsWhileLoading(t *testing.T) {
	testutil.RequireProgram(t, "node-with-redis")
	s, peer := NewServer(nil, Config{}), nodetest.StartPeer(t)
	addr := gatewaytest.Serve(t, s, notifyingListener{listen(t), func(reply []byte) {
		if strings.Contains(string(reply), "loading:1") {
			s.Attach(peer)
		}
	}})
	_, port, _ := strings.Cut(addr, ":")
	if output := runProgram(t, "", "node-with-redis", "testdata/ioredis.js", port, ""); output != "done\n" {
		t.Fatal(output)
	}
}

func TestSlowPipelineStopsAfterDisconnect(t *testing.T) {
	const commandCount = 100
	var startedCount atomic.Int64
	s := NewServer(&fakeRing{InjectFault: func(context.Context, *txn.Call, *txn.Participant) *replica.Reply {
		startedCount.Add(1)
		time.Sleep(20 * time.Millisecond) // the latency of a rejection
		return &replica.Reply{Status: replica.StatusNoSpace}
	}}, Config{})
	s.limits.replyDelay = 10 * time.Millisecond
	c := dial(t, gatewaytest.Serve(t, s, listen(t)))
	_, err := io.WriteString(c, strings.Repeat("APPEND a x\r\n", commandCount))
	testutil.RequireNoError(t, err)
	testutil.RequireNoError(t, c.Close())
	testutil.WaitUntilTrue(t, "the connection to end", func() bool { return startedCount.Load() > 0 && s.connectionCount() == 0 })
	if count := startedCount.Load(); count > commandCount/2 {
		t.Fatalf("%d of %d commands ran after the client had disconnected", count, commandCount)
	}
}

func TestNoCommandRunsAfterSkippedOnes(t *testing.T) {
	for _, last := range []string{"PING\nSET ready 1", "RENAME ready a", "MULTI\nSET ready 1\nEXEC"} {
		ring := newFaultyRing()
		ring.OnCall = func(call *txn.Call) {
			if key := call.Participants[0].Key; key == "ready" || key == "data" {
				t.Errorf("a command on %q ran after the connection had failed", key)
			}
		}
		ring.InitialValue = func(string) []byte { return []byte("1") }
		// The rejected write splits the batch, whose first reply is overdue and cannot be sent.
		c, _ := newFakeConn(ring, strings.NewReader("SET full 1\nSET data 1\n"+last+"\n"))
		c.lastSendAt, c.sender.err = time.Now().Add(-time.Hour), net.ErrClosed
		if err := c.serve(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("the connection ended with %v, expected %v", err, net.ErrClosed)
		}
	}
}
