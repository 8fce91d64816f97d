package kv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/testutil"
)

func TestTransactionRunsAgainAfterLoadedKeyChanges(t *testing.T) {
	for change, expected := range map[string]string{"incr a": "1 1", "incr a, delete a": "absent 1"} {
		f, runCount := newFixture(t), 0
		_, err := f.transact(func(tx *Tx) error {
			result, err := tx.Get("a")
			if runCount++; runCount == 1 {
				f.writeConcurrently(change)
			}
			if result.Found {
				tx.Add("copy", command.Command{Kind: command.KindPut, Value: result.Value})
			}
			tx.Add("count", command.Command{Kind: command.KindIncrement, Number: 1})
			return err
		})
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, "the number of runs", runCount, 2)
		testutil.AssertEqual(t, "the values", f.runPipeline("get copy, get count"), expected)
	}
}

func TestBuildErrorIsReturnedOnlyForConsistentReads(t *testing.T) {
	f := newFixture(t)
	var seen []string
	_, err := f.transact(func(tx *Tx) error {
		a := testutil.Must(tx.Get("a"))(t)
		if len(seen) == 0 {
			f.writeConcurrently("incr a + incr b")
		}
		b := testutil.Must(tx.Get("b"))(t)
		tx.Add("a", command.Command{Kind: command.KindDelete})
		seen = append(seen, fmt.Sprintf("a=%s b=%s", a.Value, b.Value))
		return errors.New(seen[len(seen)-1])
	})
	testutil.AssertEqual(t, "the error", fmt.Sprint(err), "a=1 b=1")
	testutil.AssertEqual(t, "the value", f.runPipeline("get a"), "1")
}

func TestGetSeesEarlierStepsWhichRunOnce(t *testing.T) {
	f := newFixture(t)
	steps, err := f.transact(func(tx *Tx) error {
		for _, expected := range []string{"1", "2"} {
			tx.Steps = append(tx.Steps, parseSteps("incr a")...)
			testutil.AssertEqual(t, "the value in the transaction", string(testutil.Must(tx.Get("a"))(t).Value), expected)
		}
		tx.Steps = append(tx.Steps, parseSteps("incr a, expire a")...)
		testutil.Must(tx.Get("a"))(t)
		testutil.AssertEqual(t, "the expiry", tx.ExpiryOf("a"), tx.Steps[3].Command.Expiry)
		return nil
	})
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, "the results", formatResults(steps)+" "+f.runPipeline("get a"), "1 2 3 0 3")
}

func TestFailedRequirementChangesNothing(t *testing.T) {
	// The second list is too long for one request, so it runs locally.
	for _, count := range []int{1, command.MaxListLength + 1} {
		f := newFixture(t)
		_, err := f.commitSteps(parseSteps(strings.Repeat("incr a, ", count) + "delete a, require a, incr b, require c"))
		if failure, ok := errors.AsType[*StepError](err); !ok || failure.Index != count+1 {
			t.Errorf("the error is %#v, expected a StepError with index %d", err, count+1)
		}
		testutil.AssertEqual(t, "the values", f.runPipeline("get a, get b"), "absent absent")
	}
}

func TestLocalStepsCommitOnceAfterConflict(t *testing.T) {
	const count = 2 * command.MaxListLength
	f, callCount := newFixture(t), 0
	f.ring.OnCall = func(*txn.Call) {
		if callCount++; callCount == 2 {
			f.writeConcurrently("incr a")
		}
	}
	steps := testutil.Must(f.commitSteps(parseSteps(strings.Repeat("incr a, ", count) + "incr b")))(t)
	testutil.AssertEqual(t, "the last results", formatResults(steps[count-1:]), fmt.Sprint(count+1, 1))
	testutil.AssertEqual(t, "the values", f.runPipeline("get a, get b"), fmt.Sprint(count+1, 1))
}

func TestLocalStepsSendOnlyTheChangedBytes(t *testing.T) {
	for text, expected := range map[string]string{
		"get large, expire large": "10000B", "get large, append large, expire large, append large": "10002B",
	} {
		f := newFixture(t)
		testutil.Must(f.commitSteps(parseSteps(text)))(t)
		testutil.AssertEqual(t, "the bytes sent for "+text, f.sentBytes, 2*strings.Count(text, "append")) // the first call finds the value too large
		steps := testutil.Must(f.commitSteps(parseSteps("get large")))(t)
		testutil.AssertEqual(t, "the value", formatResults(steps), expected)
		testutil.AssertEqual(t, "whether the key expires", steps[0].Result.Expires != 0, true)
	}
}

