package resp

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/resources"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/node"
)

var largestValue = sync.OnceValue(func() []byte { return []byte(strings.Repeat("x", node.MaxValueSize)) })

// newSizedRing returns a ring in which a key that starts with a number has a value of that size.
func newSizedRing() *fakeRing {
	return &fakeRing{InitialValue: func(key string) []byte {
		var size int
		_, _ = fmt.Sscanf(key, "%d", &size)
		return largestValue()[:size]
	}}
}

// newLimitedServer fails the test unless all memory is released at its end.
func newLimitedServer(t *testing.T, ring node.Node, limits admission.Config) *Server {
	s := NewServer(ring, Config{Admission: admission.NewController(limits)})
	t.Cleanup(func() { testutil.AssertEqual(t, "the final usage", s.admission.ReadUsage(), admission.Usage{}) })
	return s
}

func (s *Server) waitForCharge(t *testing.T, minBytes int) {
	t.Helper()
	testutil.WaitUntilTrue(t, "memory to be reserved", func() bool { return s.admission.ReadUsage().ChargedBytes >= minBytes })
}

func TestLargestRequestsAndRepliesFitTheDefaultLimits(t *testing.T) {
	value := string(largestValue())
	c := dial(t, gatewaytest.Serve(t, newLimitedServer(t, newSizedRing(), admission.Config{SharedBytes: 1, ClientBytes: 192 << 20}), listen(t)))
	testutil.AssertEqual(t, "SET IFEQ", c.do("SET", fmt.Sprint(len(value)), value, "IFEQ", value), "+OK")
	key := fmt.Sprint(maxReplyBytes/4 - 100)
	for _, suffixes := range []string{"aaaa", "aabb", "abcd"} {
		var keys []string
		for _, suffix := range suffixes {
			keys = append(keys, key+":"+string(suffix))
		}
		c.send("MGET " + strings.Join(keys, " ") + "\n")
		if header := testutil.Must(c.in.ReadString('\n'))(t); header != "*4\r\n" {
			t.Fatalf("MGET %v returned %q", keys, header)
		}
		testutil.Must(c.in.Discard(4 * (len("$\r\n\r\n") + len(key) + maxReplyBytes/4 - 100)))(t)
		c.runScript("MULTI → +OK")
		for _, suffix := range suffixes {
			testutil.AssertEqual(t, "SET in MULTI", c.do("SET", "k"+string(suffix), value[:maxQueuedBytes/4-1000]), "+QUEUED")
		}
		c.runScript("EXEC → *[+OK +OK +OK +OK]")
	}
	c.runScript("RENAME " + key + " renamed → +OK")
}

func TestEveryCommandIsCharged(t *testing.T) {
	const limitBytes = 1 << 20
	s := newLimitedServer(t, newSizedRing(), admission.Config{ClientBytes: limitBytes})
	addr, value := gatewaytest.Serve(t, s, listen(t)), string(largestValue()[:limitBytes])
	rejection := "-ERR " + admission.ErrClientLimit.Error()
	for _, request := range []string{
		"GET 2000000", "GETRANGE 2000000 0 -1", "MGET 1 2000000", "MGET 2000000 2000000", "GETDEL 2000000", "GETSET 2000000 x", "GETEX 2000000 EX 9",
		"RENAME 2000000 k", "RENAMENX 1 2000000", "COPY 2000000 k", "LCS 2000 2001", "KEYS *", "SCAN 0", "FLUSHALL",
		"WATCH" + strings.Repeat(" k", 2000), "EXISTS" + strings.Repeat(" k", 2000),
	} {
		dial(t, addr).runScript(request+" → "+rejection, "PING → +PONG")
	}
	// These run at the owner, so the gateway needs no memory for the value.
	dial(t, addr).runScript("GETRANGE 2000000 0 1 → $xx", "APPEND 2000000 x → :2000001", "WATCH 2000000 → +OK", "SETRANGE k 2000000 x → :2000001")
	for _, requests := range [][]string{
		{"MGET" + strings.Repeat(" 1000", 2000)},
		{"SETRANGE 1 2000000 x", "RENAME 1 2"},
		slices.Repeat([]string{"SETRANGE 100000 0 y", "GET 100000"}, 20), // each result is a copy
	} {
		script := []string{"MULTI → +OK"}
		for _, request := range requests {
			script = append(script, request+" → +QUEUED")
		}
		dial(t, addr).runScript(append(script, "EXEC → "+rejection, "MGET 1 → *[$x]", "GETRANGE 100000 0 0 → $x")...)
	}
	for _, args := range [][]string{{"SET", "k", value}, {"ECHO", value}, append([]string{"DEL"}, make([]string, 50_000)...)} {
		testutil.AssertEqual(t, args[0], dial(t, addr).do(args...), rejection)
	}

	c := dial(t, addr)
	c.runScript("MULTI → +OK")
	reply := "+QUEUED"
	for queuedBytes := 0; reply == "+QUEUED" && queuedBytes < 2*limitBytes; queuedBytes += 1000 {
		reply = c.do("SET", "k", value[:1000])
	}
	testutil.AssertEqual(t, "a command in a long MULTI", reply, rejection)
	c.runScript("EXEC → -EXECABORT…")

	// A reply that fails while it is encoded can only close the connection.
	c.runScript("MGET" + strings.Repeat(" 100000", 20) + " → closed")
}

