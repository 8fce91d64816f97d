//go:build unix

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
)

// A redisRing is three disk peers, each with a Redis gateway.
type redisRing struct {
	*ring
	addresses []string
}

func newRedisRing(t *testing.T, flags ...string) *redisRing {
	r := &redisRing{ring: newLoopbackRing(t)}
	peers := r.addPeers(3)
	peers[1].Bootstrap, peers[2].Bootstrap = []string{peers[0].Listen}, []string{peers[0].Listen}
	for _, p := range peers {
		address := testutil.FreeAddress()
		r.addresses, p.Flags = append(r.addresses, address), append([]string{"--resp", address}, flags...)
	}
	r.startPeers(peers...)
	r.waitForConvergence()
	return r
}

// connect returns a client of a peer, which it selects round-robin by clientIndex.
func (r *redisRing) connect(clientIndex int) rawClient {
	return r.sendRaw(r.addresses[clientIndex%len(r.addresses)], "")
}

// runCommands sends inline commands in one write, and returns their replies. Null is "null".
func (c rawClient) runCommands(commands ...string) []string {
	_, _ = io.WriteString(c, strings.Join(commands, "\r\n")+"\r\n") // an error surfaces in the replies
	return c.readReplies(len(commands))
}

func (c rawClient) readReplies(count int) []string {
	replies := make([]string, count)
	for i := range replies {
		switch line := c.readLine(); {
		case line == "$-1" || line == "*-1":
			replies[i] = "null"
		case strings.HasPrefix(line, "$"):
			replies[i] = c.readLine()
		case strings.HasPrefix(line, "*"):
			length, _ := strconv.Atoi(line[1:])
			replies[i] = strings.Join(c.readReplies(length), " ")
		default:
			replies[i] = strings.TrimLeft(line, "+:")
		}
	}
	return replies
}

func (r *redisRing) expectReplies(c rawClient, expected string, commands ...string) {
	r.t.Helper()
	if actual := strings.Join(c.runCommands(commands...), ", "); actual != expected {
		r.t.Errorf("%q returned %q, expected %q", commands, actual, expected)
	}
}

func TestRedisResultsAreThoseOfOneServer(t *testing.T) {
	shared := newRedisRing(t)
	for _, c := range []struct {
		name  string
		check func(*redisRing)
	}{
		{"WATCH of an absent key", (*redisRing).checkWatchOfAbsentKey},
		{"MSET is atomic", (*redisRing).checkMSetAtomicity},
		{"pipelines are ordered", (*redisRing).checkPipelineOrder},
		{"contended counter", (*redisRing).checkContendedCounter},
		{"long pipelines run once", (*redisRing).checkLongPipelines},
	} {
		t.Run(c.name, func(t *testing.T) { c.check(&redisRing{&ring{shared.Cluster, t, shared.ctx}, shared.addresses}) })
	}
}

func (r *redisRing) checkWatchOfAbsentKey() {
	watcher, other := r.connect(0), r.connect(1)
	for i, change := range []string{"", "SET %s 1\nDEL %[1]s", "SET %s 1\nPEXPIRE %[1]s 0", "SET %s 1 PX 1", "MSET %s 1 other 1\nRENAME %[1]s other"} {
		key, expected := fmt.Sprint("watched", i), "OK, QUEUED, 1"
		r.expectReplies(watcher, "OK", "WATCH "+key)
		if change != "" {
			for command := range strings.SplitSeq(fmt.Sprintf(change, key), "\n") {
				other.runCommands(command)
			}
			testutil.WaitUntilTrue(r.t, key+" to be absent", func() bool { return other.runCommands("EXISTS " + key)[0] == "0" })
			expected = "OK, QUEUED, null"
		}
		r.expectReplies(watcher, expected, "MULTI", "INCR "+key, "EXEC")
	}
}

// readWhile calls read repeatedly until write has returned or the test has failed.
func (r *redisRing) readWhile(read, write func()) {
	var isDone atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for !isDone.Load() && !r.t.Failed() {
			read()
		}
	})
	write()
	isDone.Store(true)
	reader.Wait()
}

