package resp

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func TestUpdatesThroughDifferentPeersLoseNothing(t *testing.T) {
	const rounds = 20
	var clients []*client
	for _, peer := range nodetest.NewRing(t, 3).Peers {
		addr := serve(t, peer)
		clients = append(clients, dial(t, addr), dial(t, addr))
	}
	var running sync.WaitGroup
	for _, c := range clients {
		running.Go(func() {
			for range rounds {
				c.do("APPEND", "log", "x")
				c.do("INCR", "count")
				c.do("EXPIRE", "count", "3600")
				for result := "null*"; result == "null*"; result = c.do("EXEC") {
					c.do("WATCH", "watched")
					n, _ := strconv.Atoi(c.do("GET", "watched")[1:])
					c.do("MULTI")
					c.do("SET", "watched", strconv.Itoa(n+1))
				}
			}
		})
	}
	running.Wait()
	clients[0].runScript("STRLEN log → :120", "MGET count watched → *[$120 $120]")
}

// A measuringRing records the maximum number of value bytes that one call has fetched.
type measuringRing struct {
	node.Node
	kv.Coordinator
	maxBytes atomic.Int64
}

func (r *measuringRing) KVClient() *kv.Client {
	client := r.Node.(kv.Provider).KVClient()
	r.Coordinator = client.Coordinator
	return &kv.Client{Coordinator: r, Peers: client.Peers}
}

func (r *measuringRing) Run(ctx context.Context, call *txn.Call, deadline time.Time) (txn.Outcome, error) {
	outcome, err := r.Coordinator.Run(ctx, call, deadline)
	var sizeBytes int64
	for _, p := range call.Participants {
		if p.Reply != nil {
			sizeBytes += int64(p.Reply.Results.Size())
		}
	}
	r.maxBytes.Store(max(r.maxBytes.Load(), sizeBytes))
	return outcome, err
}

func TestLargeValuePipelineRespectsBatchByteLimit(t *testing.T) {
	const keyCount = 40
	ring, large := &measuringRing{Node: nodetest.StartPeer(t)}, strings.Repeat("x", 1<<20)
	c := dial(t, serve(t, ring))
	var gets strings.Builder
	for i := range keyCount {
		c.do("SET", fmt.Sprint(i), large)
		gets.WriteString(encodeRequest("GET", fmt.Sprint(i)))
	}
	c.send(gets.String() + encodeRequest("SET", "0", "small") + encodeRequest("GET", "0"))
	for range keyCount {
		c.expect("$" + large)
	}
	c.expect("+OK")
	c.expect("$small")
	if maxBytes := ring.maxBytes.Load(); maxBytes < 1<<20 || maxBytes > maxBatchBytes {
		t.Errorf("the largest call fetched %d bytes", maxBytes)
	}
}

func TestRejectedCommandAbortsWholeRequest(t *testing.T) {
	c := dial(t, serve(t, nodetest.StartPeer(t)))
	c.runScript(
		"MULTI → +OK", "SET a 1 → +QUEUED", "HSET a f v → -ERR unknown command…", "SET b 1 → +QUEUED", "EXEC → -EXECABORT…",
		"MULTI → +OK", "SET a 1 → +QUEUED", "FLUSHALL → -ERR Command 'flushall' not allowed…", "EXEC → -EXECABORT…",
	)
	c.send(encodeRequest("MSET", "a", "1", strings.Repeat("k", node.MaxKeySize+1), "1"))
	c.expect("-ERR key is too large…")
	c.runScript("MULTI → +OK", "SET a 1 → +QUEUED")
	c.send(encodeRequest("SET", "a", strings.Repeat("x", node.MaxValueSize+1)))
	c.expect("-ERR request is too large…")
	c.runScript("EXEC → -EXECABORT…", "DBSIZE → :0")
}

func TestValueAndReplyLimits(t *testing.T) {
	c := dial(t, serve(t, nodetest.StartPeer(t)))
	c.runScript(
		"SETRANGE a 16777215 x → :16777216", "APPEND a x → -ERR string exceeds…", "SETRANGE a 16777216 x → -ERR string exceeds…",
		"MGET a a a a a → -ERR reply is too large…", "LCS a a → -ERR values are too long…", "STRLEN a → :16777216", "DEL a → :1", "MULTI → +OK",
	)
	for _, expected := range []string{"+QUEUED", "+QUEUED", "+QUEUED", "-ERR transaction is too large…"} {
		c.send(encodeRequest("SET", "a", strings.Repeat("x", node.MaxValueSize)))
		c.expect(expected)
	}
}

