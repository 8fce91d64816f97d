package resp

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/testutil/fakecoordinator"
)

func countCommands(call *txn.Call) (count int) {
	for i := range call.Participants {
		count += call.Participants[i].Commands.Len()
	}
	return count
}

func TestPipelineUsesOneCallAndOneWrite(t *testing.T) {
	var sizes []int
	ring := &fakeRing{OnCall: func(call *txn.Call) { sizes = append(sizes, countCommands(call)) }}
	c, socket := newFakeConn(ring, strings.NewReader(strings.Repeat("SET a 1 EX 9 NX\nGET c\nINCR b\nEXPIRE b 9\nMGET c d\nTTL c\nDEL a\n", 10)))
	_ = c.serve()
	if !slices.Equal(sizes, []int{80}) || socket.writes != 1 {
		t.Fatalf("got call sizes %v and %d writes, expected [80] and 1", sizes, socket.writes)
	}
}

func TestPipelinedCommandAllocatesOnlyItsKeyAndValue(t *testing.T) {
	var pipeline strings.Builder
	for i := range 20 {
		pipeline.WriteString(encodeRequest("GET", fmt.Sprint("get", i)) + encodeRequest("SET", fmt.Sprint("set", i), "value") + encodeRequest("INCR", fmt.Sprint("incr", i)))
	}
	input, reply := new(strings.Reader), new(replica.Reply)
	c, socket := newFakeConn(&fakeRing{InjectFault: func(context.Context, *txn.Call, *txn.Participant) *replica.Reply { return reply }}, input)
	allocations := testing.AllocsPerRun(100, func() {
		input.Reset(pipeline.String())
		socket.out.Reset()
		_ = c.serve()
	})
	const raceAllowance = 15 // the race detector makes sync.Pool drop items
	if allocations > 60+20+raceAllowance {
		t.Fatalf("60 commands with 20 values took %v allocations", allocations)
	}
}

func TestReadLimitAdaptsToValueSize(t *testing.T) {
	for size, expected := range map[int][]int{1: {64, 30}, 1 << 20: {64, 16, 14}} {
		var sizes []int
		var input strings.Builder
		for i := range 94 {
			fmt.Fprintf(&input, "GET %d:%d\n", size, i)
		}
		ring := newSizedRing()
		ring.OnCall = func(call *txn.Call) {
			if len(call.Participants) > 1 { // a value over its limit is read again alone
				sizes = append(sizes, len(call.Participants))
			}
		}
		c, _ := newFakeConn(ring, strings.NewReader(input.String()))
		c.sender.tryWrite = func(p []byte) int { return len(p) }
		_ = c.serve()
		if !slices.Equal(sizes, expected) {
			t.Errorf("values of %d bytes gave batch sizes %v, expected %v", size, sizes, expected)
		}
	}
}

// newFaultyRing returns a ring whose error depends on the key name.
func newFaultyRing() *fakeRing {
	return &fakeRing{InjectFault: func(_ context.Context, _ *txn.Call, p *txn.Participant) *replica.Reply {
		switch isWrite := p.Commands.ContainsKind(command.Kind.IsWrite); {
		case p.Key == "down":
			return fakecoordinator.NewUnavailableReply()
		case p.Key == "unknown" && isWrite:
			return &replica.Reply{Status: replica.StatusInDoubt}
		case p.Key == "full" && isWrite:
			return &replica.Reply{Status: replica.StatusNoSpace}
		default:
			return nil
		}
	}}
}

func TestRingErrorsMapToErrorCodes(t *testing.T) {
	c := dial(t, serve(t, newFaultyRing()))
	c.runScript(
		"SET up 1 → +OK", "GET down → -UNAVAILABLE nothing was changed…", "EXISTS up down → -UNAVAILABLE…", "MGET up down up → -UNAVAILABLE…",
		"TTL down → -UNAVAILABLE…", "APPEND down x → -UNAVAILABLE…", "MSET up 2 down 2 → -UNAVAILABLE…", "INCRBY up 10 → :11",
		"RENAME up down → -UNAVAILABLE…", "COPY down up → -UNAVAILABLE…", "SET full v → -OOM…", "MSET up 3 full v → -OOM…",
		"MULTI → +OK", "INCR up → +QUEUED", "GET down → +QUEUED", "EXEC → -UNAVAILABLE…", "MGET up up → *[$11 $11]",
	)
	c.runScript("SET unknown v → -OUTCOMEUNKNOWN the write may have happened…", "DEL up unknown → -OUTCOMEUNKNOWN…")
	c.runScript(
		"MULTI → +OK", "GETSET unknown v → +QUEUED", "EXEC → -OUTCOMEUNKNOWN…", "FLUSHALL → -OUTCOMEUNKNOWN some keys…",
		"DBSIZE → :7", // not by a scan, although the ring is not settled
	)
}

func TestCommandsThatArriveTogetherShareOneTimeout(t *testing.T) {
	const delay = 10 * time.Millisecond
	var timeouts []time.Duration
	ring := newFaultyRing()
	ring.OnCall = func(call *txn.Call) {
		timeouts = append(timeouts, call.FailedPeerTimeout)
		time.Sleep(delay)
	}
	first, second := "GET down\nINCR down\nMULTI\nINCR down\nEXEC\nRENAME down a\nWATCH down\n", "GET down\n"
	c, _ := newFakeConn(ring, io.MultiReader(strings.NewReader(first), strings.NewReader(second)))
	_ = c.serve()
	if len(timeouts) != 6 || timeouts[0] != failedPeerTimeout || timeouts[5] != failedPeerTimeout {
		t.Fatalf("the timeouts are %v, expected 6 of which the first and last are %v", timeouts, failedPeerTimeout)
	}
	for i := 1; i < 5; i++ {
		if timeouts[i] > max(time.Millisecond, timeouts[i-1]-delay) {
			t.Errorf("timeout %d of %v is not reduced by the preceding wait", i, timeouts)
		}
	}
}

func TestTransactionAbortsIfWatchCouldNotRead(t *testing.T) {
	dial(t, serve(t, newFaultyRing())).runScript("WATCH down → -UNAVAILABLE…", "MULTI → +OK", "SET a 1 → +QUEUED", "EXEC → null*", "GET a → null$")
}
