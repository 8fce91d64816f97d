package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/keyspace"
)

const (
	anyPort = "127.0.0.1:0"
	// childEnvVar makes the test binary run as a peer that can be killed.
	childEnvVar = "TRANSPORT_TEST_CHILD"
	// rejectedFrame is a frame that a testPeer rejects.
	rejectedFrame = "poison"
)

func TestMain(m *testing.M) {
	if os.Getenv(childEnvVar) != "" {
		runChild()
		return
	}
	goleak.VerifyTestMain(m)
}

// runChild prints its address, and runs until its standard input closes.
func runChild() {
	child, err := New(Config{Listen: []string{anyPort}})
	if err != nil {
		panic(err)
	}
	fmt.Println(child.Addrs()[0])
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// A testPeer sends strings, joined by commas, and records its Handler calls.
type testPeer struct {
	*Transport
	frames   chan string
	broken   chan keyspace.PeerID
	onFrame  func(frame string)
	onAnswer func(ctx context.Context, request []byte) []byte
}

func (*testPeer) Encode(buf []byte, messages []any) []byte {
	for i, message := range messages {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf = append(buf, message.(string)...)
	}
	return buf
}

func (p *testPeer) Receive(_ keyspace.PeerID, frame []byte) error {
	if string(frame) == rejectedFrame {
		return errors.New("malformed")
	}
	p.frames <- string(frame)
	p.onFrame(string(frame))
	return nil
}

func (p *testPeer) Broken(id keyspace.PeerID, _ error) { p.broken <- id }

func (p *testPeer) Answer(ctx context.Context, _ keyspace.PeerID, request []byte) []byte {
	return p.onAnswer(ctx, request)
}

// newPeer returns a peer that does not serve yet.
func newPeer(t *testing.T, config Config) *testPeer {
	t.Helper()
	transport, err := New(config)
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { testutil.RequireNoError(t, transport.Close()) })
	return &testPeer{
		Transport: transport,
		frames:    make(chan string, 1<<16),
		broken:    make(chan keyspace.PeerID, 1<<10),
		onFrame:   func(string) {},
		onAnswer:  func(_ context.Context, request []byte) []byte { return bytes.ToUpper(request) },
	}
}

func (p *testPeer) serve() *testPeer {
	p.Serve(p)
	return p
}

func newListenConfig() Config { return Config{Listen: []string{anyPort}} }

// startPair returns two serving peers that are connected.
func startPair(t *testing.T) (a, b *testPeer) {
	t.Helper()
	a, b = newPeer(t, newListenConfig()).serve(), newPeer(t, newListenConfig()).serve()
	a.mustConnect(t, b)
	return a, b
}

func (p *testPeer) connectTo(t *testing.T, text string) (keyspace.PeerID, error) {
	t.Helper()
	address, err := ParseAddress(text)
	testutil.RequireNoError(t, err)
	return p.Connect(t.Context(), address)
}

func (p *testPeer) mustConnect(t *testing.T, other *testPeer) {
	t.Helper()
	_, err := p.connectTo(t, other.Addrs()[0])
	testutil.RequireNoError(t, err)
}

func (p *testPeer) learn(other *testPeer) {
	contact, _ := other.AddrBook().Contact(other.ID())
	p.AddrBook().Learn(contact)
}

// endpoint returns the peer's first address without its ID.
func (p *testPeer) endpoint() string {
	endpoint, _, _ := strings.Cut(p.Addrs()[0], "/p2p/")
	return endpoint
}

func (p *testPeer) send(to *testPeer, priority Priority, message string) {
	p.Send(to.ID(), priority, message, len(message))
}

// deliver sends a message, and expects it to be the next to arrive.
func (p *testPeer) deliver(t *testing.T, to *testPeer, priority Priority, message string) {
	t.Helper()
	p.send(to, priority, message)
	expectEvent(t, to.frames, message)
}

func receiveEvent[T any](t *testing.T, events <-chan T) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(testutil.Timeout):
		t.Fatal("timed out waiting for an event")
		panic("unreachable")
	}
}

func expectEvent[T comparable](t *testing.T, events <-chan T, expected T) {
	t.Helper()
	if got := receiveEvent(t, events); got != expected {
		t.Fatalf("got %.80q, expected %.80q", fmt.Sprint(got), fmt.Sprint(expected))
	}
}

func expectNoEvent[T any](t *testing.T, events <-chan T) {
	t.Helper()
	if len(events) > 0 {
		t.Fatalf("unexpected %v", <-events)
	}
}

// expectError asserts that err is a single line that contains text, and matches target unless that
// is nil.
func expectError(t *testing.T, err, target error, text string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) ||
		!strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %v, expected one line with %q that matches %v", err, text, target)
	}
}

// A logBuffer can be read while peers write to it.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) count(text string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), text)
}