func (r *redisRing) checkMSetAtomicity() {
	writers, reader := []rawClient{r.connect(0), r.connect(1)}, r.connect(2)
	expectEqualValues := func(c rawClient) {
		if values := strings.Fields(c.runCommands("MGET a b c d")[0]); len(values) != 4 || len(slices.Compact(slices.Clone(values))) != 1 {
			r.t.Errorf("MGET returned %q, expected four equal values", values)
		}
	}
	r.readWhile(func() { expectEqualValues(reader) }, func() {
		for round := 0; round < 40 && !r.t.Failed(); round++ {
			var writes sync.WaitGroup
			for i, c := range writers {
				writes.Go(func() { r.expectReplies(c, "OK", fmt.Sprintf("MSET a %d b %[1]d c %[1]d d %[1]d", 2*round+i)) })
			}
			writes.Wait()
			expectEqualValues(writers[0])
		}
	})
}

func (r *redisRing) checkPipelineOrder() {
	const keyCount = 8
	writer, reader := r.connect(0), r.connect(1)
	// The reader goes from the key that is written last to the one that is written first.
	var reads []string
	for i := range keyCount {
		reads = append(reads, fmt.Sprint("GET ordered", keyCount-1-i))
	}
	writeRound := func(round int) {
		var writes []string
		for i := range keyCount {
			writes = append(writes, fmt.Sprintf("SET ordered%d %04d", i, round))
		}
		r.expectReplies(writer, "OK"+strings.Repeat(", OK", keyCount-1), writes...)
	}
	writeRound(0)
	r.readWhile(func() {
		if values := reader.runCommands(reads...); !slices.IsSorted(values) || values[0][0] == '-' {
			r.t.Errorf("%q returned %q, expected ascending values", reads, values)
		}
	}, func() {
		for round := 1; round < 100 && !r.t.Failed(); round++ {
			writeRound(round)
		}
	})
}

func (r *redisRing) checkContendedCounter() {
	const clientCount = 51
	var isDone atomic.Bool
	var incrementCount atomic.Int64
	var clients sync.WaitGroup
	for i := range clientCount {
		c := r.connect(i)
		clients.Go(func() {
			for !isDone.Load() {
				if reply := c.runCommands("INCR counter")[0]; !isInteger(reply) {
					r.t.Errorf("INCR returned %q", reply)
					return
				}
				incrementCount.Add(1)
			}
		})
	}
	c, total := r.connect(0), 0
	drainCounter := func(commands ...string) {
		reply := c.runCommands(commands...)[len(commands)-1]
		value, _, _ := strings.Cut(reply, " ")
		count, err := strconv.Atoi(value)
		if err != nil && value != "null" {
			r.t.Errorf("%q returned %q", commands, reply)
		}
		total += count
	}
	testutil.WaitUntilTrue(r.t, "the increments to start", func() bool { return incrementCount.Load() > clientCount })
	for round := 0; round < 10 && !r.t.Failed(); round++ {
		drainCounter("GETSET counter 0")
		drainCounter("GETDEL counter")
		drainCounter("MULTI", "GET counter", "SET counter 0", "EXEC")
		drainCounter("MULTI", "GETDEL counter", "INCR drains", "EXEC")
		c.runCommands("INCRBY counter 0")
		r.expectReplies(c, "OK", "RENAME counter drained")
		drainCounter("GETDEL drained")
	}
	isDone.Store(true)
	clients.Wait()
	drainCounter("GET counter")
	testutil.AssertEqual(r.t, "the sum of the drained values", int64(total), incrementCount.Load())
}

func isInteger(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}

// incrementCounters runs a go-redis client through each of addresses at once. Each pipelines INCR and EXPIRE for
// every key. It returns their results of INCR by key, sorted.
func (r *redisRing) incrementCounters(keys []string, addresses ...string) [][]string {
	program := testutil.RequireProgram(r.t, "go-redis-counters")
	outputs := make([][]byte, len(addresses))
	var clients sync.WaitGroup
	for i, address := range addresses {
		clients.Go(func() {
			var err error
			if outputs[i], err = exec.CommandContext(r.ctx, program, append([]string{address}, keys...)...).Output(); err != nil {
				r.t.Error(err)
			}
		})
	}
	clients.Wait()
	results := make([][]string, len(keys))
	for _, output := range outputs {
		for i, line := range slices.Collect(strings.Lines(string(output))) {
			results[i] = append(results[i], strings.TrimSpace(line))
			slices.Sort(results[i])
		}
	}
	return results
}

