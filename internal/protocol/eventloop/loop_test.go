package eventloop_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/testutil/fakehost"
)

// A fixture steps a loop manually. Its commits complete only in completeCommit.
type fixture struct {
	*eventloop.Loop
	host   *fakehost.Host
	t      *testing.T
	events []string
}

func newFixture(t *testing.T) *fixture {
	host := fakehost.New("self", 1)
	f := &fixture{Loop: host.Loop, host: host, t: t}
	host.HoldCommits = true
	host.OnNotify = func(n eventloop.Notification) { f.events = append(f.events, n.(string)) }
	return f
}

func (f *fixture) completeCommit() {
	f.t.Helper()
	if !f.host.IsCommitting() {
		f.t.Fatal("no commit is in flight")
	}
	f.host.CompleteCommit()
}

func (f *fixture) newEventRecorder(event string) func() {
	return func() { f.events = append(f.events, event) }
}

// expectEvents checks the events recorded since its last call.
func (f *fixture) expectEvents(events ...string) {
	f.t.Helper()
	if !slices.Equal(f.events, events) {
		f.t.Fatalf("got %q, expected %q", f.events, events)
	}
	f.events = nil
}

func TestDeadlineExpiresOnEitherClock(t *testing.T) {
	deadline := eventloop.Time{Mono: 10, Wall: 100}
	for now, expected := range map[eventloop.Time]bool{{Mono: 9, Wall: 99}: true, {Mono: 10, Wall: 99}: false, {Mono: 9, Wall: 100}: false, {Mono: 11}: false} {
		if now.Before(deadline) != expected {
			t.Errorf("%v before %v: expected %v", now, deadline, expected)
		}
	}
}

func TestTimersRunByDeadlineThenInsertionOrder(t *testing.T) {
	f := newFixture(t)
	f.After(3, f.newEventRecorder("last"))
	for _, name := range []string{"a", "b", "c", "d"} {
		f.After(2, f.newEventRecorder(name))
	}
	f.After(1, f.newEventRecorder("first"))
	f.host.Jump(2)
	f.expectEvents("first", "a", "b", "c", "d")
	if at, ok := f.NextTick(); at != 3 || !ok {
		t.Errorf("NextTick() = %v, %v, expected 3ns, true", at, ok)
	}
	f.host.Jump(1)
	f.expectEvents("last")
	if _, ok := f.NextTick(); ok {
		t.Error("expected no pending timer")
	}
}

func TestDeferredWorkEndsWithinTheStep(t *testing.T) {
	f := newFixture(t)
	f.Defer(func() { f.Defer(f.newEventRecorder("nested")) })
	f.Defer(f.newEventRecorder("second"))
	f.Disk.Sync(func() { f.Defer(f.newEventRecorder("after an idle disk")) })
	f.expectEvents()
	f.End()
	f.expectEvents("second", "nested", "after an idle disk")
}

func TestJitterRange(t *testing.T) {
	f := newFixture(t)
	var draws []time.Duration
	for range 200 {
		draws = append(draws, f.Jitter(10))
	}
	if slices.Min(draws) != 5 || slices.Max(draws) != 15 {
		t.Errorf("Jitter(10) range is [%v, %v], expected [5ns, 15ns]", slices.Min(draws), slices.Max(draws))
	}
}

func TestTaskRunsOnceAtTheEarliestRequest(t *testing.T) {
	f := newFixture(t)
	task := f.NewTask(f.newEventRecorder("ran"))
	for range 2 {
		task.Schedule()
		task.Schedule()
		f.End()
		f.expectEvents("ran")
	}
	task.ScheduleAfter(10)
	task.ScheduleAfter(5)
	task.ScheduleAfter(20)
	f.host.Jump(4)
	f.expectEvents()
	f.host.Jump(1)
	f.expectEvents("ran")

	task.ScheduleAfter(30)
	f.host.Jump(29)
	f.expectEvents() // the superseded timer must not run the task
	f.host.Jump(1)
	f.expectEvents("ran")
}

