package resp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/socket"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/fakecoordinator"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/node"
)

func TestMain(m *testing.M) {
	if fuzzing := strings.Contains(strings.Join(os.Args, " "), "-test.fuzz"); fuzzing {
		os.Exit(m.Run()) // the fuzzer leaks its own goroutines
	}
	goleak.VerifyTestMain(m)
}

func listen(t *testing.T) net.Listener { return socket.Listener{Listener: gatewaytest.Listen(t)} }

func serve(t *testing.T, ring node.Node) string {
	return gatewaytest.Serve(t, NewServer(ring, Config{}), listen(t))
}

// A client formats replies as text that preserves their types: +OK, :1, $value, *[$a $b].
type client struct {
	t *testing.T
	net.Conn
	in *bufio.Reader
}

func dial(t *testing.T, addr string) *client {
	socket, err := net.Dial("tcp", addr)
	testutil.RequireNoError(t, err)
	return newClient(t, socket)
}

func newClient(t *testing.T, socket net.Conn) *client {
	t.Cleanup(func() { _ = socket.Close() })
	testutil.RequireNoError(t, socket.SetDeadline(time.Now().Add(testutil.Timeout)))
	return &client{t, socket, bufio.NewReader(socket)}
}

func encodeRequest(args ...string) string {
	var w writer
	w.writeStrings(args...)
	return string(w.buf)
}

// send ignores write errors, which surface in the next reply.
func (c *client) send(raw string) { _, _ = io.WriteString(c, raw) }

func (c *client) readReply() string { return readReply(c.in) }

func readReply(in *bufio.Reader) string {
	line, err := in.ReadString('\n')
	if os.IsTimeout(err) {
		return "timeout"
	} else if err != nil {
		return "closed"
	}
	line = strings.TrimSuffix(line, "\r\n")
	n, _ := strconv.Atoi(line[1:])
	switch kind := line[:1]; {
	case n < 0 && kind != ":":
		return "null" + kind
	case kind == "$" || kind == "=":
		value := make([]byte, n+2)
		if _, err := io.ReadFull(in, value); err != nil {
			return "closed"
		}
		return kind + string(value[:n])
	case kind == "*" || kind == "%":
		parts := make([]string, n*(1+strings.Count(kind, "%")))
		for i := range parts {
			parts[i] = readReply(in)
		}
		return kind + fmt.Sprint(parts)
	default:
		return line
	}
}

func (c *client) do(args ...string) string {
	c.send(encodeRequest(args...))
	return c.readReply()
}

// expect reads a reply and compares it with expected, as a prefix if that ends in ….
func (c *client) expect(expected string) {
	c.t.Helper()
	got := c.readReply()
	if prefix, ok := strings.CutSuffix(expected, "…"); got != expected && (!ok || !strings.HasPrefix(got, prefix)) {
		c.t.Fatalf("got %.200q, expected %.200q", got, expected)
	}
}

// runScript sends all lines, "COMMAND → REPLY", in one write, and checks the replies.
func (c *client) runScript(lines ...string) {
	c.t.Helper()
	var requests strings.Builder
	for _, line := range lines {
		request, _, _ := strings.Cut(line, " → ")
		requests.WriteString(request + "\r\n")
	}
	c.send(requests.String())
	for _, line := range lines {
		_, expected, _ := strings.Cut(line, " → ")
		c.expect(expected)
	}
}

// A fakeRing runs commands on keys in its Coordinator. Its scans return the keys "up" and "down".
type fakeRing struct {
	node.Node
	fakecoordinator.Coordinator
}

func (f *fakeRing) KVClient() *kv.Client {
	return &kv.Client{Coordinator: &f.Coordinator, Peers: &f.Coordinator}
}

// newForbiddenRing returns a ring that no command may reach.
func newForbiddenRing(t *testing.T) *fakeRing {
	return &fakeRing{OnCall: func(call *txn.Call) { t.Errorf("a command on %q reached the ring", call.Participants[0].Key) }}
}

func (f *fakeRing) Batch(ctx context.Context, ops []node.Op) {
	for i := range ops {
		_, ops[i].Err = f.KVClient().Transact(ctx, kv.Options{}, func(tx *kv.Tx) error {
			tx.Add(ops[i].Key, command.Command{Kind: command.KindDelete}) // only FLUSHALL uses Batch
			return nil
		})
	}
}

func (f *fakeRing) Scan(context.Context, node.Query) (node.Page, error) {
	return node.Page{Items: []node.Item{{Key: "up"}, {Key: "down"}}, Done: true}, nil
}

func (f *fakeRing) Ring(context.Context) (node.Ring, error) {
	return node.Ring{KeysExact: true, DatabaseKeys: []int64{7, 1}}, nil
}