func TestLargeValueIsReadAgainDespiteAnotherKeysFailure(t *testing.T) {
	for _, status := range []replica.Status{replica.StatusConflict, replica.StatusRejected} {
		f := newFixture(t)
		f.ring.InjectFault = func(_ context.Context, _ *txn.Call, p *txn.Participant) *replica.Reply {
			if p.Key == "a" && len(f.calls) == 1 {
				return &replica.Reply{Status: status}
			}
			return nil
		}
		steps := testutil.Must(f.commitSteps(parseSteps("incr a, get large")))(t)
		testutil.AssertEqual(t, "the results", formatResults(steps), "1 10000B")
	}
}

func TestMemoryIsReservedForLargeResults(t *testing.T) {
	for text, valueCount := range map[string]int{
		"get large": 1, "get large1, get large2": 2, "get large, get large": 1, strings.Repeat("append large, get large, ", 5): 6,
	} {
		f := newFixture(t)
		testutil.Must(f.commitSteps(parseSteps(text)))(t)
		if expected := valueCount * largeSize; f.reservedBytes < expected-valueCount*keyLimit || f.reservedBytes > expected*5/4 {
			t.Errorf("%q reserved %d bytes, expected about %d", text, f.reservedBytes, expected)
		}
		errNoMemory := errors.New("no memory")
		f.options.Reserve = func(int) error { return errNoMemory }
		if _, err := f.commitSteps(parseSteps("incr a, " + text)); !errors.Is(err, errNoMemory) {
			t.Errorf("%q without memory returned %v", text, err)
		}
		testutil.AssertEqual(t, "the counter", f.runPipeline("get a"), "absent")
	}
}

// The fixture's Reserve fails the test if keys are reserved.
func TestWaitForMemoryReleasesReservedKeys(t *testing.T) {
	f, runCount := newFixture(t), 0
	testutil.Must(f.transact(func(tx *Tx) error {
		_, err := tx.Get("a")
		if runCount++; runCount == 1 {
			f.writeConcurrently(strings.Repeat("append a, ", 2*keyLimit))
		}
		tx.Add("a", command.Command{Kind: command.KindDelete})
		return err
	}))(t)
	if f.reservedBytes < keyLimit {
		t.Errorf("%d bytes were reserved, expected at least %d", f.reservedBytes, keyLimit)
	}
}

func TestWaitForMemoryDoesNotUseTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.options.Reserve = func(int) error {
			time.Sleep(2 * txn.DefaultTimeout(1))
			return nil
		}
		testutil.Must(f.commitSteps(parseSteps("get large, append large, get large")))(t)
	})
}

func TestEndlessConflictsTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		_, err := f.transact(func(tx *Tx) error {
			_, err := tx.Get("a")
			time.Sleep(time.Second)
			f.writeConcurrently("incr a")
			tx.Add("a", command.Command{Kind: command.KindDelete})
			return err
		})
		if !isUnavailable(err) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the error is %v, expected a timeout", err)
		}
	})
}

func TestOversizedTransactionChangesNothing(t *testing.T) {
	value := make([]byte, command.MaxValueSize)
	put := Step{Key: "huge", Command: command.Command{Kind: command.KindPut, Value: value}}
	for _, c := range []struct {
		steps    []Step
		expected error
	}{
		{slices.Repeat([]Step{put}, 5), ErrWritesTooLarge},
		{parseSteps(strings.Repeat("get huge, ", 5)), ErrReadsTooLarge},
		{parseSteps("get huge1, get huge2, get huge3, get huge4, get huge5"), ErrReadsTooLarge},
	} {
		f := newFixture(t)
		f.ring.InitialValue = func(key string) []byte { return map[bool][]byte{true: value}[key != "a"] }
		if _, err := f.commitSteps(append(parseSteps("incr a"), c.steps...)); !errors.Is(err, c.expected) {
			t.Errorf("the error is %v, expected %v", err, c.expected)
		}
		testutil.AssertEqual(t, "the counter", f.runPipeline("get a"), "absent")
	}
}
