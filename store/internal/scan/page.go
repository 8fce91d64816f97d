// Package scan has the limits and range arithmetic that both engines use to implement their
// scans.
package scan

import (
	"slices"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// A page with fastGrowthThreshold entries will probably reach its limit, so it grows in large
// steps.
const fastGrowthThreshold = 16

// A Page accumulates the result of one Scan.
type Page struct {
	Limit     store.Limit
	Entries   []store.Entry
	byteCount int
	Through   keyspace.Point // initially the end of the arc
}

// EndBefore ends the page at its last entry if the limit is reached and point, the next entry's,
// differs from that entry's. It reports whether the page has ended.
func (p *Page) EndBefore(point keyspace.Point) bool {
	if !isLimitReached(len(p.Entries), p.Limit.Entries) && !isLimitReached(p.byteCount, p.Limit.Bytes) {
		return false
	}
	last := p.Entries[len(p.Entries)-1].Point
	if point != last {
		p.Through = last
	}
	return point != last
}

// Add appends e, without its value if Limit.KeysOnly.
func (p *Page) Add(e store.Entry) {
	if p.Limit.KeysOnly {
		e.Value = nil
	}
	if len(p.Entries) == cap(p.Entries) && len(p.Entries) >= fastGrowthThreshold {
		p.Entries = slices.Grow(p.Entries, max(0, min(p.Limit.Entries-len(p.Entries), 16*len(p.Entries))))
	}
	p.Entries = append(p.Entries, e)
	p.byteCount += len(e.Key) + len(e.Value)
}

func isLimitReached(count, limit int) bool { return limit > 0 && count >= limit }
