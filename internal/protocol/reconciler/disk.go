package reconciler

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/health"
)

const (
	diskCheckInterval = 500 * time.Millisecond
	// A disk is slow when this many checks, with no more than one between any two, find a commit that has
	// taken a whole interval. Counting checks rather than time excludes pauses of the whole process.
	slowChecks = 4
	// It has recovered after this many consecutive checks without such a commit.
	healthyChecks = 20
	// Without copies a slow disk would be idle, so this record is deleted as a test write.
	probeRecord = "probe"
)

type diskState struct {
	full, slow             bool
	busyChecks, idleChecks int
}

// SetFull sets whether the store is low on free space.
func (r *Reconciler) SetFull(full bool) {
	r.disk.full = full
	r.updateState()
}

func (r *Reconciler) checkDisk() {
	disk := &r.disk
	if r.Loop.Disk.CommitDuration() >= diskCheckInterval+health.WorkDelayFactor*r.Health.SchedulingDelay() {
		disk.busyChecks, disk.idleChecks = disk.busyChecks+1, 0
	} else {
		disk.idleChecks++
		if disk.idleChecks > 1 {
			disk.busyChecks = 0
		}
	}
	disk.slow = disk.busyChecks >= slowChecks || disk.slow && disk.idleChecks < healthyChecks
	if disk.slow && r.Loop.Disk.CommitDuration() == 0 {
		r.Loop.Disk.Batch().DeleteRecord(probeRecord)
		r.Loop.Disk.Sync(func() {})
	}
	r.updateState()
	if disk.full {
		r.reclaimer.startRound()
	}
}

// updateState announces this peer's health state, so that others move its copies if necessary.
func (r *Reconciler) updateState() {
	state := health.StateUp
	switch {
	case r.drain != nil && r.drain.published:
		state = r.drain.state
	case r.disk.slow:
		state = health.StateSlow
	case r.disk.full:
		state = health.StateFull
	}
	if r.Health.State(r.Loop.Self) != state {
		r.Health.SetState(state)
		r.Health.Announce()
	}
}