// retryWithNewKeys repeats check, because an overloaded machine can exceed the timeout of go-redis.
func (r *redisRing) retryWithNewKeys(keyCount int, check func(keys []string) error) {
	r.t.Helper()
	var err error
	for attempt := range maxTimingAttempts {
		keys := make([]string, keyCount)
		for i := range keys {
			keys[i] = fmt.Sprint("counter:", keyCount, ":", attempt, ":", i)
		}
		if err = check(keys); err == nil {
			return
		}
		r.t.Log(err)
	}
	r.t.Fatal(err)
}

func (r *redisRing) checkLongPipelines() {
	r.retryWithNewKeys(1000, func(keys []string) error {
		for i, results := range r.incrementCounters(keys, r.addresses...) {
			if !slices.Equal(results, []string{"1", "2", "3"}) {
				return fmt.Errorf("three increments of %s returned %q", keys[i], results)
			}
		}
		return nil
	})
}

func TestUnavailableKeysDoNotMakeGoRedisResendAPipeline(t *testing.T) {
	testutil.RequireProgram(t, "go-redis-counters")
	r := newRedisRing(t, "--copies", "1")
	r.killPeers(r.Peers[2])
	r.retryWithNewKeys(1000, func(keys []string) error {
		unavailableCount := 0
		for i, results := range r.incrementCounters(keys, r.addresses[0]) {
			if len(results) == 1 && strings.HasPrefix(results[0], "UNAVAILABLE") {
				unavailableCount++
			} else if !slices.Equal(results, []string{"1"}) {
				return fmt.Errorf("one increment of %s returned %q", keys[i], results)
			}
		}
		if unavailableCount == 0 || unavailableCount > len(keys)*2/3 {
			return fmt.Errorf("%d of %d keys are unavailable, expected about a third", unavailableCount, len(keys))
		}
		return nil
	})
}

// countWrittenBytes returns what the peers have passed to write calls, on files and sockets.
func (r *redisRing) countWrittenBytes() (total int) {
	for _, p := range r.Peers {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", p.PID()))
		if err != nil {
			r.t.Skip(err)
		}
		var readBytes, writtenBytes int
		testutil.Must(fmt.Sscanf(string(text), "rchar: %d\nwchar: %d", &readBytes, &writtenBytes))(r.t)
		total += writtenBytes
	}
	return total
}

func TestRedisExpireDoesNotRewriteALargeValue(t *testing.T) {
	const valueSize, maxWrittenBytes = 4 << 20, 512 << 10 // the limit allows for the ring's own traffic
	r := newRedisRing(t)
	c := r.connect(0)
	testutil.AssertEqual(r.t, "the reply to SET", r.sendRaw(r.addresses[0], encodeRedisSet("large", valueSize)).readLine(), "+OK")
	for expected, commands := range map[string][]string{
		"1":                       {"EXPIRE large %d"},
		"OK, 1, OK":               {"SET small 1", "EXPIRE large %d", "SET other 1"},
		"OK, QUEUED, QUEUED, 1 1": {"MULTI", "EXPIRE large %d", "EXPIRE small %d", "EXEC"},
	} {
		c.runCommands("SET small 1")
		// The store may still be flushing the value itself, so the smallest measurement counts.
		writtenBytes := valueSize
		for attempt := 0; attempt < maxTimingAttempts && writtenBytes > maxWrittenBytes; attempt++ {
			before := r.countWrittenBytes()
			for i := range 10 {
				r.expectReplies(c, expected, strings.Split(strings.ReplaceAll(strings.Join(commands, "\n"), "%d", strconv.Itoa(3600+i)), "\n")...)
			}
			writtenBytes = r.countWrittenBytes() - before
		}
		if writtenBytes > maxWrittenBytes {
			r.t.Errorf("10 times %q wrote %d bytes, expected at most %d", commands, writtenBytes, maxWrittenBytes)
		}
	}
}
