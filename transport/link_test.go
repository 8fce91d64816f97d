package transport

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/rondo/rondo/internal/testutil"
)

func TestMessagesKeepTheirOrderAcrossStreams(t *testing.T) {
	a, b := startPair(t)
	const count = 20000
	finishing, cancel := context.WithCancel(t.Context())
	cancel() // Flush then ends the stream without waiting for it
	for i := range count {
		a.send(b, PriorityData, strconv.Itoa(i))
		if i%1000 == 0 {
			expectError(t, a.Flush(finishing), context.Canceled, "")
		}
	}
	for expected := 0; expected < count; {
		for got := range strings.SplitSeq(receiveEvent(t, b.frames), ",") {
			if got != strconv.Itoa(expected) {
				t.Fatalf("got message %s, expected %d", got, expected)
			}
			expected++
		}
	}
	expectNoEvent(t, a.broken)
	expectNoEvent(t, b.broken)
}

func TestQueuedMessagesAreBatched(t *testing.T) {
	a, b := newPeer(t, Config{}), newPeer(t, newListenConfig()).serve()
	a.learn(b)
	large := strings.Repeat("x", 20<<20)
	for _, message := range []string{"1", "2", "3", large, "4", "5"} {
		a.send(b, PriorityData, message)
	}
	a.serve()
	for _, frame := range []string{"1,2,3", large, "4,5"} {
		expectEvent(t, b.frames, frame)
	}
}

func TestFullQueueDrops(t *testing.T) {
	a, b := newPeer(t, Config{}), newPeer(t, newListenConfig()).serve()
	a.learn(b)
	a.Send(b.ID(), PriorityData, "fits", maxQueuedBytes)
	a.Send(b.ID(), PriorityData, "dropped", 1)
	a.serve()
	expectEvent(t, b.frames, "fits")
	a.deliver(t, b, PriorityData, "after")
}

func TestBlockedDataPriorityDoesNotBlockControl(t *testing.T) {
	a, b := newPeer(t, Config{}).serve(), newPeer(t, newListenConfig())
	b.onFrame = func(frame string) {
		if frame == "block" {
			<-t.Context().Done()
		}
	}
	a.learn(b.serve())
	a.deliver(t, b, PriorityData, "block")
	a.send(b, PriorityData, strings.Repeat("x", 16<<20))
	a.deliver(t, b, PriorityControl, "ping")
}

func TestNothingIsDeliveredBeforeServe(t *testing.T) {
	a, b := newPeer(t, Config{}).serve(), newPeer(t, newListenConfig())
	a.mustConnect(t, b)
	a.send(b, PriorityData, "early")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	expectError(t, a.Flush(ctx), context.DeadlineExceeded, "")
	expectEvent(t, b.serve().frames, "early")
}

func TestFlushThenCloseLosesNothing(t *testing.T) {
	a, b := startPair(t)
	message := strings.Repeat("x", 4<<20)
	a.send(b, PriorityData, message)
	testutil.RequireNoError(t, a.Flush(t.Context()))
	testutil.RequireNoError(t, a.Close())
	expectEvent(t, b.frames, message)
}

func TestRepliesReachAClientThatOnlyDials(t *testing.T) {
	client, server := newPeer(t, Config{}).serve(), newPeer(t, newListenConfig()).serve()
	client.mustConnect(t, server)
	server.deliver(t, client, PriorityData, "reply")
	if contact, ok := server.AddrBook().Contact(client.ID()); ok {
		t.Errorf("the AddrBook contains a client: %v", contact)
	}
}

func TestBadFrameClosesOnlyItsStream(t *testing.T) {
	for name, sendBadFrame := range map[string]func(t *testing.T, a, b *testPeer){
		"rejected by the handler": func(t *testing.T, a, b *testPeer) {
			a.send(b, PriorityData, rejectedFrame)
			expectEvent(t, a.broken, b.ID())
		},
		"too large to send": func(t *testing.T, a, b *testPeer) {
			a.deliver(t, b, PriorityData, "open")
			a.Send(b.ID(), PriorityData, strings.Repeat("x", MaxFrame+1), 1)
			expectEvent(t, a.broken, b.ID())
		},
		"too large to receive": func(t *testing.T, a, b *testPeer) {
			s := a.openRaw(t, b, PriorityData)
			_, err := s.Write([]byte{0xff, 0xff, 0xff, 0xff})
			testutil.RequireNoError(t, err)
			expectError(t, s.waitForEnd(), nil, "reset")
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := startPair(t)
			control := a.openRaw(t, b, PriorityControl)
			sendBadFrame(t, a, b)
			expectEvent(t, b.broken, a.ID())

			testutil.RequireNoError(t, writeBytes(control, []byte("still open")))
			expectEvent(t, b.frames, "still open")
			a.deliver(t, b, PriorityData, "again")
		})
	}
}

// openRaw opens a link's stream, for a test to write to directly.
func (p *testPeer) openRaw(t *testing.T, to *testPeer, priority Priority) *stream {
	t.Helper()
	r, err := p.acquire(to.ID())
	testutil.RequireNoError(t, err)
	defer p.release(r)
	s, err := p.openStream(t.Context(), r, purpose(priority), nil)
	testutil.RequireNoError(t, err)
	return s
}

