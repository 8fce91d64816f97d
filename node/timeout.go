package node

import (
	"context"
	"time"

	"github.com/rondo/rondo/internal/kv"
)

// WithPatience returns a context under which a key operation times out after d if it
// is blocked on failed peers. An operation that is only slow continues until the
// context's deadline.
func WithPatience(ctx context.Context, d time.Duration) context.Context {
	options := kv.OptionsFrom(ctx)
	options.FailedPeerTimeout = d
	return kv.WithOptions(ctx, options)
}