func TestChangesAreBatchedDuringInFlightCommit(t *testing.T) {
	f := newFixture(t)
	f.Disk.Batch().PutRecord("a", nil)
	f.Disk.Sync(f.newEventRecorder("a"))
	f.End()
	for _, name := range []string{"b", "c"} {
		f.Disk.Batch().PutRecord(name, nil)
		f.Disk.Sync(f.newEventRecorder(name))
		f.host.Jump(time.Second)
	}
	f.expectEvents()
	if duration := f.Disk.CommitDuration(); duration != 2*time.Second {
		t.Errorf("CommitDuration() = %v, expected 2s", duration)
	}
	f.completeCommit()
	f.expectEvents("a")
	f.completeCommit()
	f.expectEvents("b", "c")
	if records := f.host.Records(""); len(records) != 3 || f.host.IsCommitting() {
		t.Errorf("the store has %v; still committing: %v", records, f.host.IsCommitting())
	}
}

func TestSyncWaitsForInFlightCommit(t *testing.T) {
	f := newFixture(t)
	f.Disk.Batch().PutRecord("a", nil)
	f.Disk.Sync(func() {})
	f.End()
	f.Disk.Sync(f.newEventRecorder("synced"))
	f.End()
	f.expectEvents()
	f.completeCommit()
	f.expectEvents("synced")
}

type counter struct{ n int }

func (m *counter) Fields(c *codec.Coder) { c.Uint(1, &m.n) }

func TestRecordIsEncodedAtLazyCommitTime(t *testing.T) {
	f := newFixture(t)
	var m counter
	record := f.Disk.NewRecord("counter", &m)
	for range 2 {
		record.Save()
		f.End()
		m.n++
		if f.host.IsCommitting() {
			t.Fatal("a change without a Sync waiter was committed before lazyCommitDelay")
		}
		f.host.Jump(eventloop.LazyCommitDelay)
		f.completeCommit()
		var saved counter
		if records := f.host.Records("counter"); len(records) != 1 || codec.Decode(records[0].Data, &saved) != nil || saved != m {
			t.Fatalf("the store has %v, expected %d", records, m.n)
		}
	}
}

func TestNotificationsWaitForTheEndOfTheStep(t *testing.T) {
	f := newFixture(t)
	f.Publish("first")
	f.Publish("second")
	f.expectEvents()
	f.End()
	f.expectEvents("first", "second")
}

func TestPrepareCommitRunsFirstInAwaitedCommit(t *testing.T) {
	f := newFixture(t)
	f.host.OnPrepareCommit = func() func() {
		f.Disk.Batch().PutRecord("hook", nil)
		return f.newEventRecorder("hook synced")
	}
	f.Disk.Batch().PutRecord("lazy", nil)
	f.End()
	f.host.Jump(eventloop.LazyCommitDelay)
	f.completeCommit()
	f.expectEvents()

	f.Disk.Batch().PutRecord("awaited", nil)
	f.Disk.Sync(f.newEventRecorder("synced"))
	f.End()
	f.completeCommit()
	f.expectEvents("hook synced", "synced")
	if records := f.host.Records("hook"); len(records) != 1 {
		t.Error("the record written by PrepareCommit was not committed")
	}
}

func TestEveryAlignsToIntervalAndSkipsMissedTicks(t *testing.T) {
	f := newFixture(t)
	f.host.Jump(7)
	f.Every(10, f.newEventRecorder("periodic"))
	f.host.Jump(2)
	f.expectEvents()
	f.host.Jump(1)
	f.expectEvents("periodic")
	f.host.Jump(35)
	f.expectEvents("periodic")
	if at, _ := f.NextTick(); at != 50 {
		t.Errorf("NextTick() = %v, expected 50ns", at)
	}
}

func TestBatchIDChangesWhenBatchCloses(t *testing.T) {
	f := newFixture(t)
	write := func() { f.Disk.Batch().PutRecord("name", nil) }
	last := f.Disk.BatchID()
	expectNewBatchID := func(expected bool, when string) {
		t.Helper()
		if got := f.Disk.BatchID() != last; got != expected {
			t.Errorf("%s: BatchID changed = %v", when, got)
		}
		last = f.Disk.BatchID()
	}

	write()
	f.Disk.Sync(f.newEventRecorder("first"))
	f.End()
	expectNewBatchID(true, "a commit began")

	f.Disk.Sync(f.newEventRecorder("second"))
	f.End()
	write()
	f.End()
	expectNewBatchID(false, "the next batch is still open")
	f.completeCommit()
	f.expectEvents("first")
	expectNewBatchID(true, "the next commit began")
	f.completeCommit()
	f.expectEvents("second")

	last = f.Disk.BatchID()
	f.Disk.Sync(func() { expectNewBatchID(true, "an idle disk answered a sync") })
	f.End()
}
