// Package backup streams a ring's keys to and from JSON Lines, in memory that
// does not grow with the number of keys. Each line is a [Record].
package backup

import (
	"cmp"
	"context"
	"time"

	"github.com/rondo/rondo/node"
)

// Options configure an export or an import. The zero value is ready to use.
type Options struct {
	// Timeout bounds each request, not the whole transfer, whose duration grows
	// with the ring. Zero means node.DefaultTimeout.
	Timeout time.Duration
	// Progress, if not nil, is called with the number of processed keys and the
	// completed fraction, which is zero if unknown. Calls do not overlap.
	Progress func(keys int64, done float64)
}

func (o Options) withRequestTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(o.Timeout, node.DefaultTimeout))
}

func (o Options) reportProgress(keys int64, done float64) {
	if o.Progress != nil {
		o.Progress(keys, done)
	}
}
