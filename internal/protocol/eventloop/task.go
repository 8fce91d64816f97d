package eventloop

import "time"

// A Task is a callback whose pending schedule requests are coalesced into one run.
type Task struct {
	loop        *Loop
	run         func()
	runDeferred func() // allocated once, because Schedule is on the hot path
	deferred    bool
	armed       bool
	deadline    time.Duration
}

// NewTask returns an unscheduled task that calls run.
func (l *Loop) NewTask(run func()) *Task {
	t := &Task{loop: l, run: run}
	t.runDeferred = func() {
		t.deferred = false
		run()
	}
	return t
}

// Schedule runs the task later in this step.
func (t *Task) Schedule() {
	if !t.deferred {
		t.deferred = true
		t.loop.Defer(t.runDeferred)
	}
}

// ScheduleAfter runs the task after d, unless it is already due sooner.
func (t *Task) ScheduleAfter(d time.Duration) {
	at := t.loop.now.Mono + d
	if t.armed && t.deadline <= at {
		return
	}
	t.armed, t.deadline = true, at
	t.loop.After(d, func() {
		if t.armed && t.deadline == at {
			t.armed = false
			t.run()
		}
	})
}

// CancelTimer undoes ScheduleAfter.
func (t *Task) CancelTimer() { t.armed = false }