func TestKeysExpire(t *testing.T) {
	c := dial(t, serve(t, nodetest.StartPeer(t)))
	c.runScript("SET a 1 PX 20 → +OK", "SET b 1 → +OK", "PEXPIRE b 20 → :1", "SET c 1 EX 3600 → +OK")
	testutil.WaitUntilTrue(t, "two keys to expire", func() bool { return c.do("KEYS", "*") == "*[$c]" })
	c.runScript("MGET a b c → *[null$ null$ $1]")
}

func TestOwnersClockResolvesRelativeTimes(t *testing.T) {
	const keyCount = 20 // each peer owns some
	peers := nodetest.NewRing(t, 3).Peers
	for _, peer := range peers[1:] {
		server.Of(peer).ShiftClock(time.Hour) // so the first peer and every gateway are behind
	}
	behind, ahead := dial(t, serve(t, peers[0])), dial(t, serve(t, peers[1]))
	for _, commands := range []string{
		"SET KEY T|SET KEY T IFEQ T PX 600000", "SET KEY T GET EX 600", "SET KEY T|EXPIRE KEY 600", "SET KEY T|GETEX KEY EX 600",
		"MSETEX 2 KEY T other T EX 600", "SET KEY T|MULTI|PEXPIRE KEY 600000|INCR count|EXEC",
		"MULTI|SET source T PX 600000|RENAME source KEY|EXEC", "SET source T|MULTI|EXPIRE source 600|COPY source KEY REPLACE|EXEC",
	} {
		for i := range keyCount {
			key := fmt.Sprint("lock", i)
			behind.do("DEL", key)
			for command := range strings.SplitSeq(strings.ReplaceAll(commands, "KEY", key), "|") {
				behind.do(strings.Fields(command)...)
			}
			for _, c := range []*client{behind, ahead} {
				c.runScript("GET "+key+" → $T", "SET "+key+" other NX → null$")
				if ttl, _ := strconv.Atoi(c.do("TTL", key)[1:]); ttl < 500 || ttl > 600 {
					t.Fatalf("after %q the TTL of %s is %d, expected about 600", commands, key, ttl)
				}
			}
		}
	}
}

func TestScanFindsEveryKeyOnceWhilePeersJoinAndLeave(t *testing.T) {
	const count = 3000
	peers := nodetest.NewRing(t, 3).Peers
	clients := []*client{dial(t, serve(t, peers[0])), dial(t, serve(t, peers[1]))}
	load := []string{"MSET"}
	for i := range count {
		load = append(load, fmt.Sprint("k", i), "v")
	}
	clients[0].send(encodeRequest(load...))
	clients[0].expect("+OK")

	var leaving sync.WaitGroup
	defer leaving.Wait()
	seen := map[string]bool{}
	for call, cursor := 0, "0"; call == 0 || cursor != "0"; call++ {
		switch call {
		case 50:
			nodetest.StartPeerWithConfig(t, node.Config{Bootstrap: peers[0].Addrs(), VNodes: 4})
		case 200:
			leaving.Go(func() { _ = peers[2].Close() })
		case 400:
			leaving.Wait()
		}
		reply := clients[call%2].do("SCAN", cursor, "COUNT", strconv.Itoa(1+call%5))
		if reply[0] != '*' {
			t.Fatal(reply)
		}
		fields := strings.FieldsFunc(reply, func(r rune) bool { return strings.ContainsRune("*[]$ ", r) })
		for _, key := range fields[1:] {
			if seen[key] {
				t.Fatalf("key %s was returned twice", key)
			}
			seen[key] = true
		}
		cursor = fields[0]
	}
	if len(seen) != count {
		t.Fatalf("found %d keys of %d", len(seen), count)
	}
}

func TestManyStarsDoNotTakeExponentialTime(t *testing.T) {
	pattern, text := glob(strings.Repeat("a*", 200)+"b"), strings.Repeat("a", 5000)
	if pattern.matches(text) || !pattern.matches(text+"b") {
		t.Fatal("wrong match")
	}
}
