package kv

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/testutil"
)

func TestPipelineSplitsOnlyAroundFailedKeys(t *testing.T) {
	for name, c := range map[string]struct{ steps, results, calls string }{
		"no failure":    {"incr a, get b, incr a, get a, incr b", "1 absent 2 2 1", "a b"},
		"outer reads":   {"get a, get b, incr a, get a", "absent absent 1 1", "a b|a|a"},
		"conflict":      {"incr a, incr b, incr locked, incr a, incr c", "1 1 1 2 1", "a b locked c|a b|locked|a c"},
		"large value":   {"incr a, get large, incr a", "1 10000B 2", "a large|a|large|large|a"},
		"required step": {"incr a, require b + incr c, incr c", "1 failed failed 1", "a b c|a|b c|c"},
		"unavailable":   {"incr a, incr down, incr b + incr down, get b, incr a", "1 unavailable unavailable unavailable absent 2", "a down b|a b"},
		"too few disks": {"incr readonly, get readonly, incr readonly, incr a", "unavailable absent unavailable 1", "readonly a|readonly a|readonly|a"},
		"in doubt":      {"incr a, incr unknown", "unknown unknown", "a unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			testutil.AssertEqual(t, "the results", f.runPipeline(c.steps), c.results)
			testutil.AssertEqual(t, "the calls", strings.Join(f.calls, "|"), c.calls)
		})
	}
}

func TestPipelineCallCountDoesNotGrowWithFailedKeys(t *testing.T) {
	for _, format := range []string{
		"incr locked%[1]d, expire locked%[1]d, ", "incr a%[1]d, incr down%[1]d, ", "incr a%[1]d, incr readonly%[1]d, ", "incr a%d, get medium, ",
	} {
		f := newFixture(t)
		f.writeConcurrently(strings.Repeat("append medium, ", keyLimit))
		var steps strings.Builder
		for i := range 500 {
			fmt.Fprintf(&steps, format, i)
		}
		f.runPipeline(steps.String())
		if len(f.calls) > 2 {
			t.Errorf("500 times %q took %d calls, expected at most 2", format, len(f.calls))
		}
	}
}

func TestPipelineWaitsOnceForFailedPeers(t *testing.T) {
	const timeout = 20 * time.Millisecond
	// With a large value, the call fails for two reasons.
	for _, steps := range []string{"get down1, incr down2, get down3", "get large, get down1, incr down2", "get large + get down1, incr down2"} {
		f := newFixture(t)
		f.options.FailedPeerTimeout = timeout
		waitCount := 0
		f.ring.InjectFault = func(ctx context.Context, call *txn.Call, p *txn.Participant) *replica.Reply {
			reply := injectFault(ctx, call, p)
			if reply != nil && call.FailedPeerTimeout > time.Millisecond {
				waitCount++
				time.Sleep(call.FailedPeerTimeout)
			}
			return reply
		}
		f.runPipeline(steps)
		testutil.AssertEqual(t, "the waits of "+steps, waitCount, 1)
	}
}

func TestStoppedPipelineReportsAndRunsNothingMore(t *testing.T) {
	const steps = "incr a, incr down, incr b + incr c, incr locked, incr down, incr d"
	for stopCount := 1; stopCount <= 3; stopCount++ {
		f := newFixture(t)
		reportCount, callCount := 0, 0
		pipeline := Pipeline{Client: &f.client}
		pipeline.OnResults = func([]Step) {
			if reportCount++; reportCount == stopCount {
				pipeline.Stop()
				callCount = len(f.calls)
			}
		}
		pipeline.Run(t.Context(), parseSteps(steps))
		testutil.AssertEqual(t, "the number of reports", reportCount, stopCount)
		testutil.AssertEqual(t, "the number of calls", len(f.calls), callCount)
	}
}

func TestPipelineAgreesWithSequentialExecution(t *testing.T) {
	names := []string{"get", "get", "get", "incr", "append", "delete", "expire", "require"}
	keys := []string{"a", "b", "c", "d", "large1", "large2", "locked1", "locked2", "down", "readonly"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		pipelined, sequential := newFixture(t), newFixture(t)
		sequential.options = Options{}
		var groups, expected []string
		keyCount := 1 + random.IntN(len(keys))
		for range 1 + random.IntN(60) {
			steps := make([]string, 1+random.IntN(2)*random.IntN(4))
			for i := range steps {
				steps[i] = names[random.IntN(len(names))] + " " + keys[random.IntN(keyCount)]
			}
			groups = append(groups, strings.Join(steps, " + "))
		}
		groups = append(groups, "get a + get b + get c + get d + get large1 + get large2 + get locked1 + get locked2")
		for _, group := range groups {
			expected = append(expected, sequential.runPipeline(group))
		}
		// A group with a failed requirement and an unavailable key may get either error.
		normalize := strings.NewReplacer("unavailable", "failed").Replace
		text := strings.Join(groups, ", ")
		if actual, expected := normalize(pipelined.runPipeline(text)), normalize(strings.Join(expected, " ")); actual != expected {
			t.Fatalf("seed %d: %s\n     got %s\nexpected %s", seed, text, actual, expected)
		}
	}
}
