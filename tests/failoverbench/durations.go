//go:build unix

package main

import (
	"fmt"
	"slices"
	"time"
)

// durations has one measurement for each run.
type durations []time.Duration

const durationsHeading = "  MEDIAN    WORST     GOAL"

// formatWithTarget marks a missed target. That is not a failure, as machine load may cause it.
func (t durations) formatWithTarget(target time.Duration) string {
	sorted, missMarker := slices.Sorted(slices.Values(t)), " "
	if slices.Max(t) > target {
		missMarker = "!"
	}
	return fmt.Sprintf("%7.3fs %7.3fs%s%7.1fs", sorted[len(t)/2].Seconds(), slices.Max(t).Seconds(), missMarker, target.Seconds())
}
