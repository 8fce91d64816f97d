package backup

import (
	"errors"
	"fmt"
	"math"
)

// ErrIncomplete means that an input has only part of an export. All its records were processed.
var ErrIncomplete = errors.New("the export is incomplete")

// An exportMarker is on every record of an export, so that truncation is detectable
// without a header or trailer line. It has no sequence number or export ID: exports of
// equal data stay equal, and can be sorted and concatenated.
type exportMarker struct {
	More  bool   `json:"more,omitzero"`  // on every record but the last
	Total uint64 `json:"total,omitzero"` // on the last: the export's record count
}

// A markerCounter checks that an input consists of whole exports and unmarked records.
type markerCounter struct {
	markedCount   uint64
	expectedCount uint64 // the sum of all totals
	lastHasMore   bool
}

func (c *markerCounter) add(marker exportMarker) {
	if marker == (exportMarker{}) {
		return
	}
	c.markedCount++
	c.expectedCount += min(marker.Total, math.MaxUint64-c.expectedCount)
	c.lastHasMore = marker.More
}

func (c *markerCounter) check() error {
	switch {
	case c.markedCount == c.expectedCount:
		return nil
	case c.lastHasMore && c.markedCount > c.expectedCount:
		return fmt.Errorf(`%w: its last record has "more", so it was truncated or filtered`, ErrIncomplete)
	default:
		return fmt.Errorf(`%w: the "total" fields add up to %d, but the record count is %d, so lines were removed or repeated`,
			ErrIncomplete, c.expectedCount, c.markedCount)
	}
}
