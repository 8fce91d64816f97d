package loadgen

import (
	"context"
	"time"
)

// A schedule limits one client to its share of Plan.Rate. The zero schedule never waits.
type schedule struct {
	due      time.Time
	interval time.Duration
}

// newSchedule staggers the clients' start times, to avoid bursts.
func (p Plan) newSchedule(start time.Time, client int) schedule {
	if p.Rate == 0 {
		return schedule{}
	}
	gap := time.Duration(float64(time.Second) / p.Rate)
	return schedule{start.Add(gap * time.Duration(client)), gap * time.Duration(p.Clients)}
}

// waitUntilDue returns the start time for the next request's latency. For a late request that
// is its due time, so that a stall counts for the requests it delays (coordinated omission).
func (s *schedule) waitUntilDue(ctx context.Context) time.Time {
	now, due := time.Now(), s.due
	if s.interval == 0 {
		return now
	}
	s.due = due.Add(s.interval)
	if due.Before(now) {
		return due
	}
	select {
	case <-time.After(due.Sub(now)):
	case <-ctx.Done():
	}
	return time.Now()
}