func TestWorkingMemoryIsReleasedAfterEachCommand(t *testing.T) {
	s := newLimitedServer(t, newSizedRing(), admission.Config{ClientBytes: 4 << 20})
	dial(t, gatewaytest.Serve(t, s, listen(t))).runScript(slices.Repeat([]string{"LCS 1000 1001 LEN → :1000"}, 5)...)
	testutil.WaitUntilTrue(t, "all memory to be released", func() bool { return s.admission.ReadUsage().ChargedBytes == 0 })
}

func TestConcurrentTransactionsStayWithinTheLimitWithoutDeadlock(t *testing.T) {
	const sharedBytes, clientBytes, commandCount = 16 << 20, 16 << 20, 8
	var s *Server
	var peakBytes atomic.Int64
	s = newLimitedServer(t, &fakeRing{OnCall: func(*txn.Call) {
		peakBytes.Store(max(peakBytes.Load(), int64(s.admission.ReadUsage().ChargedBytes)))
	}}, admission.Config{SharedBytes: sharedBytes, ClientBytes: clientBytes})
	addr := gatewaytest.Serve(t, s, listen(t))
	request := "MULTI\n" + strings.Repeat(encodeRequest("SET", "k", string(largestValue()[:1<<20])), commandCount) + "EXEC\n"
	var committedCount atomic.Int64
	var clients sync.WaitGroup
	for range 5 {
		c := dial(t, addr)
		clients.Go(func() {
			c.send(request)
			var reply string
			for range commandCount + 2 {
				reply = c.readReply()
			}
			if strings.HasPrefix(reply, "*[+OK") {
				committedCount.Add(1)
			} else if reply == "timeout" {
				t.Error("a transaction is deadlocked")
			}
		})
	}
	clients.Wait()
	if peak := peakBytes.Load(); peak < commandCount<<20 || peak > sharedBytes+clientBytes || committedCount.Load() == 0 {
		t.Errorf("%d transactions committed with a peak of %d bytes", committedCount.Load(), peak)
	}
}

func TestStalledClientIsEvictedForAnother(t *testing.T) {
	value := string(largestValue()[:1<<20])
	for name, request := range map[string]string{
		"inside MSET":  encodeRequest("MSET", "a", value, "b", value)[:len(value)],
		"inside MULTI": "MULTI\n" + encodeRequest("SET", "a", value),
		"unread reply": "GET 16000000\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// With this limit only the holder of the overdraft can have any memory.
			s := newLimitedServer(t, newSizedRing(), admission.Config{SharedBytes: 1})
			addr := gatewaytest.Serve(t, s, listen(t))
			stalled := dial(t, addr)
			stalled.send(request)
			if name == "unread reply" {
				testutil.Must(stalled.in.Peek(1))(t)
			}
			s.waitForCharge(t, len(value)/2)
			c := dial(t, addr)
			testutil.AssertEqual(t, "SET", c.do("SET", "k", value[:300<<10]), "+OK")
			testutil.AssertEqual(t, "the size of the GET reply", len(c.do("GET", "300000")), 1+300_000)
			if _, err := io.Copy(io.Discard, stalled); os.IsTimeout(err) {
				t.Error("the stalled client was not disconnected")
			}
		})
	}
}

func TestIdleConnectionFreesItsBuffers(t *testing.T) {
	s := newLimitedServer(t, newSizedRing(), admission.Config{})
	c := dial(t, gatewaytest.Serve(t, s, listen(t)))
	for _, requests := range [][]string{{"GET 16000000\n"}, strings.SplitAfter(strings.Repeat("GET 100\n", 20_000), "\n")[:20_000]} {
		c.send(strings.Join(requests, ""))
		for range requests {
			c.expect("$x…")
		}
		testutil.WaitUntilTrue(t, "all memory to be released", func() bool { return s.admission.ReadUsage().ChargedBytes == 0 })
		c.runScript("PING → +PONG")
	}
}

func TestWaitForMemoryBlocksNeitherSmallRequestsNorTheKey(t *testing.T) {
	s := newLimitedServer(t, newSizedRing(), admission.Config{SharedBytes: 1})
	addr := gatewaytest.Serve(t, s, listen(t))
	holder := s.admission.Admit(admission.HTTP, func() {})
	defer holder.Close()
	testutil.RequireNoError(t, holder.Reserve(t.Context(), 2*resources.ExemptBytes, testutil.Timeout))

	waiting := dial(t, addr)
	waiting.send("RENAME 1000000 k\n")
	testutil.WaitUntilTrue(t, "RENAME to wait", func() bool { return s.admission.ReadUsage().WaiterCount == 1 })
	dial(t, addr).runScript("GET k → $", "SET 1000000 v → +OK", "APPEND 1000000 x → :2")
	holder.Shrink(0)
	waiting.expect("+OK")
	waiting.runScript("GET k → $vx")
}