func TestNewStreamReplacesTheOldOneOfItsPriority(t *testing.T) {
	a, b := startPair(t)
	old := a.openRaw(t, b, PriorityData)
	a.deliver(t, b, PriorityData, "new")
	expectError(t, old.waitForEnd(), nil, "reset")
}

func TestSimultaneousDialsBreakNothing(t *testing.T) {
	for range 20 {
		a, b := newPeer(t, newListenConfig()).serve(), newPeer(t, newListenConfig()).serve()
		a.learn(b)
		b.learn(a)
		for priority := range Priority(priorityCount) {
			a.send(b, priority, "hello")
			b.send(a, priority, "hello")
		}
		for _, p := range []*testPeer{a, b} {
			testutil.RequireNoError(t, p.Flush(t.Context()))
		}
		for _, p := range []*testPeer{a, b} {
			expectEvent(t, p.frames, "hello")
			expectEvent(t, p.frames, "hello")
			expectNoEvent(t, p.broken)
		}
	}
}

func TestRedialIsRateLimited(t *testing.T) {
	a, dead, unknown := newPeer(t, Config{}).serve(), newPeer(t, newListenConfig()), newPeer(t, Config{})
	a.learn(dead)
	testutil.RequireNoError(t, dead.Close())
	for _, to := range []*testPeer{dead, unknown} {
		const retries = 5
		start := time.Now()
		for range 1 + retries {
			a.send(to, PriorityControl, "ping")
			expectEvent(t, a.broken, to.ID())
		}
		if elapsed := time.Since(start); elapsed < retries*retryInterval {
			t.Errorf("%d retries took only %v", retries, elapsed)
		}
	}
}

func TestKilledPeerIsBroken(t *testing.T) {
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), childEnvVar+"=1")
	_, err := child.StdinPipe()
	testutil.RequireNoError(t, err)
	output, err := child.StdoutPipe()
	testutil.RequireNoError(t, err)
	testutil.RequireNoError(t, child.Start())
	address, err := bufio.NewReader(output).ReadString('\n')
	testutil.RequireNoError(t, err)

	a := newPeer(t, Config{}).serve()
	id, err := a.connectTo(t, address)
	testutil.RequireNoError(t, err)
	testutil.RequireNoError(t, child.Process.Kill())
	expectEvent(t, a.broken, id)
	expectError(t, child.Wait(), nil, "")
}

func TestRestartedPeerIsReachedAtOnce(t *testing.T) {
	identity, err := NewIdentity()
	testutil.RequireNoError(t, err)
	a := newPeer(t, Config{}).serve()
	before := newPeer(t, Config{Identity: identity, Listen: []string{anyPort}, Seq: 1})
	a.learn(before)
	testutil.RequireNoError(t, before.Close())
	a.send(before, PriorityData, "lost")
	expectEvent(t, a.broken, before.ID())

	t.Run("at the same address", func(t *testing.T) {
		same := newPeer(t, Config{Identity: identity, Listen: []string{before.endpoint()}, Seq: 2}).serve()
		a.deliver(t, same, PriorityData, "no backoff")
		testutil.RequireNoError(t, a.Flush(t.Context()))
	})
	expectEvent(t, a.broken, before.ID())

	otherPeer := newPeer(t, Config{Listen: []string{before.endpoint()}}).serve()
	a.send(before, PriorityData, "not for the other peer")
	expectEvent(t, a.broken, before.ID())

	moved := newPeer(t, Config{Identity: identity, Listen: []string{anyPort}, Seq: 3}).serve()
	a.learn(moved)
	a.deliver(t, moved, PriorityData, "at a new address")
	expectNoEvent(t, otherPeer.frames)
}

func TestResetForcesRedial(t *testing.T) {
	a, b := startPair(t)
	a.deliver(t, b, PriorityData, "before")
	old := a.host.Network().ConnsToPeer(peer.ID(b.ID()))[0]
	a.Reset(b.ID())
	a.deliver(t, b, PriorityData, "after")
	if !old.IsClosed() {
		t.Error("the old connection is still open")
	}
}

func TestIdleDisconnectIsNotReportedAsBroken(t *testing.T) {
	a, b := startPair(t)
	a.deliver(t, b, PriorityData, "once")
	later := time.Now().Add(time.Hour)
	idleTicks := func(p, other *testPeer) int {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.remotes[other.ID()].idleTicks
	}
	testutil.WaitUntilTrue(t, "the link to close", func() bool {
		a.reapIdle(later)
		return idleTicks(a, b) > 0
	})
	testutil.WaitUntilTrue(t, "the receiver to consider the peer idle", func() bool {
		b.reapIdle(later)
		return idleTicks(b, a) == silentAfterTicks
	})
	for range closeAfterTicks {
		a.reapIdle(later)
	}
	testutil.WaitUntilTrue(t, "both to disconnect", func() bool { return !a.isConnected(b.ID()) && !b.isConnected(a.ID()) })

	a.deliver(t, b, PriorityData, "again")
	expectNoEvent(t, a.broken)
	expectNoEvent(t, b.broken)
}
