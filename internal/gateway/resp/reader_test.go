package resp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

func newTestReader(source io.Reader) *reader {
	return &reader{
		source: source, beforeRead: func() error { return nil },
		reserve: func(int) error { return nil }, tryReserve: func(int) bool { return true },
	}
}

func parseAll(r *reader) (requests [][]string, err error) {
	for {
		args, err := r.readRequest()
		if err != nil {
			return requests, err
		}
		var request []string
		for _, arg := range args {
			request = append(request, string(arg))
		}
		requests = append(requests, request)
	}
}

func addSeeds(f *testing.F) {
	for _, seed := range []string{
		encodeRequest("SET", "k", "v", "EX", "10", "GET") + encodeRequest("MGET", "k", ""), "*1\r\n$500000000\r\nab", "*1000000\r\n$0\r\n\r\n",
		"ECHO \"a\\x41\" 'b\\''\n\r\n*-1\r\n*1\r\n$-1\r\n", "WATCH k\nMULTI\nAPPEND k x\nMSETEX 1 k v NX\nINCRBYFLOAT k 1e3\nEXEC\n",
		"MSETNX a 1 b 2\nRENAME a b\nMULTI\nCOPY b a DB 0 REPLACE\nRENAMENX a c\nMSETEX 2 a 1 b 2 XX PX 5\nEXEC\n",
		"SELECT 1\nWATCH k\nGET k\nMULTI\nSELECT 0\nINCR k\nEXEC\nRESET\n",
		"HELLO 3 SETNAME x\nSCAN 0 MATCH [a-\\ COUNT 1\nLCS a b IDX\nGETRANGE k -1 5\nSETRANGE k 3 x\nCOMMAND INFO get\nCLIENT INFO\n",
	} {
		f.Add([]byte(seed))
	}
}

func FuzzReader(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		r := newTestReader(bytes.NewReader(input))
		whole, err := parseAll(r)
		if cap(r.buf) > max(bufferSize, 2*len(input)) {
			t.Fatalf("%d bytes of input took a buffer of %d", len(input), cap(r.buf))
		}
		split, splitErr := parseAll(newTestReader(iotest.OneByteReader(bytes.NewReader(input))))
		if !reflect.DeepEqual(whole, split) || !errors.Is(splitErr, err) {
			t.Fatalf("at once: %q, %v; byte by byte: %q, %v", whole, err, split, splitErr)
		}
		var again strings.Builder
		for _, request := range whole {
			again.WriteString(encodeRequest(request...))
		}
		if back, _ := parseAll(newTestReader(strings.NewReader(again.String()))); !reflect.DeepEqual(whole, back) {
			t.Fatalf("%q round-tripped as %q", whole, back)
		}
	})
}

// A fakeSocket reads from in and records writes in out.
type fakeSocket struct {
	net.Conn
	in     io.Reader
	out    bytes.Buffer
	writes int
}

func (s *fakeSocket) Read(p []byte) (int, error)      { return s.in.Read(p) }
func (s *fakeSocket) SetReadDeadline(time.Time) error { return nil }
func (s *fakeSocket) LocalAddr() net.Addr             { return &net.TCPAddr{} }
func (s *fakeSocket) RemoteAddr() net.Addr            { return &net.TCPAddr{} }

func newFakeConn(ring node.Node, input io.Reader) (*conn, *fakeSocket) {
	socket := &fakeSocket{in: input}
	s := NewServer(ring, Config{})
	c := s.newConn(context.Background(), socket, s.admission.Admit(admission.Redis, func() {}), 1)
	c.sender.tryWrite = func(p []byte) int {
		socket.writes++
		n, _ := socket.out.Write(p)
		return n
	}
	return c, socket
}

// FuzzCommands expects exactly one well-formed reply to each request.
func FuzzCommands(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		ring := &fakeRing{InitialValue: func(string) []byte { return []byte("12") }}
		requests, _ := parseAll(newTestReader(bytes.NewReader(input)))
		c, socket := newFakeConn(ring, bytes.NewReader(input))
		if err := c.serve(); errors.Is(err, errCloseConn) {
			return
		}
		testutil.RequireNoError(t, c.flush())
		replies := bufio.NewReader(&socket.out)
		for _, request := range requests {
			if reply := readReply(replies); reply == "closed" {
				t.Fatalf("no reply to %q", request)
			}
		}
		if extra := readReply(replies); extra != "closed" && !strings.Contains(extra, "too large") {
			t.Fatalf("unexpected extra reply: %q", extra)
		}
	})
}

func TestOversizedArgumentIsNotBuffered(t *testing.T) {
	r := newTestReader(strings.NewReader(encodeRequest("SET", "k", strings.Repeat("x", node.MaxValueSize+1), "NX") + "PING\n"))
	if _, err := r.readRequest(); !errors.Is(err, errTooLarge) || cap(r.buf) > maxRetainedBytes {
		t.Fatalf("got %v with a buffer of %d bytes", err, cap(r.buf))
	}
	if rest, _ := parseAll(r); !reflect.DeepEqual(rest, [][]string{{"PING"}}) {
		t.Fatalf("then got %q", rest)
	}
}

func TestReaderLimits(t *testing.T) {
	largest := strings.Repeat("x", node.MaxValueSize)
	for input, expected := range map[string]error{
		encodeRequest("SET", "k", largest, "IFEQ", largest): io.EOF,
		encodeRequest("MSET", largest, largest, largest):    errTooLarge,
		strings.Repeat("x", maxLineBytes):                   protocolError("too big inline request"),
		"*1048577\r\n":                                      protocolError("invalid multibulk length"),
	} {
		if _, err := parseAll(newTestReader(strings.NewReader(input))); !errors.Is(err, expected) {
			t.Errorf("%.30q: got %v, expected %v", input, err, expected)
		}
	}
}
